package codec

import (
	"encoding/hex"
	"math"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
)

// The hashes are XXH3-64 of the bytes shown, from the reference C library.
// Changing any would move keys between tasks across an upgrade.
func TestKeyHashIsPinned(t *testing.T) {
	type name string
	type raw []byte
	instant := time.Unix(1_700_000_000, 5)
	for _, c := range []struct {
		bytes string
		hash  uint64
		equal []any
	}{
		{"00", 0xc44bdff4074eecdb, []any{nil, (*time.Time)(nil)}},
		{"01", 0xe12ef9d2eb86ceeb, []any{false}},
		{"02", 0xc9f42e6c9e93dfff, []any{true}},
		{"03 0700000000000000", 0xaee95b961d50b513, []any{7, int8(7), uint16(7), uint64(7), time.Duration(7)}},
		{"03 ffffffffffffffff", 0x461f577b67b45767, []any{uint64(math.MaxUint64)}},
		{"04 ffffffffffffffff", 0xdc6a1a68f1d9ffdd, []any{-1, int32(-1)}},
		{"05 0000000000000000", 0xaa269631f2ca76e1, []any{0.0, math.Copysign(0, -1)}},
		{"05 000000000000f83f", 0x7c1af116036cc619, []any{1.5, float32(1.5)}},
		{"05 000000000000f87f", 0x10879960c7edb0e5, []any{math.NaN(), math.Float64frombits(0xfff8000000000123)}},
		{"06 0000000000000000", 0xf910c9b2637410d1, []any{"", []byte{}, []byte(nil)}},
		{"06 0300000000000000 626f62", 0x63d273948241d0f7, []any{"bob", []byte("bob"), name("bob"), raw("bob")}},
		{"06 0400000000000000 7f000001", 0x44fa42c94342d942, []any{netip.MustParseAddr("127.0.0.1")}},
		{"07 00f1536500000000 05000000", 0x47ef1d18a4e9b443, []any{instant.UTC(), instant.In(time.FixedZone("", 3600)), &instant}},
	} {
		for _, v := range c.equal {
			var h KeyHasher
			hash, err := h.Hash([]any{"not part of the key", v}, []int{1})
			if got := hex.EncodeToString(h.buf); err != nil || got != strings.ReplaceAll(c.bytes, " ", "") || hash != c.hash {
				t.Errorf("%#v: bytes %s, hash %#x, error %v; want %s, %#x", v, got, hash, err, c.bytes, c.hash)
			}
		}
	}
}

func TestKeyHashKeepsFieldsApart(t *testing.T) {
	var h KeyHasher
	both := []int{0, 1}
	if lo.Must(h.Hash([]any{"ab", "c"}, both)) == lo.Must(h.Hash([]any{"a", "bc"}, both)) {
		t.Error("(ab, c) and (a, bc) have the same hash")
	}
}
