package protocol

import (
	"bytes"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator"
)

func FuzzDecodeRecord(f *testing.F) {
	f.Add(lo.Must(Record{
		Incarnation: "x",
		Branches:    []coordinator.Marker{{Incarnation: "w", Txid: 1}},
		Batch:       BatchID{Txid: 2},
		Streams:     map[string]Stream{"s": {Positions: coordinator.Positions{"caf\xe9": {0xff}}, Largest: Largest{"caf\xe9": {-5, 1 << 40}}}},
		Time:        Time{Watermarks: map[string]int64{"s": -4}},
		Catalog:     []byte(`{"a":1}`),
	}.Encode()))
	f.Add([]byte(`{"version":1,"batch":{"txid":1},"streams":{"s":{"positions":[[],[null,""]],"largest":null}}}`))
	f.Add([]byte(`{"version":2}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		record, err := DecodeRecord(data)
		if err != nil {
			return
		}
		if record.Batch.Txid == 0 {
			t.Fatal("it would pass for a new job's")
		}
		encoded := lo.Must(record.Encode())
		again := lo.Must(DecodeRecord(encoded))
		// The catalog's text is made compact when it is first written.
		if diff := cmp.Diff(record, again, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(Record{}, "Catalog")); diff != "" || !bytes.Equal(lo.Must(again.Encode()), encoded) {
			t.Fatalf("it comes back changed: %s\n%s", encoded, diff)
		}
	})
}
