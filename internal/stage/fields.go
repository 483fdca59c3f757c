package stage

import (
	"encoding/binary"
	"fmt"

	"github.com/galestream/gale/state"
)

var errMalformed = fmt.Errorf("%w: an entry is malformed", state.ErrCorrupt)

// fields reads the parts of a stored value. After a mistake it returns zeros, and err says so.
type fields struct {
	rest []byte
	err  error
}

func (f *fields) more() bool { return len(f.rest) > 0 && f.err == nil }

func (f *fields) number() int64 {
	if len(f.rest) > 0 && f.rest[0] < 0x80 { // nearly always
		zigzag := int64(f.rest[0])
		f.rest = f.rest[1:]
		return zigzag>>1 ^ -(zigzag & 1)
	}
	n, size := binary.Varint(f.rest)
	if size <= 0 {
		f.err = errMalformed
		return 0
	}
	f.rest = f.rest[size:]
	return n
}

func (f *fields) bytes() (b []byte) {
	n := f.number()
	if n < 0 || n > int64(len(f.rest)) {
		f.err = errMalformed
		return nil
	}
	b, f.rest = f.rest[:n:n], f.rest[n:]
	return b
}

func appendField(dst, b []byte) []byte { return append(binary.AppendVarint(dst, int64(len(b))), b...) }
