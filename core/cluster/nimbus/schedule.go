package nimbus

import (
	"cmp"
	"maps"
	"slices"

	"github.com/galestream/gale/core/cluster/internal/control"
)

// A machine is a live supervisor, as the scheduler sees it.
type machine struct {
	slots    int
	platform string
}

// A demand is one topology, as the scheduler sees it.
type demand struct {
	name     string
	workers  int
	platform string
	// held has the oldest first.
	held []heldSlot
}

// A heldSlot is a slot that a topology has.
type heldSlot struct {
	slot control.Slot
	// engaged: its worker is alive and in the newest epoch.
	engaged bool
	// lost: its supervisor has been gone for too long, and its worker is not alive.
	lost bool
}

// schedule returns each topology's slots. Only lost and surplus slots are taken away.
// Where there is too little room, earlier demands are met first.
func schedule(machines map[string]machine, demands []demand) map[string][]control.Slot {
	slots := map[string][]control.Slot{}
	used := map[string]int{}
	for _, d := range demands {
		slots[d.name] = d.kept()
		for _, slot := range slots[d.name] {
			used[slot.Supervisor()]++
		}
	}
	for _, d := range demands {
		for len(slots[d.name]) < d.workers {
			id, ok := choose(machines, used, d.platform, slots[d.name])
			if !ok {
				break
			}
			n := 1
			for slices.Contains(slots[d.name], control.NewSlot(id, n)) {
				n++
			}
			slots[d.name] = append(slots[d.name], control.NewSlot(id, n))
			used[id]++
		}
	}
	return slots
}

// kept gives up surplus slots, the newest first, but none that is engaged: the workers
// choose among themselves who stays, and to stop another would end their epoch again.
func (d demand) kept() (slots []control.Slot) {
	held := slices.DeleteFunc(slices.Clone(d.held), func(p heldSlot) bool { return p.lost })
	for i := len(held) - 1; i >= 0 && len(held) > d.workers; i-- {
		if !held[i].engaged {
			held = slices.Delete(held, i, i+1)
		}
	}
	for _, p := range held {
		slots = append(slots, p.slot)
	}
	return slots
}

// choose returns the machine with room that has the fewest of this topology's workers, and then the most room.
func choose(machines map[string]machine, used map[string]int, platform string, has []control.Slot) (id string, ok bool) {
	own := map[string]int{}
	for _, slot := range has {
		own[slot.Supervisor()]++
	}
	free := func(id string) int { return machines[id].slots - used[id] }
	ids := slices.DeleteFunc(slices.Collect(maps.Keys(machines)), func(id string) bool {
		return free(id) <= 0 || machines[id].platform != platform
	})
	if len(ids) == 0 {
		return "", false
	}
	return slices.MinFunc(ids, func(a, b string) int {
		return cmp.Or(cmp.Compare(own[a], own[b]), cmp.Compare(free(b), free(a)), cmp.Compare(a, b))
	}), true
}
