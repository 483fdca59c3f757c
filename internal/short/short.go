// Package short copies the few bytes of a usual key or value. One move of a fixed
// size costs far less than the call that copy makes, and takes no branch on the length.
//
// Each function is given src from the value's start to the end of whatever it lies
// in, and the value's length n. It may read all of src.
package short

import "encoding/binary"

// Slack is the room that Copy and Append may write over, from the start of the copy.
const Slack = 16

// Copy copies src[:n] to dst, which must have Slack bytes to spare.
func Copy(dst, src []byte, n int) {
	if n <= Slack && len(src) >= Slack {
		chunk := [Slack]byte(src)
		*(*[Slack]byte)(dst) = chunk
		return
	}
	copy(dst, src[:n])
}

// Append appends src[:n] to dst, whose spare capacity nothing else may be using.
func Append(dst, src []byte, n int) []byte {
	if at := len(dst); n <= Slack && len(src) >= Slack && cap(dst)-at >= Slack {
		chunk := [Slack]byte(src)
		*(*[Slack]byte)(dst[at : at+Slack]) = chunk
		return dst[:at+n]
	}
	return append(dst, src[:n]...)
}

// Replace copies src[:n] to dst, and keeps the bytes after it. It may write those
// again, so nothing else may be using any of dst.
func Replace(dst, src []byte, n int) {
	if n > 8 || len(src) < 8 || len(dst) < 8 {
		copy(dst[:n], src[:n])
		return
	}
	mask := uint64(1)<<(8*uint(n)) - 1
	binary.LittleEndian.PutUint64(dst, binary.LittleEndian.Uint64(src)&mask|binary.LittleEndian.Uint64(dst)&^mask)
}
