package deadletter

import (
	"errors"
	"slices"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/task"
)

func frameOf(offsets ...int64) []byte {
	w := lo.Must(batch.NewWriter[task.DeadLetter](""))
	for _, offset := range offsets {
		lo.Must0(w.Write(&task.DeadLetter{Offset: offset}))
	}
	return lo.Must(batch.AppendFrame(nil, w.Finish()))
}

func TestLettersAreReadInOrderFromEitherEnd(t *testing.T) {
	store := lo.Must(state.Open(t.TempDir(), state.Options{}))
	defer store.Close()
	epoch := lo.Must(store.RaiseEpoch())
	batches := [][][]byte{
		{slices.Concat(frameOf(0, 1), frameOf(2))}, // as format 1 has them
		{frameOf(3, 4), frameOf(5), frameOf(6, 7)},
	}
	for i, entries := range batches {
		id := state.BatchID{Txid: uint64(i + 1), Attempt: state.Attempt{Epoch: epoch}}
		for _, entry := range entries {
			lo.Must0(store.Append(task.DeadLettersID, id, entry))
		}
		lo.Must0(store.Commit(id, nil))
	}
	pin := lo.Must(store.Pin())
	defer pin.Release()

	var got []int64
	collect := func(letter task.DeadLetter) error {
		got = append(got, letter.Offset)
		return nil
	}
	lo.Must0(Read(pin, collect))
	if want := []int64{0, 1, 2, 3, 4, 5, 6, 7}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	newest := []int64{7, 6, 5, 4, 3, 2, 1, 0}
	for n := range 10 {
		got = nil
		lo.Must0(Newest(pin, n, collect))
		if want := newest[:min(n, len(newest))]; !slices.Equal(got, want) {
			t.Errorf("the newest %d are %v, want %v", n, got, want)
		}
	}
}

func TestVerifyFindsDamageInAnyFrame(t *testing.T) {
	for _, journal := range []string{task.DeadLettersID, "outbox:out"} {
		entry := slices.Concat(frameOf(0), frameOf(1))
		lo.Must0(VerifyJournal(journal, 1, entry))
		entry[len(entry)-9] ^= 1
		if err := VerifyJournal(journal, 1, entry); !errors.Is(err, state.ErrCorrupt) {
			t.Errorf("%s: got %v", journal, err)
		}
	}
}

func TestTheLogNamesTheFieldAndNoValue(t *testing.T) {
	letter := task.DeadLetter{Partition: "p", Offset: 3, Step: "decode", Cause: `field "amount": found "secret"`}
	if got, want := forLog(letter), `p:3: decode: field "amount"`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
