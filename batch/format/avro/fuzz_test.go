package avro_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	library "github.com/twmb/avro"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/batch/format/avro"
	"github.com/galestream/gale/batch/format/internal/formattest"
	"github.com/galestream/gale/batch/format/registry/registrytest"
)

// Whatever is accepted must have the value that the library's own decoder finds.
func FuzzDecode(f *testing.F) {
	server, records := golden(f)
	orders := avro.Format[order](server.Client)
	lists, schema := into[int64](registrytest.Start(f, registrytest.Schema{ID: 1, Text: nested}).Client), library.MustParse(nested)
	for _, record := range records {
		f.Add(record[5:])
	}
	f.Add(longs(1, 1, 2, 0, -2, 2, 5, 6, 0, 3, 0, 0, 0, 0, 1, 0, 0))
	f.Fuzz(func(t *testing.T, payload []byte) {
		formattest.Decode(t, orders, slices.Concat(records[0][:5], payload), slices.Concat(records[1][:5], payload))
		got := formattest.Decode(t, lists, registrytest.Frame(1, payload...))[0]
		var want map[string]any
		if _, err := schema.Decode(payload, &want); err == nil && !strings.HasPrefix(got, "refused") && got != fmt.Sprintf(`{"V":%d}`, want["v"]) {
			t.Errorf("got %s, want %v", got, want)
		}
	})
}

// Each value comes after a collection, so that a wrong step over one shows.
const everyType = `{"type":"record","name":"R","fields":[{"name":"skipped","type":{"type":"array","items":{"type":"map","values":["null","bytes"]}}},
	{"name":"int","type":"int"},{"name":"long","type":"long"},{"name":"float","type":"float"},{"name":"double","type":"double"},
	{"name":"bool","type":"boolean"},{"name":"bytes","type":"bytes"},{"name":"text","type":["null","string"]},
	{"name":"enum","type":{"type":"enum","name":"E","symbols":["A","B"]}},{"name":"fixed","type":{"type":"fixed","name":"F","size":2}}]}`

// FuzzEveryType wants the library's values for what both decode, and wants whatever the library encodes to be taken.
func FuzzEveryType(f *testing.F) {
	type row struct {
		Int    int32   `avro:"int"`
		Long   int64   `avro:"long"`
		Float  float32 `avro:"float"`
		Double float64 `avro:"double"`
		Bool   bool    `avro:"bool"`
		Bytes  []byte  `avro:"bytes"`
		Text   *string `avro:"text"`
		Enum   string  `avro:"enum"`
		Fixed  []byte  `avro:"fixed"`

		Skipped []map[string]any `avro:"skipped" gale:"-"`
	}
	rows, schema := avro.Format[row](registrytest.Start(f, registrytest.Schema{ID: 1, Text: everyType}).Client), library.MustParse(everyType)
	f.Add(lo.Must(schema.Encode(row{-1, 1 << 40, 0.1, 0.1, true, []byte{0xff}, new("é"), "B", []byte("ab"), []map[string]any{{"k": []byte{1}, "": nil}, {}}})))
	f.Add(lo.Must(schema.Encode(row{Enum: "A", Fixed: []byte("ab")})))
	f.Fuzz(func(t *testing.T, payload []byte) {
		got := formattest.Decode(t, rows, registrytest.Frame(1, payload...))[0]
		taken := !strings.HasPrefix(got, "refused")
		var decoded row
		w := lo.Must(batch.NewWriter[row](""))
		if rest, err := schema.Decode(payload, &decoded); err != nil || len(rest) > 0 || w.Write(&decoded) != nil {
			if taken && (err == nil || !strings.Contains(err.Error(), "varint")) { // the library limits an int's spare bytes too
				t.Fatalf("%x: got %s, but the library says %v, with %d bytes left", payload, got, err, len(rest))
			}
			return
		}
		want := string(lo.Must(format.JSONEncoder().AppendRow(nil, w.Finish(), 0)))
		if taken && got != want {
			t.Fatalf("%x:\n got %s\nwant %s", payload, got, want)
		}
		formattest.Expect(t, rows, registrytest.Frame(1, lo.Must(schema.Encode(decoded))...), want)
	})
}
