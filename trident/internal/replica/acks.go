package replica

import (
	"maps"
	"slices"

	"github.com/galestream/gale/state"
)

// acks says, in an entry of the log, how far each journal has been delivered.
type acks struct {
	// Trimmed has the txid up to which each journal has been delivered and removed.
	Trimmed map[string]uint64 `json:"trimmed,omitempty"`
	// Acked has the txid up to which a journal has been delivered, if that is further.
	Acked map[string]uint64 `json:"acked,omitempty"`
	// Bookmarks has those that are within a batch after that.
	Bookmarks map[string]state.Bookmark `json:"bookmarks,omitempty"`
}

func acksOf(store *state.Store) (acks, error) {
	pin, err := store.PinJournals()
	if err != nil {
		return acks{}, err
	}
	defer pin.Release()
	a := acks{Trimmed: map[string]uint64{}, Acked: map[string]uint64{}, Bookmarks: map[string]state.Bookmark{}}
	for _, name := range pin.Journals() {
		trimmed := pin.Backlog(name).Trimmed
		if trimmed > 0 {
			a.Trimmed[name] = trimmed
		}
		acked, _ := pin.Acked(name)
		if acked > trimmed {
			a.Acked[name] = acked
		}
		if bookmark := pin.Bookmark(name); bookmark.Txid > acked {
			a.Bookmarks[name] = bookmark
		}
	}
	return a, nil
}

func (a acks) equal(other acks) bool {
	return maps.Equal(a.Trimmed, other.Trimmed) && maps.Equal(a.Acked, other.Acked) && maps.Equal(a.Bookmarks, other.Bookmarks)
}

// applyTo makes them durable in a store.
func (a acks) applyTo(store *state.Store) error {
	for _, journal := range slices.Sorted(maps.Keys(a.Trimmed)) {
		if err := store.Trim(journal, a.Trimmed[journal]); err != nil {
			return err
		}
	}
	for _, journal := range slices.Sorted(maps.Keys(a.Acked)) {
		if err := store.Ack(journal, a.Acked[journal]); err != nil {
			return err
		}
	}
	for _, journal := range slices.Sorted(maps.Keys(a.Bookmarks)) {
		if err := store.SetBookmark(journal, a.Bookmarks[journal]); err != nil {
			return err
		}
	}
	return store.SyncAcks()
}
