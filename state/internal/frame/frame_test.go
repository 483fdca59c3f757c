package frame

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/state/internal/codec"
)

// framed has a frame for each part, whose first byte is its kind.
func framed(parts ...[]byte) []byte {
	var out bytes.Buffer
	w := NewWriter(&out)
	for _, part := range parts {
		lo.Must0(w.Write(part[0], part[1:]))
	}
	lo.Must0(w.Flush())
	return out.Bytes()
}

func FuzzFrames(f *testing.F) {
	f.Add(framed([]byte("hhead"), []byte("s"), []byte("e")), uint64(1<<63))
	f.Fuzz(func(t *testing.T, data []byte, claimed uint64) {
		// The second has a sound header that claims any size.
		for _, snapshot := range [][]byte{data, slices.Concat(framed(), new(position).header(Head, claimed, 0), data)} {
			var parts [][]byte
			r, err := NewReader(bytes.NewReader(snapshot))
			for err == nil {
				var kind byte
				var body []byte
				if kind, body, err = r.Next(); err == nil {
					parts = append(parts, append([]byte{kind}, body...))
				}
			}
			if !errors.Is(err, ErrUnusable) && !errors.Is(err, codec.ErrFormat) || len(parts) > 0 && !bytes.HasPrefix(snapshot, framed(parts...)) {
				t.Fatalf("got the frames %q, and %v", parts, err)
			}
		}
	})
}
