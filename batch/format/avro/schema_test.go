package avro

import (
	"testing"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/internal/framed"
	"github.com/galestream/gale/batch/format/registry"
	"github.com/galestream/gale/batch/internal/names"
)

// FuzzSchema wants no panic from any schema that a registry may serve, nor from any payload of it.
func FuzzSchema(f *testing.F) {
	f.Add(`{"type":"record","name":"a.R","fields":[{"name":"v","type":{"type":"fixed","name":"U","size":16,"logicalType":"uuid"}},{"name":"next","type":["null","R"]}]}`, make([]byte, 17))
	f.Add(`["null",{"type":"record","name":"R","fields":[{"name":"w","aliases":["v"],"type":{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}},
		{"name":"m","type":{"type":"map","values":{"type":"array","items":{"type":"enum","name":"E","symbols":["A"]}}}}]}]`, []byte{2, 2, 7, 0})
	columns := []framed.Column{{Field: batch.Field{Type: batch.String}, Path: []string{"v"}, Keys: names.Split("v")}, {Field: batch.Field{Type: batch.Int}, Path: []string{"next", "v"}, Keys: names.Split("next.v")}}
	f.Fuzz(func(_ *testing.T, text string, payload []byte) {
		if read, err := compile(&registry.Schema{Text: text}, columns); err == nil {
			_ = read(payload, make([]framed.Value, len(columns)))
		}
	})
}
