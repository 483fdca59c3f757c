package protobuf

import (
	"testing"

	"google.golang.org/protobuf/types/known/typepb"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/internal/framed"
	"github.com/galestream/gale/batch/format/registry"
)

// FuzzSchema wants no panic from any schema that a registry may serve, nor from any payload of it.
func FuzzSchema(f *testing.F) {
	const head = `package google.protobuf; enum Syntax { A = 0; } message SourceContext { optional bytes file_name = 1; } `
	f.Add(head+`message Type { optional string name = 1; optional SourceContext source_context = 5; optional .google.protobuf.Syntax syntax = 6; }`, []byte("\x02\x02\x0a\x01a\x2a\x03\x0a\x01b\x30\x00"))
	f.Add(head+`message Type { optional group Name = 1 {} map<int32, Type> source_context = 5; oneof o { sint32 syntax = 6; } }`, []byte("\x02\x02\x0b\x0c"))
	text := batch.Field{Type: batch.String}
	columns := []framed.Column{{Field: text, Path: []string{"name"}}, {Field: text, Path: []string{"syntax"}}, {Field: text, Path: []string{"source_context", "file_name"}}}
	f.Fuzz(func(_ *testing.T, text string, payload []byte) {
		if read, err := compile(new(typepb.Type).ProtoReflect().Descriptor(), &registry.Schema{Text: text}, columns); err == nil {
			_ = read(payload, make([]framed.Value, len(columns)))
		}
	})
}
