package state_test

import (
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

// One batch goes through Load, Prepare, Commit and Publish, and adds a mark for each of its rows.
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
	delta, err := part.Prepare(builder.Finish())
	check(err)
	check(store.Commit(id, []state.Delta{delta}, []byte("source positions")))
	check(part.Publish(id))

	value, _, txid, err := table.Get([]byte("gale"))
	check(err)
	fmt.Printf("%s as of batch %d\n", value, txid)
	// Output: || as of batch 1
}
