package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/apache/arrow/go/v17/arrow/decimal256"
	"github.com/apache/arrow/go/v17/arrow/endian"
	flatbuffers "github.com/google/flatbuffers/go"
)

// A frame is, with numbers as little-endian uint32:
//
//	magic, version, length of the body, body, CRC-32C of all that precedes it
//
// Every version keeps this envelope, so damage can be told from a newer writer.
// The body of version 1 is an Arrow IPC stream of one record.
const (
	frameMagic   = "GALB"
	frameVersion = 1

	versionAt    = 4
	lengthAt     = 8
	headerSize   = 12
	checksumSize = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// The rest of this file reads the part of Arrow's IPC format that AppendFrame writes. Arrow's own
// reader allocates whatever sizes its input claims, which can end the process, and would
// copy each value three times. FuzzReadFrame holds this code to its answers.

// Where Arrow's Message.fbs and Schema.fbs put the fields that are read.
const (
	messageKind, messageHeader, messageBodySize     flatbuffers.VOffsetT = 6, 8, 10
	schemaEndianness, schemaFields                  flatbuffers.VOffsetT = 4, 6
	fieldLabel, fieldKind, fieldType, fieldEncoding flatbuffers.VOffsetT = 4, 8, 10, 12
	intWidth, intSigned                             flatbuffers.VOffsetT = 4, 6
	floatPrecision, timeUnit                        flatbuffers.VOffsetT = 4, 4
	decimalScale, decimalWidth                      flatbuffers.VOffsetT = 6, 8
	recordRows, recordNodes, recordBuffers          flatbuffers.VOffsetT = 4, 6, 8
	recordCompression                               flatbuffers.VOffsetT = 10
)

// The numbers that those files give to kinds of message, to types and to their parameters.
const (
	ipcSchema, ipcRecord                                = 1, 3
	ipcInt, ipcFloat, ipcBinary, ipcUTF8, ipcBool       = 2, 3, 4, 5, 6
	ipcDecimal, ipcTimestamp, ipcDouble, ipcNanoseconds = 7, 10, 2, 3
)

// A message starts with continuation and the size of its metadata. A size of zero ends the stream.
const (
	continuation = "\xff\xff\xff\xff"
	endOfStream  = continuation + "\x00\x00\x00\x00"
)

var errLayout = errors.New("it is not laid out as a schema and one plain record")

// readIPC allocates for a column only what it has found the bytes for. An offset that points
// outside the stream is left to Go's bounds checks, as package flatbuffers makes no others.
func readIPC(stream []byte) (b *Batch, err error) {
	defer func() {
		if v := recover(); v != nil {
			b = nil
			err = fmt.Errorf("an offset or a size is out of range: %v", v)
		}
	}()
	schema, _, stream, isSchema := cutMessage(slices.Clip(stream), ipcSchema)
	record, body, stream, isRecord := cutMessage(stream, ipcRecord)
	rows := record.GetInt64Slot(recordRows, 0)
	if !isSchema || !isRecord || string(stream) != endOfStream || rows < 0 || rows > math.MaxInt32 || record.has(recordCompression) ||
		endian.Endianness(schema.GetInt16Slot(schemaEndianness, 0)) != endian.NativeEndian {
		return nil, errLayout
	}
	b = &Batch{rows: int(rows)}
	r := recordReader{body: body}
	r.nodes, _ = record.vector(recordNodes, 16)
	r.buffers, _ = record.vector(recordBuffers, 16)
	fields, start := schema.vector(schemaFields, 4)
	for i := 0; i < len(fields); i += 4 {
		field := schema.at(start + flatbuffers.UOffsetT(i))
		name, _ := field.vector(fieldLabel, 1)
		c, err := r.column(typeOf(field), b.rows)
		if err != nil {
			return nil, fmt.Errorf("column %.60q: %w", name, err)
		}
		b.schema = append(b.schema, Field{string(name), c.typ})
		b.columns = append(b.columns, c)
	}
	return b, nil
}

// cutMessage takes the message at the start of a stream, and reports whether it is of the kind.
func cutMessage(stream []byte, kind byte) (header table, body, rest []byte, ok bool) {
	rest, ok = bytes.CutPrefix(stream, []byte(continuation))
	size := binary.LittleEndian.Uint32(rest)
	message := table{flatbuffers.Table{Bytes: rest[4:][:size:size]}}.at(0)
	rest = rest[4:][size:]
	bodySize := message.GetInt64Slot(messageBodySize, 0)
	return message.child(messageHeader), rest[:bodySize:bodySize], rest[bodySize:], ok && message.GetByteSlot(messageKind, 0) == kind
}

// typeOf returns the zero Type for one that no column has.
func typeOf(field table) Type {
	kind := field.GetByteSlot(fieldKind, 0)
	t := field.child(fieldType)
	switch {
	case field.has(fieldEncoding):
	case kind == ipcBool:
		return Bool
	case kind == ipcInt && t.GetInt32Slot(intWidth, 0) == 64 && t.GetBoolSlot(intSigned, false):
		return Int
	case kind == ipcInt && t.GetInt32Slot(intWidth, 0) == 64:
		return Uint
	case kind == ipcFloat && t.GetInt16Slot(floatPrecision, 0) == ipcDouble:
		return Float
	case kind == ipcDecimal && t.GetInt32Slot(decimalWidth, 128) == 128:
		return DecimalType(int(t.GetInt32Slot(decimalScale, 0)))
	case kind == ipcDecimal && t.GetInt32Slot(decimalWidth, 128) == 256 && t.GetInt32Slot(decimalScale, 0) == MaxScale:
		return WideDecimal
	case kind == ipcUTF8:
		return String
	case kind == ipcBinary:
		return Bytes
	case kind == ipcTimestamp && t.GetInt16Slot(timeUnit, 0) == ipcNanoseconds:
		return Time
	}
	return Type{}
}

// table is a table of a flat buffer.
type table struct{ flatbuffers.Table }

func (t table) has(field flatbuffers.VOffsetT) bool { return t.Offset(field) != 0 }

// at follows the reference at a position.
func (t table) at(position flatbuffers.UOffsetT) table {
	return table{flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(position)}}
}

