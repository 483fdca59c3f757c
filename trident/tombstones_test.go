package trident_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

// afterTombstones fills a table with ids, deletes keys, and returns the ids that are left and the dead letters.
func afterTombstones[ID string | int | []byte](t *testing.T, keyFormat batch.Format, ids []ID, keys ...string) (string, []trident.DeadLetter) {
	t.Helper()
	type row struct{ ID ID }
	h, topology := tridenttest.New(t), trident.New("keys")
	in := tridenttest.NewInput[row](h, 1)
	stream := topology.Stream("rows", in.Source(), format.JSON[row]()).Tombstones("id")
	if keyFormat != nil {
		stream.KeyFormat(keyFormat)
	}
	table := stream.GroupBy("id").PersistentAggregate("rows", ops.Count())
	in.Feed(lo.Map(ids, func(id ID, _ int) row { return row{id} })...)
	for _, key := range keys {
		in.Delete(0, key)
	}
	h.Start(topology)
	left := lo.Map(tridenttest.Rows[row](h, table), func(r row, _ int) string { return fmt.Sprint(r.ID) })
	slices.Sort(left)
	return fmt.Sprint(left), h.DeadLetters()
}

func TestTombstonesReadKeysAsProducersWriteThem(t *testing.T) {
	left, letters := afterTombstones(t, nil, []string{"a", "b", "c", "d", "e", "f"},
		`a`, `"b"`, `{"id":"c"}`, `{"schema":{"type":"struct"},"payload":{"id":"d"}}`, `{"user":"e"}`, "\x00\x00\x00\x00\x01\x02f")
	equal(t, left, "[e f]")
	equal(t, len(letters), 2)
	contains(t, letters, `it has no field "id"`, "schema registry's frame", "KeyFormat")

	left, letters = afterTombstones(t, nil, []int{1, 2, 3, 4, 5}, `1`, `{"id":2}`, "\x00\x00\x00\x03", "\x00\x00\x00\x00\x00\x00\x00\x04", "five")
	equal(t, left, "[5]")
	equal(t, len(letters), 1)
}

func TestKeyFormatDecidesHowKeysAreRead(t *testing.T) {
	left, letters := afterTombstones(t, format.Text("id"), []string{`a`, `"a"`, `{"x":1}`}, `"a"`, `{"x":1}`)
	equal(t, left, "[a]")
	equal(t, len(letters), 0)

	left, letters = afterTombstones(t, format.Text("id"), [][]byte{{7}, []byte(`{"x":1}`)}, `{"x":1}`)
	equal(t, left, "[[7]]")
	equal(t, len(letters), 0)

	type key struct {
		ID *string `json:"user" gale:"id"`
	}
	left, letters = afterTombstones(t, format.JSON[key](), []string{"a", "b", "c"}, `{"user":"a"}`, `{"id":"b"}`, `c`)
	equal(t, left, "[b c]")
	equal(t, len(letters), 2)

	topology := trident.New("keys")
	topology.Stream("rows", tridenttest.NewInput[key](tridenttest.New(t), 1).Source(), format.JSON[key]()).
		Tombstones("id").KeyFormat(format.Text("name")).GroupBy("id").PersistentAggregate("rows", ops.Count())
	contains(t, topology.Err(), `KeyFormat: it needs a column "id"`)
}
