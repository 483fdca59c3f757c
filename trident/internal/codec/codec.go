// Package codec writes and reads the varints and sized byte strings of which stored values and tuples are made.
package codec

import (
	"encoding/binary"
	"fmt"

	"github.com/galestream/gale/state"
)

// ErrMalformed is the error for a value that cannot be taken apart.
var ErrMalformed = fmt.Errorf("%w: an entry is malformed", state.ErrCorrupt)

// AppendBytes appends a length and then the bytes.
func AppendBytes(dst, b []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(b))), b...)
}

// Reader reads the parts of a value. After a mistake it returns zeros, and Err says so.
type Reader struct {
	Rest []byte
	Err  error
}

// More reports whether there is another part to read.
func (r *Reader) More() bool { return len(r.Rest) > 0 && r.Err == nil }

// Int reads what binary.AppendVarint wrote.
func (r *Reader) Int() int64 {
	if len(r.Rest) > 0 && r.Rest[0] < 0x80 { // nearly always
		zigzag := int64(r.Rest[0])
		r.Rest = r.Rest[1:]
		return zigzag>>1 ^ -(zigzag & 1)
	}
	n, size := binary.Varint(r.Rest)
	if size <= 0 {
		r.Err = ErrMalformed
		return 0
	}
	r.Rest = r.Rest[size:]
	return n
}

// Bytes reads what AppendBytes wrote. The result is a part of the value.
func (r *Reader) Bytes() []byte {
	n := r.Int()
	if n < 0 || n > int64(len(r.Rest)) {
		r.Err = ErrMalformed
		return nil
	}
	b := r.Rest[:n:n]
	r.Rest = r.Rest[n:]
	return b
}
