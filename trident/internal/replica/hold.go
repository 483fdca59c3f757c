package replica

import (
	"context"
	"sync"

	"github.com/samber/lo"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/state"
)

// holdService pins a batch on one worker for as long as the link lasts.
const holdService = "state/hold"

// wanted asks for the batch Txid if Exact, and otherwise for the newest, once that is Txid at least.
type wanted struct {
	Txid  uint64
	Exact bool
}

// held describes a worker's pin. Gone is set in its place if the batch wanted is no longer there.
type held struct {
	Txid     uint64
	Gone     bool
	Sizes    map[string]int64
	Backlogs map[string]state.Backlog
}

// holds has this worker's pins for the whole cluster's reads. All of one txid share a pin.
type holds struct {
	mu   sync.Mutex
	pins map[uint64]*hold
	// moved is closed, and replaced, at each commit.
	moved chan struct{}
}

type hold struct {
	*state.Pin
	txid  uint64
	users int
}

func (h *holds) advance() {
	h.mu.Lock()
	defer h.mu.Unlock()
	close(h.moved)
	h.moved = make(chan struct{})
}

// take returns nil if the batch is gone.
func (h *holds) take(ctx context.Context, store *state.Store, want wanted) (*hold, error) {
	for {
		found, moved, err := h.try(store, want)
		if moved == nil {
			return found, err
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// try returns a channel to wait on if the store has yet to reach the batch.
func (h *holds) try(store *state.Store, want wanted) (_ *hold, moved <-chan struct{}, _ error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if found := h.pins[want.Txid]; want.Exact && found != nil {
		found.users++
		return found, nil, nil
	}
	pin, err := store.Pin()
	if err != nil {
		return nil, nil, err
	}
	txid := pin.Head().Batch.Txid
	switch {
	case want.Exact && txid != want.Txid:
		pin.Release()
		return nil, nil, nil
	case txid < want.Txid:
		pin.Release()
		return nil, h.moved, nil
	case h.pins[txid] != nil:
		pin.Release()
	default:
		h.pins = lo.Assign(h.pins, map[uint64]*hold{txid: {Pin: pin, txid: txid}})
	}
	h.pins[txid].users++
	return h.pins[txid], nil, nil
}

func (h *holds) release(one *hold) {
	h.mu.Lock()
	defer h.mu.Unlock()
	one.users--
	if one.users == 0 {
		one.Release()
		delete(h.pins, one.txid)
	}
}

func (h *holds) releaseAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, one := range h.pins {
		one.Release()
	}
}

func (one *hold) describe() held {
	if one == nil {
		return held{Gone: true}
	}
	return held{
		Txid:     one.txid,
		Sizes:    lo.SliceToMap(one.Tables(), func(name string) (string, int64) { return name, one.Size(name) }),
		Backlogs: lo.SliceToMap(one.Journals(), func(name string) (string, state.Backlog) { return name, one.Backlog(name) }),
	}
}

func (s *Session) serveHold(ctx context.Context, _ int, link core.Link) error {
	var want wanted
	if err := receive(link, &want); err != nil {
		return err
	}
	one, err := s.holds.take(ctx, s.Store, want)
	if err != nil {
		return err
	}
	if one != nil {
		defer s.holds.release(one)
	}
	if err := send(link, one.describe()); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}
