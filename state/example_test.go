package state_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// One batch goes through Load, Stage, Commit and Publish, and adds a mark for each of its rows.
func Example() {
	dir, err := os.MkdirTemp("", "state")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	store, err := state.Open(dir, state.Options{})
	check(err)
	defer store.Close()
	epoch, err := store.RaiseEpoch()
	check(err)

	builder := batch.NewBuilder(batch.Bytes)
	for _, word := range []string{"gale", "wind", "gale"} {
		builder.AppendString(word)
	}
	words := builder.Finish()

	table := store.Table("tallies")
	part := table.Part(0, 1)
	previous := store.Head().Batch
	id := state.BatchID{Txid: previous.Txid + 1, Attempt: state.Attempt{Epoch: epoch, Counter: 1}}
	touched, err := part.Load(id, previous, []state.Keys{{Keys: words, Hashes: batch.Hash(nil, words)}})
	check(err)

	marks := make([]string, touched.Keys.Len())
	for _, key := range touched.Groups[0] {
		marks[key] += "|"
	}
	for key, added := range marks {
		builder.AppendString(string(touched.Values.Bytes(key)) + added)
	}
	_, err = part.Stage(builder.Finish())
	check(err)
	check(store.Commit(id, []byte("source positions")))
	check(part.Publish(id))

	value, _, txid, err := table.Get([]byte("gale"))
	check(err)
	fmt.Printf("%s as of batch %d\n", value, txid)
	// Output: || as of batch 1
}

// noted returns a store in a new folder, with one batch that has a journal entry.
func noted() (_ *state.Store, remove func()) {
	dir, err := os.MkdirTemp("", "state")
	check(err)
	store, err := state.Open(dir, state.Options{})
	check(err)
	note(store, "first")
	return store, func() { check(errors.Join(store.Close(), os.RemoveAll(dir))) }
}

func note(store *state.Store, text string) {
	epoch, err := store.RaiseEpoch()
	check(err)
	id := state.BatchID{Txid: store.Head().Batch.Txid + 1, Attempt: state.Attempt{Epoch: epoch}}
	check(store.Append("notes", id, []byte(text)))
	check(store.Commit(id, []byte("after the "+text)))
}

// A pin shows one batch, whatever commits later.
func ExampleStore_Pin() {
	store, remove := noted()
	defer remove()
	pin, err := store.Pin()
	check(err)
	defer pin.Release()

	note(store, "second")
	check(pin.Journal("notes", func(txid uint64, data []byte) error {
		fmt.Printf("%d: %s\n", txid, data)
		return nil
	}))
	// Output: 1: first
}

// A snapshot makes a new store.
func ExampleRestore() {
	store, remove := noted()
	defer remove()
	pin, err := store.Pin()
	check(err)
	defer pin.Release()
	var snapshot bytes.Buffer
	check(pin.Snapshot(context.Background(), &snapshot))

	dir, err := os.MkdirTemp("", "restored")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	check(state.Restore(context.Background(), dir, &snapshot, func(record []byte) ([]byte, error) { return record, nil }))
	restored, err := state.Open(dir, state.Options{MustExist: true})
	check(err)
	defer restored.Close()
	fmt.Printf("%s\n", restored.Head().Record)
	// Output: after the first
}