func (t table) child(field flatbuffers.VOffsetT) table {
	return t.at(t.Pos + flatbuffers.UOffsetT(t.Offset(field)))
}

// vector returns the bytes of a field's items, and their position.
func (t table) vector(field flatbuffers.VOffsetT, itemSize int) ([]byte, flatbuffers.UOffsetT) {
	offset := flatbuffers.UOffsetT(t.Offset(field))
	if offset == 0 {
		return nil, 0
	}
	start := t.Vector(offset)
	return slices.Clip(t.Bytes[start:][:t.VectorLen(offset)*itemSize]), start
}

// recordReader takes a record's columns in order.
type recordReader struct {
	// nodes has each column's length and count of nulls, and buffers each buffer's start and size.
	nodes, buffers []byte
	body           []byte
	// read is where the last buffer ended. None may overlap another, so the body bounds them all.
	read int64
}

func cutPair(pairs *[]byte) (first, second int64) {
	pair := (*pairs)[:16]
	*pairs = (*pairs)[16:]
	return int64(binary.LittleEndian.Uint64(pair)), int64(binary.LittleEndian.Uint64(pair[8:]))
}

func (r *recordReader) buffer() []byte {
	start, size := cutPair(&r.buffers)
	if size == 0 {
		return nil
	}
	buffer := r.body[r.read:][start-r.read:][:size:size]
	r.read = start + size
	return buffer
}

func (r *recordReader) column(t Type, rows int) (*Column, error) {
	if err := t.Check(); err != nil {
		return nil, err
	}
	length, nulls := cutPair(&r.nodes)
	if length != int64(rows) {
		return nil, fmt.Errorf("it has %d values for %d rows", length, rows)
	}
	c := &Column{typ: t, n: rows}
	valid := r.buffer()
	if nulls != 0 {
		c.setValid(copyBits(valid, rows))
	}
	values := r.buffer()
	switch t.Kind {
	case KindBool:
		c.data = copyBits(values, rows)
		for i, valid := range c.valid {
			c.data[i] &= valid
		}
	case KindInt, KindTime:
		c.ints = zeroNulls(c, copyValues[int64](values, rows))
	case KindUint:
		c.uints = zeroNulls(c, copyValues[uint64](values, rows))
	case KindFloat:
		c.floats = zeroNulls(c, copyValues[float64](values, rows))
	case KindDecimal:
		c.decimals = zeroNulls(c, copyValues[decimal128.Num](values, rows))
	case KindWideDecimal:
		c.wides = zeroNulls(c, copyValues[decimal256.Num](values, rows))
	case KindString, KindBytes:
		return c, c.setContent(values, r.buffer())
	}
	return c, nil
}

// copyBits clears the bits from n on.
func copyBits(src []byte, n int) []byte {
	bitmap := slices.Clone(src[:(n+7)/8])
	if n&7 != 0 {
		bitmap[n>>3] &= 1<<(n&7) - 1
	}
	return bitmap
}

// copyValues copies bytes, since src need not be aligned.
func copyValues[T int32 | int64 | uint64 | float64 | decimal128.Num | decimal256.Num](src []byte, n int) []T {
	src = src[:n*len(arrow.GetBytes(make([]T, 1)))]
	values := make([]T, n)
	copy(arrow.GetBytes(values), src)
	return values
}

func (c *Column) setContent(offsets, data []byte) error {
	if c.n == 0 {
		c.offsets = []int32{0}
		return nil
	}
	c.offsets = copyValues[int32](offsets, c.n+1)
	for i, end := range c.offsets[1:] {
		if start := c.offsets[i]; end < start || i == 0 && start != 0 || end > start && c.IsNull(i) {
			return fmt.Errorf("value %d lies from byte %d to %d", i, start, end)
		}
	}
	c.data = append([]byte{}, data[:c.offsets[c.n]]...)
	return nil
}
