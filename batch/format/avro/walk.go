package avro

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"

	"github.com/galestream/gale/batch/format/internal/framed"
)

var (
	errNumber  = errors.New("a number is cut short or too long")
	errTooDeep = fmt.Errorf("the record is nested more than %d deep", MaxDepth)
)

// walker reads one payload. The first error sticks, and ends the input.
type walker struct {
	rest []byte
	// row is the one that the columns of the current node belong to.
	row *framed.Row
	err error
	// empties is how many more values that take no bytes may be read.
	empties int
}

func newWalker(payload []byte, row *framed.Row) walker {
	return walker{rest: payload, row: row, empties: len(payload) + spareEmpties}
}

func (w *walker) fail(err error) {
	if w.err == nil {
		w.err, w.rest = err, nil
	}
}

func (w *walker) long() int64 {
	v, size := binary.Varint(w.rest)
	if size <= 0 {
		w.fail(errNumber)
		return 0
	}
	w.rest = w.rest[size:]
	return v
}

func (w *walker) take(size int64) (taken []byte) {
	if size < 0 || size > int64(len(w.rest)) {
		w.fail(fmt.Errorf("a value claims %d bytes, and %d are left", size, len(w.rest)))
		return nil
	}
	taken, w.rest = w.rest[:size], w.rest[size:]
	return taken
}

// choice reads the index of a union's branch or an enum's symbol.
func (w *walker) choice(n *node, choices int) (int64, bool) {
	i := w.long()
	if i < 0 || i >= int64(choices) {
		w.fail(fmt.Errorf("%s has no choice %d", n.name, i))
	}
	return i, w.err == nil
}

func (w *walker) walk(n *node, depth int) {
	switch {
	case n.kind == kindNull:
	case n.kind < kindRecord:
		w.scalar(n)
	case n.kind == kindUnion:
		if i, ok := w.choice(n, len(n.parts)); ok {
			w.walk(n.parts[i], depth)
		}
	case n.kind > kindUnion:
		w.step(n, depth)
	case depth >= MaxDepth:
		w.fail(errTooDeep)
	case n.kind == kindRecord:
		for i := 0; i < len(n.parts) && w.err == nil; i++ {
			w.walk(n.parts[i], depth+1)
		}
	case n.hasEmptyItems():
		w.items(n, nil)
	default:
		w.items(n, func([]byte) { w.walk(n.parts[0], depth+1) })
	}
}

// step is walk for the kinds that a binder puts in.
func (w *walker) step(n *node, depth int) {
	switch n.kind {
	case kindSetNull:
		for _, c := range n.columns {
			w.row.Values[c].SetNull()
		}
	case kindDefault:
		w.walkAside(n.data, n.parts[0], depth)
	case kindPasses:
		w.passes(n, depth)
	case kindIntoStruct:
		w.fill(w.row.Inner(n.columns[0]), n.parts[0], nil, depth)
		w.row.Filled(n.columns[0])
	case kindIntoList:
		w.intoList(n, depth+1)
	case kindEntry:
		w.entry(n, depth+1)
	case kindElement:
		w.element(n, depth+1)
	case kindIntoJSON:
		w.intoJSON(n, depth)
	case kindVariableDecimal:
		w.variableDecimal(n)
	default:
		w.fail(n.cause)
	}
}

// items reads the blocks of an array or a map, and has each item read. Items that take no bytes need no function.
func (w *walker) items(n *node, read func(key []byte)) {
	for w.err == nil {
		count, size := w.long(), int64(0)
		sized := count < 0
		if sized {
			count, size = -count, w.long()
		}
		before := int64(len(w.rest))
		if count < 0 || count > before && !n.hasEmptyItems() {
			w.fail(fmt.Errorf("%s claims %d items, and %d bytes are left", n.name, uint64(count), before))
		}
		for i := int64(0); i < count && read != nil && w.err == nil; i++ {
			var key []byte
			if n.kind == kindMap {
				key = w.take(w.long())
			}
			read(key)
		}
		if used := before - int64(len(w.rest)); sized && used != size {
			w.fail(fmt.Errorf("a block of %s claims %d bytes, and has %d", n.name, size, used))
		}
		if count == 0 {
			return
		}
	}
}

// raw reads a single value, as its number or its bytes.
func (w *walker) raw(n *node) (number int64, data []byte) {
	switch n.kind {
	case kindBoolean:
		data = w.take(1)
		if w.err == nil && data[0] > 1 {
			w.fail(fmt.Errorf("a boolean is the byte 0x%02X", data[0]))
		}
	case kindInt, kindLong:
		number = w.long()
		if n.kind == kindInt && number != int64(int32(number)) {
			w.fail(fmt.Errorf("an int is %d, which passes 32 bits", number))
		}
	case kindFloat:
		data = w.take(4)
	case kindDouble:
		data = w.take(8)
	case kindString, kindBytes:
		data = w.take(w.long())
	case kindFixed:
		data = w.take(int64(n.size))
	case kindEnum:
		number, _ = w.choice(n, len(n.symbols))
	}
	return number, data
}

func (w *walker) scalar(n *node) {
	number, data := w.raw(n)
	if w.err != nil || len(n.columns) == 0 {
		return
	}
	for _, c := range n.columns {
		text := data
		if n.isUUID {
			text = appendUUID(w.row.Room(c), data)
		}
		meaning := n
		if n.asTime != nil && w.row.Column(c).TakesConnectTime() {
			meaning = n.asTime
		}
		if err := meaning.set(&w.row.Values[c], number, text); err != nil {
			w.fail(w.row.Column(c).Wrap(err))
		}
	}
}

// set takes what raw has read, but for a UUID its text.
func (n *node) set(v *framed.Value, number int64, data []byte) error {
	switch {
	case n.logical == "":
	case n.perSecond != 0 && n.local:
		return v.SetLocalTime(number/n.perSecond, number%n.perSecond*(1e9/n.perSecond))
	case n.perSecond != 0:
		return v.SetTime(number/n.perSecond, number%n.perSecond*(1e9/n.perSecond))
	case n.logical == "date":
		return v.SetDate(number * 24 * 60 * 60)
	case n.logical == "decimal":
		return v.SetDecimal(data, n.scale)
	case n.logical == "big-decimal":
		return errors.New("found a big-decimal, which is not supported; write a decimal")
	case n.isUUID:
		v.SetString(data)
		return nil
	}
	switch n.kind {
	case kindBoolean:
		v.SetBool(data[0] == 1)
	case kindInt, kindLong:
		v.SetInt(number)
	case kindFloat:
		v.SetFloat32(math.Float32frombits(binary.LittleEndian.Uint32(data)))
	case kindDouble:
		v.SetFloat(math.Float64frombits(binary.LittleEndian.Uint64(data)))
	case kindString:
		v.SetString(data)
	case kindEnum:
		v.SetString(n.symbols[number])
	default:
		v.SetBytes(data)
	}
	return nil
}

func appendUUID(dst, id []byte) []byte {
	text := hex.AppendEncode(dst, id[:4])
	for _, group := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		text = hex.AppendEncode(append(text, '-'), group)
	}
	return text
}
