package keyed

import (
	"reflect"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/trident/internal/col"
)

func FuzzBundles(f *testing.F) {
	f.Add(encodeBundle([]Timer{{At: -5, Key: []byte("a")}, {At: 1 << 60, Key: []byte("b"), Payload: AppendPayload(nil, []byte{1}, nil)}}))
	f.Fuzz(func(t *testing.T, stored []byte) {
		timers, err := appendBundle(nil, 0, stored)
		if err != nil || len(timers) == 0 {
			return
		}
		if again, err := appendBundle(nil, 0, encodeBundle(timers)); err != nil || !reflect.DeepEqual(again, timers) {
			t.Fatalf("%v is read back as %v, %v", timers, again, err)
		}
		if sorted := col.Pick(timers, OrderByPlace(timers)); !lo.IsSortedBy(sorted, func(t Timer) int64 { return t.At }) {
			t.Fatalf("%v is out of order", sorted)
		}
	})
}

func FuzzPages(f *testing.F) {
	f.Add((&page{height: 1, lastID: 2, children: []entry{childEntry(nil, 1), childEntry([]byte("m"), 2)}}).encode())
	f.Add(entry{[]byte("key"), []byte("value")}.appendTo([]byte(leafHeader)))
	f.Fuzz(func(t *testing.T, stored []byte) {
		p, again := new(page), new(page)
		if len(stored) == 0 || verifyPage(stored) != nil || p.decode(stored) != nil {
			return
		}
		if err := again.decode(p.encode()); err != nil || !reflect.DeepEqual(again, p) {
			t.Fatalf("%v is read back as %v, %v", p, again, err)
		}
	})
}
