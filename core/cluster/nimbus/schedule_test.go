package nimbus

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/galestream/gale/core/cluster/internal/control"
)

// want reads slots as "a-1 b-1* c-1!", where * marks one that is engaged and ! one that is lost.
func want(name string, workers int, slots string) demand {
	d := demand{name: name, workers: workers}
	for word := range strings.FieldsSeq(slots) {
		d.held = append(d.held, heldSlot{
			slot:    control.Slot(strings.TrimRight(word, "*!")),
			engaged: strings.HasSuffix(word, "*"),
			lost:    strings.HasSuffix(word, "!"),
		})
	}
	return d
}

func TestSchedule(t *testing.T) {
	type machines = map[string]machine
	type plans = map[string][]control.Slot
	two := machines{"a": {slots: 2}, "b": {slots: 2}}
	for _, test := range []struct {
		name     string
		machines machines
		demands  []demand
		plans    plans
	}{
		{"workers are spread", two, []demand{want("x", 3, "")}, plans{"x": {"a-1", "b-1", "a-2"}}},
		{"spreading counts for more than room", machines{"a": {slots: 9}, "b": {slots: 1}}, []demand{want("x", 2, "")}, plans{"x": {"a-1", "b-1"}}},
		{"topologies are spread", two, []demand{want("x", 1, ""), want("y", 1, "")}, plans{"x": {"a-1"}, "y": {"b-1"}}},
		{"a new machine moves nothing", two, []demand{want("x", 2, "a-1* a-2*")}, plans{"x": {"a-1", "a-2"}}},
		{"growing keeps what there is", two, []demand{want("x", 3, "b-2*")}, plans{"x": {"b-2", "a-1", "a-2"}}},
		{"a slot outlasts its supervisor", two, []demand{want("x", 2, "a-1* c-1")}, plans{"x": {"a-1", "c-1"}}},
		{"a lost slot moves", two, []demand{want("x", 2, "c-1! a-1*")}, plans{"x": {"a-1", "b-1"}}},
		{"a lost slot with nowhere to go", machines{"a": {slots: 1}}, []demand{want("x", 2, "a-1* c-1!")}, plans{"x": {"a-1"}}},
		{"shrinking waits for the workers to choose", two, []demand{want("x", 1, "a-1* b-1*")}, plans{"x": {"a-1", "b-1"}}},
		{"shrinking frees the one left out", two, []demand{want("x", 2, "a-1* b-1 a-2*")}, plans{"x": {"a-1", "a-2"}}},
		{"shrinking frees the newest", two, []demand{want("x", 1, "b-1 a-1 a-2")}, plans{"x": {"b-1"}}},
		{"an earlier demand takes no slot in use", machines{"a": {slots: 2}}, []demand{want("x", 2, ""), want("y", 1, "a-1")}, plans{"x": {"a-1"}, "y": {"a-1"}}},
		{"a freed slot is used at once", machines{"a": {slots: 2}}, []demand{want("x", 1, ""), want("y", 1, "a-1* a-2")}, plans{"x": {"a-1"}, "y": {"a-1"}}},
		{"a machine that has shrunk keeps its workers", machines{"a": {slots: 1}}, []demand{want("x", 3, "a-1* a-2*")}, plans{"x": {"a-1", "a-2"}}},
		{"another platform is no room", machines{"a": {slots: 4, platform: "plan9/386"}, "b": {slots: 1}}, []demand{want("x", 2, "")}, plans{"x": {"b-1"}}},
		{"no machines", nil, []demand{want("x", 1, "")}, plans{"x": nil}},
	} {
		t.Run(test.name, func(t *testing.T) {
			if diff := cmp.Diff(test.plans, schedule(test.machines, test.demands)); diff != "" {
				t.Error(diff)
			}
		})
	}
}
