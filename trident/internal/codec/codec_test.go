package codec

import (
	"encoding/binary"
	"testing"
)

func FuzzInt(f *testing.F) {
	f.Add(binary.AppendVarint(nil, -1))
	f.Add(binary.AppendVarint(nil, 1<<62))
	f.Fuzz(func(t *testing.T, b []byte) {
		want, size := binary.Varint(b)
		r := Reader{Rest: b}
		if n := r.Int(); (r.Err == nil) != (size > 0) || size > 0 && (n != want || len(r.Rest) != len(b)-size) {
			t.Fatalf("got %d, %v; want %d of %d bytes", n, r.Err, want, size)
		}
	})
}
