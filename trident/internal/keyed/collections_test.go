package keyed

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
)

// wantFrom compares a collection, from a sort key on, with a map.
func (r *rig) wantFrom(c *Collection, from string, model map[string]string) {
	r.Helper()
	want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(key string) bool { return key < from })
	var got []string
	r.check(c.Ascend([]byte(from), func(sortKey, value []byte) bool {
		got = append(got, string(sortKey))
		if stored := model[string(sortKey)]; stored != string(value) {
			r.Fatalf("%.8s has %.8q of %d bytes; want %.8q of %d", sortKey, value, len(value), stored, len(stored))
		}
		return true
	}))
	if !slices.Equal(got, want) {
		r.Fatalf("from %.8s there are %.8q; want %.8q", from, got, want)
	}
	if empty := lo.Must(c.Empty()); empty != (len(model) == 0) {
		r.Fatalf("Empty is %v with %d entries", empty, len(model))
	}
}

func TestCollectionsMatchSortedMaps(t *testing.T) {
	const batches, sortKeys = 30, 400
	r := newRig(t)
	random := rand.New(rand.NewPCG(5, 6))
	// Long sort keys make the tree deep, and some are larger than a page.
	sortKey := func() string {
		n := random.IntN(sortKeys)
		length := n
		if n%40 == 0 {
			length += pageBytes
		}
		return fmt.Sprintf("%03d", n) + strings.Repeat("k", length)
	}
	all := NewCollections(r.values)
	// The first two share a shard.
	of := func(i int) *Collection { return all.Of(i/2, []byte{byte(i)}) }
	committed := []map[string]string{{}, {}, {}}
	for batch := range batches {
		models := lo.Map(committed, func(m map[string]string, _ int) map[string]string { return maps.Clone(m) })
		for i, model := range models {
			for range 150 {
				key := sortKey()
				// The collections grow, shrink and grow again.
				if shrinks := batch/10 == 1; random.IntN(10) > 0 == shrinks {
					r.check(of(i).Delete([]byte(key)))
					delete(model, key)
					continue
				}
				model[key] = strings.Repeat(fmt.Sprint(batch%10), []int{0, 5, 50, 3 * pageBytes}[random.IntN(4)])
				r.check(of(i).Put([]byte(key), []byte(model[key])))
			}
			r.wantFrom(of(i), sortKey(), model)
		}
		lo.Must(all.Save(r.work))
		if batch%7 == 6 {
			r.fail()
			all = NewCollections(r.values)
		} else {
			r.commit()
			committed = models
		}
		for i, model := range committed {
			r.wantFrom(of(i), "", model)
		}
	}

	for i, model := range committed {
		for _, key := range slices.Sorted(maps.Keys(model)) {
			r.check(of(i).Delete([]byte(key)))
		}
		r.wantFrom(of(i), "", nil)
	}
	lo.Must(all.Save(r.work))
	r.commit()
	r.wantEmpty()
}

func TestAnUpdateOfALargeCollectionCostsAFewPages(t *testing.T) {
	r := newRig(t)
	all := NewCollections(r.values)
	c := all.Of(0, []byte("key"))
	value := []byte(strings.Repeat("v", 50))
	for i := range 20_000 {
		r.check(c.Put(fmt.Appendf(nil, "%06d", i), value))
	}
	lo.Must(all.Save(r.work))
	r.commit()

	r.check(all.Of(0, []byte("key")).Put([]byte("010000+"), value))
	held := lo.Must(all.Save(r.work))
	if written := r.work.Prepared.Written; written == 0 || written > 3*pageBytes {
		t.Errorf("one entry wrote %d bytes; a page has %d", written, pageBytes)
	}
	if held > 16*pageBytes {
		t.Errorf("one entry held %d bytes in memory; a page has %d", held, pageBytes)
	}
}
