package avro_test

import (
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format/avro"
	"github.com/galestream/gale/batch/format/registry/registrytest"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

func TestTombstonesWithKeysInTheRegistrysFrame(t *testing.T) {
	type row struct {
		ID int `gale:"after.id"`
	}
	const value, record, bare, optional, other = 1, 2, 3, 4, 5
	server := registrytest.Start(t,
		registrytest.Schema{ID: value, Text: `{"type":"record","name":"Change","fields":[{"name":"after","type":{"type":"record","name":"Row","fields":[{"name":"id","type":"long"}]}}]}`},
		registrytest.Schema{ID: record, Text: `{"type":"record","name":"Key","fields":[{"name":"id","type":"int"}]}`},
		registrytest.Schema{ID: bare, Text: `"long"`},
		registrytest.Schema{ID: optional, Text: `["null",{"type":"long"}]`},
		registrytest.Schema{ID: other, Text: `{"type":"record","name":"Key","fields":[{"name":"shop","type":"int"}]}`},
	)
	h := tridenttest.New(t)
	h.Config.Logger = slog.New(slog.DiscardHandler)
	in, topology := tridenttest.NewInput[row](h, 1), trident.New("rows")
	table := topology.Stream("rows", in.Source(), avro.Format[row](server.Client)).Tombstones("after.id").
		GroupBy("after.id").PersistentAggregate("rows", ops.Count())
	// Avro writes a small number n as the byte 2n.
	for id := range byte(7) {
		in.FeedRaw(0, string(registrytest.Frame(value, 2*id)))
	}
	in.Delete(0, string(registrytest.Frame(record, 2*1)))
	in.Delete(0, string(registrytest.Frame(bare, 2*2)))
	in.Delete(0, string(registrytest.Frame(optional, 2, 2*3)))
	in.Delete(0, "\x00\x00\x00\x00\x00\x00\x00\x04")
	in.Delete(0, string(registrytest.Frame(other, 2*5)))
	h.Start(topology)

	left := lo.Map(tridenttest.Rows[row](h, table), func(r row, _ int) int { return r.ID })
	slices.Sort(left)
	if !slices.Equal(left, []int{0, 5, 6}) {
		t.Errorf("the table has %v, want 0, 5 and 6", left)
	}
	if letters := h.DeadLetters(); len(letters) != 1 || !strings.Contains(letters[0].Cause, "its key cannot be read") {
		t.Errorf("the dead letters are %+v, want one for the key without the column", letters)
	}
}
