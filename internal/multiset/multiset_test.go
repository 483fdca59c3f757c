package multiset

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

type mapStore map[string][]byte

func (s mapStore) Revise(n int, key func(int) []byte, revised func(int, []byte) []byte) error {
	for i := range n {
		if value := revised(i, s[string(key(i))]); value == nil {
			delete(s, string(key(i)))
		} else {
			s[string(key(i))] = slices.Clone(value)
		}
	}
	return nil
}

func (s mapStore) Ascend(_ []byte, f func(key, value []byte) bool) error {
	for _, key := range slices.Sorted(maps.Keys(s)) {
		if !f([]byte(key), s[key]) {
			break
		}
	}
	return nil
}

func TestSummaryFollowsAMapAsItGrowsAndEmpties(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	model, store := map[string]int64{}, mapStore{}
	merger, spiller := Merger{Counted: true}, Spiller{Counted: true}
	var value []byte
	spills := 0
	for round := range 600 {
		changes := map[string]int64{}
		for range random.IntN(12) {
			key := fmt.Sprintf("%04d", round/2+random.IntN(60))
			if round%200 < 60 {
				changes[key]++
			} else if len(model) > 0 {
				key = slices.Sorted(maps.Keys(model))[random.IntN(len(model))]
				changes[key] = -1
			}
		}
		merger.Begin(value)
		for _, key := range slices.Sorted(maps.Keys(changes)) {
			merger.Add(Member{Key: []byte(key), Payload: []byte("of " + key), Count: changes[key]})
			model[key] += changes[key]
		}
		maps.DeleteFunc(model, func(_ string, count int64) bool { return count == 0 })
		var err error
		value, err = merger.End(nil)
		if err == nil && MustSpill(value) {
			spills++
			value, err = spiller.Spill(value, store)
		}
		got, first := Read(value), ""
		if len(model) > 0 {
			first = "of " + slices.Min(slices.Collect(maps.Keys(model)))
		}
		if err != nil || got.Count != int64(len(model)) || string(got.First) != first {
			t.Fatalf("round %d has %d from %q, %v; want %d from %q", round, got.Count, got.First, err, len(model), first)
		}
	}
	if spills == 0 || len(model) > 0 || len(store) > 0 {
		t.Errorf("after %d spills, %d members are left and %d are stored", spills, len(model), len(store))
	}
}
