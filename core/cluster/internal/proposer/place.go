package proposer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/galestream/gale/core/cluster/internal/registry"
)

// place chooses at most so many candidates, and gives each its index. Shards follow the
// index, so one whose slot was among last keeps its own if that is still in range.
func place(candidates []registry.Member, most int, last []string) []registry.Member {
	var old, fresh []registry.Member
	for _, m := range candidates {
		if slices.Contains(last, m.Slot) {
			old = append(old, m)
		} else {
			fresh = append(fresh, m)
		}
	}
	bySlot := func(a, b registry.Member) int { return compareSlots(a.Slot, b.Slot) }
	slices.SortFunc(old, bySlot)
	slices.SortFunc(fresh, bySlot)
	chosen := append(old, fresh...)[:min(most, len(candidates))]

	placed := make([]registry.Member, len(chosen))
	var movers []registry.Member
	for _, m := range chosen {
		if index := slices.Index(last, m.Slot); 0 <= index && index < len(placed) {
			placed[index] = m
		} else {
			movers = append(movers, m)
		}
	}
	for index := range placed {
		if placed[index].ID == "" {
			placed[index], movers = movers[0], movers[1:]
		}
	}
	return placed
}

// compareSlots puts slot 9 before slot 10.
func compareSlots(a, b string) int {
	stem := func(slot string) string { return strings.TrimRight(slot, "0123456789") }
	return cmp.Or(cmp.Compare(stem(a), stem(b)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}
