package protobuf_test

import (
	"bytes"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"
	"github.com/samber/lo"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/batch/format/internal/formattest"
	"github.com/galestream/gale/batch/format/registry/registrytest"
)

// Whatever is accepted must read as it does once the library has decoded and encoded it.
func FuzzDecode(f *testing.F) {
	orders := formatOf[order](f, text, orderType)
	for _, record := range records {
		f.Add(record[5:])
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		got := formattest.Decode(t, orders, registrytest.Frame(1, payload...))[0]
		message := dynamicpb.NewMessage(orderType)
		body, first := bytes.CutPrefix(payload, []byte{0})
		if first && !strings.HasPrefix(got, "refused") && (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(body, message) == nil {
			formattest.Expect(t, orders, append(registrytest.Frame(1, 0), lo.Must(proto.Marshal(message))...), got)
		}
	})
}

const everyScalar = `syntax = "proto3"; enum E { A = 0; } message All {
	int32 int32 = 1; int64 int64 = 2; uint32 uint32 = 3; uint64 uint64 = 4; sint32 sint32 = 5; sint64 sint64 = 6; fixed32 fixed32 = 7; fixed64 fixed64 = 8;
	sfixed32 sfixed32 = 9; sfixed64 sfixed64 = 10; float float = 11; double double = 12; bool bool = 13; bytes bytes = 14; E enum = 15; }`

// FuzzEveryScalar wants the library's values for whatever is taken, and wants whatever the library encodes to be taken.
func FuzzEveryScalar(f *testing.F) {
	type row struct {
		Int32, Int64       int64
		Uint32, Uint64     uint64
		Sint32, Sint64     int64
		Fixed32, Fixed64   uint64
		Sfixed32, Sfixed64 int64
		Float, Double      float64
		Bool               bool
		Bytes              []byte
		Enum               protoreflect.EnumNumber
	}
	resolver := &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(map[string]string{"all.proto": everyScalar})}
	all := lo.Must((&protocompile.Compiler{Resolver: resolver}).Compile(f.Context(), "all.proto"))[0].Messages().Get(0)
	rows := formatOf[row](f, everyScalar, all)
	for number := range protowire.Number(16) {
		for _, v := range []uint64{1, 1 << 31, 1<<32 + 2, math.MaxUint64} {
			f.Add(protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), v))
		}
		f.Add(protowire.AppendFixed32(protowire.AppendTag(nil, number, protowire.Fixed32Type), 0xc0000001))
		f.Add(protowire.AppendFixed64(protowire.AppendTag(nil, number, protowire.Fixed64Type), 0xc000000000000001))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		got := formattest.Decode(t, rows, append(registrytest.Frame(1, 0), payload...))[0]
		taken, message := !strings.HasPrefix(got, "refused"), dynamicpb.NewMessage(all)
		if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(payload, message); err != nil {
			if taken {
				t.Fatalf("%x: got %s, but the library says %v", payload, got, err)
			}
			return
		}
		var decoded row
		for i := range all.Fields().Len() {
			field := reflect.ValueOf(&decoded).Elem().Field(i)
			field.Set(reflect.ValueOf(message.Get(all.Fields().Get(i)).Interface()).Convert(field.Type()))
		}
		w := lo.Must(batch.NewWriter[row](""))
		lo.Must0(w.Write(&decoded))
		want := string(lo.Must(format.JSONEncoder().AppendRow(nil, w.Finish(), 0)))
		if taken && got != want {
			t.Fatalf("%x:\n got %s\nwant %s", payload, got, want)
		}
		formattest.Expect(t, rows, append(registrytest.Frame(1, 0), lo.Must(proto.Marshal(message))...), want)
	})
}
