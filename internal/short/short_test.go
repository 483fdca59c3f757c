package short

import (
	"bytes"
	"testing"
)

func TestEachAgreesWithCopy(t *testing.T) {
	text := []byte("abcdefghijklmnopqrstuvwxyz0123456789ABCD")
	for size := range len(text) {
		for n := range size + 1 {
			for spare := range 2 * Slack {
				src, dots := text[:size:size], bytes.Repeat([]byte{'.'}, n+spare)
				want := append(bytes.Clone(src[:n]), dots[n:]...)

				got := bytes.Clone(dots)
				if Replace(got, src, n); !bytes.Equal(got, want) {
					t.Fatalf("Replace of %d bytes of %q gives %q", n, src, got)
				}
				got = make([]byte, n+Slack)
				if Copy(got, src, n); !bytes.Equal(got[:n], src[:n]) {
					t.Fatalf("Copy of %d bytes of %q gives %q", n, src, got)
				}
				if got = Append(append(make([]byte, 0, spare), '>'), src, n); string(got) != ">"+string(src[:n]) {
					t.Fatalf("Append of %d bytes of %q gives %q", n, src, got)
				}
			}
		}
	}
}
