package protobuf

import (
	"errors"
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/internal/framed"
)

// scalars gives each kind of field its wire type and the kind of its values.
var scalars = [...]struct {
	wire   protowire.Type
	column batch.Kind
}{
	protoreflect.BoolKind:     {protowire.VarintType, batch.KindBool},
	protoreflect.EnumKind:     {protowire.VarintType, batch.KindInt},
	protoreflect.Int32Kind:    {protowire.VarintType, batch.KindInt},
	protoreflect.Int64Kind:    {protowire.VarintType, batch.KindInt},
	protoreflect.Sint32Kind:   {protowire.VarintType, batch.KindInt},
	protoreflect.Sint64Kind:   {protowire.VarintType, batch.KindInt},
	protoreflect.Uint32Kind:   {protowire.VarintType, batch.KindUint},
	protoreflect.Uint64Kind:   {protowire.VarintType, batch.KindUint},
	protoreflect.Sfixed32Kind: {protowire.Fixed32Type, batch.KindInt},
	protoreflect.Sfixed64Kind: {protowire.Fixed64Type, batch.KindInt},
	protoreflect.Fixed32Kind:  {protowire.Fixed32Type, batch.KindUint},
	protoreflect.Fixed64Kind:  {protowire.Fixed64Type, batch.KindUint},
	protoreflect.FloatKind:    {protowire.Fixed32Type, batch.KindFloat},
	protoreflect.DoubleKind:   {protowire.Fixed64Type, batch.KindFloat},
	protoreflect.StringKind:   {protowire.BytesType, batch.KindString},
	protoreflect.BytesKind:    {protowire.BytesType, batch.KindBytes},
	protoreflect.MessageKind:  {wire: protowire.BytesType},
	protoreflect.GroupKind:    {wire: protowire.StartGroupType},
}

var errTag = errors.New("a field's tag is malformed; the record was not written with this schema")

// slots has what one record says of each field of a plan.
type slots []slot

type slot struct {
	present bool
	bits    uint64
	bytes   []byte
}

func (p *plan) read(payload []byte, row []framed.Value) error {
	scratch := p.scratch.Get().(*slots)
	defer p.scratch.Put(scratch)
	s := *scratch
	defer clear(s)
	s[p.root.slot].present = true
	if err := s.walk(p.root, payload); err != nil {
		return err
	}
	for i, f := range p.sources {
		if !s[f.slot].present && (!f.implicit || !s[f.parent.slot].present) {
			if s[f.parent.slot].present {
				row[i] = p.defaults[i]
			}
			continue
		}
		var err error
		if row[i], err = s.value(f, &p.columns[i]); err != nil {
			return p.columns[i].Wrap(err)
		}
		if f.unwritten && !s[f.slot].present {
			row[i] = framed.Assumed(row[i])
		}
	}
	return nil
}

// walk reads a message. The last of a field's values wins, and the parts of a message
// merge. It goes only as deep as the plan does.
func (s slots) walk(message *field, data []byte) error {
	for len(data) > 0 {
		number, wire, size := protowire.ConsumeTag(data)
		if size < 0 || number > protowire.MaxValidNumber {
			return errTag
		}
		data = data[size:]
		found := slot{present: true}
		switch wire {
		case protowire.VarintType:
			found.bits, size = protowire.ConsumeVarint(data)
		case protowire.Fixed32Type:
			var bits uint32
			bits, size = protowire.ConsumeFixed32(data)
			found.bits = uint64(bits)
		case protowire.Fixed64Type:
			found.bits, size = protowire.ConsumeFixed64(data)
		case protowire.BytesType:
			found.bytes, size = protowire.ConsumeBytes(data)
		default:
			size = protowire.ConsumeFieldValue(number, wire, data)
		}
		if size < 0 {
			return fmt.Errorf("field number %d is cut short, malformed or nested too deep", number)
		}
		data = data[size:]
		for _, rival := range message.rivals[protowire.EncodeTag(number, wire)] {
			s.forget(rival)
		}
		f := message.inner[number]
		if f == nil {
			continue
		}
		if wire != scalars[f.kind].wire {
			return fmt.Errorf("%s has wire type %d, which is not that of %v; the record was not written with this schema", f.FullName(), wire, f.kind)
		}
		s[f.slot] = found
		if f.kind == protoreflect.MessageKind {
			if err := s.walk(f, found.bytes); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s slots) forget(f *field) {
	if s[f.slot].present {
		s[f.slot] = slot{}
		for _, inner := range f.inner {
			s.forget(inner)
		}
	}
}

func (s slots) value(f *field, column *framed.Column) (framed.Value, error) {
	bits := s[f.slot].bits
	if !fits(f.kind, bits) {
		return framed.Value{}, fmt.Errorf("found %d in a field of 32 bits", int64(bits))
	}
	switch f.kind {
	case protoreflect.MessageKind:
		nanos := int64(s[f.nanos.slot].bits)
		if nanos < 0 || nanos >= 1e9 {
			return framed.Value{}, fmt.Errorf("found a Timestamp with %d nanos, want 0 to 999,999,999", nanos)
		}
		return framed.Time(int64(s[f.seconds.slot].bits), nanos)
	case protoreflect.EnumKind:
		if !column.TakesSymbol() {
			return framed.Int(int64(int32(bits))), nil
		} else if symbol, ok := f.symbols[int32(bits)]; ok {
			return framed.String(symbol), nil
		}
		return framed.Value{}, fmt.Errorf("%s has no value %d; an integer column would take it", f.Enum().FullName(), int32(bits))
	case protoreflect.BoolKind:
		return framed.Bool(bits != 0), nil
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		return framed.Int(int64(int32(bits))), nil
	case protoreflect.Int64Kind, protoreflect.Sfixed64Kind:
		return framed.Int(int64(bits)), nil
	case protoreflect.Sint32Kind, protoreflect.Sint64Kind:
		return framed.Int(protowire.DecodeZigZag(bits)), nil
	case protoreflect.FloatKind:
		return framed.Float(float64(math.Float32frombits(uint32(bits)))), nil
	case protoreflect.DoubleKind:
		return framed.Float(math.Float64frombits(bits)), nil
	case protoreflect.StringKind:
		return framed.String(s[f.slot].bytes), nil
	case protoreflect.BytesKind:
		return framed.Bytes(s[f.slot].bytes), nil
	default:
		return framed.Uint(bits), nil
	}
}

// fits is false for a value that other decoders would cut to 32 bits in silence.
func fits(kind protoreflect.Kind, bits uint64) bool {
	switch kind {
	case protoreflect.Int32Kind, protoreflect.EnumKind: // a negative one is written with all 64
		return bits <= math.MaxUint32 || int64(bits) == int64(int32(bits))
	case protoreflect.Uint32Kind, protoreflect.Sint32Kind:
		return bits <= math.MaxUint32
	default:
		return true
	}
}
