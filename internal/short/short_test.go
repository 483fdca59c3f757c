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
				Replace(got, src, n)
				if !bytes.Equal(got, want) {
					t.Fatalf("Replace of %d bytes of %q gives %q", n, src, got)
				}
				got = make([]byte, n+Slack)
				Copy(got, src, n)
				if !bytes.Equal(got[:n], src[:n]) {
					t.Fatalf("Copy of %d bytes of %q gives %q", n, src, got)
				}
				got = Append(append(make([]byte, 0, spare), '>'), src, n)
				if string(got) != ">"+string(src[:n]) {
					t.Fatalf("Append of %d bytes of %q gives %q", n, src, got)
				}
			}
		}
	}
}
