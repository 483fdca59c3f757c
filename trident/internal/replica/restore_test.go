package replica

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/state"
)

// breaking has objects whose first reading breaks off halfway.
type breaking struct {
	provider.Blobs
	objects map[string][]byte
	tried   sync.Map
}

func (b *breaking) Open(_ context.Context, name string) (io.ReadCloser, error) {
	data := b.objects[name]
	if _, again := b.tried.LoadOrStore(name, true); again {
		return io.NopCloser(bytes.NewReader(data)), nil
	}
	return io.NopCloser(io.MultiReader(bytes.NewReader(data[:len(data)/2]), iotest.ErrReader(errors.New("connection reset")))), nil
}

func openStore(t *testing.T) *state.Store {
	store := lo.Must(state.Open(t.TempDir(), state.Options{}))
	t.Cleanup(func() { lo.Must0(store.Close()) })
	return store
}

func TestABatchOfAnySizeIsReplayedOnceThroughAnOutage(t *testing.T) {
	source := openStore(t)
	epoch := lo.Must(source.RaiseEpoch())
	objects := &breaking{objects: map[string][]byte{}}
	r := &restorer{blobs: newBlobs(objects, slog.New(slog.DiscardHandler)), progress: new(Progress)}
	var want [][]byte
	for i, entrySize := range []int{10, maxSmallSize / 2, 20} {
		id := state.BatchID{Txid: uint64(i + 1), Attempt: state.Attempt{Epoch: epoch}}
		for range 3 {
			data := bytes.Repeat([]byte{byte(len(want))}, entrySize)
			lo.Must0(source.Append("outbox", id, data))
			want = append(want, data)
		}
		var object bytes.Buffer
		checksum := lo.Must(writeDeltas(&object, bufio.NewWriter(nil), source, id))
		objects.objects[deltasName(id, 0)] = object.Bytes()
		e := lo.Must(newEntry(protocol.Record{Batch: id}))
		e.Uploads = []upload{{Size: int64(object.Len()), Checksum: checksum}}
		r.entries = append(r.entries, e)
		lo.Must0(source.Commit(id, e.Record))
	}

	copied := openStore(t)
	if err := r.replay(t.Context(), copied); err != nil {
		t.Fatal(err)
	}
	pin := lo.Must(copied.Pin())
	defer pin.Release()
	var got [][]byte
	lo.Must0(pin.Journal("outbox", func(_ uint64, data []byte) error {
		got = append(got, data)
		return nil
	}))
	if !slices.EqualFunc(got, want, bytes.Equal) {
		t.Errorf("the copy has %d entries that differ from the %d written", len(got), len(want))
	}
}

// checkpointed is a log that has only a checkpoint.
type checkpointed struct {
	provider.Log
	at entry
}

func (l checkpointed) Read(context.Context) (provider.Entry, []provider.Entry, error) {
	return lo.Must(l.at.encode()), nil, nil
}

func TestAnObjectThatALaterEpochHasSweptIsNoDamage(t *testing.T) {
	logAt := func(txid uint64) checkpointed {
		e := lo.Must(newEntry(protocol.Record{Batch: state.BatchID{Txid: txid}}))
		e.number = txid
		e.Parts = []int64{1}
		return checkpointed{at: e}
	}
	restored := lo.Must(readHistory(t.Context(), logAt(3)))
	for txid, want := range map[uint64]error{3: state.ErrLost, 5: provider.ErrEpochEnded} {
		if err := explainLoss(t.Context(), logAt(txid), restored, state.ErrLost); !errors.Is(err, want) {
			t.Errorf("with a checkpoint at txid %d: got %v, want %v", txid, err, want)
		}
	}
}
