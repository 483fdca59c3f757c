package proposer

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/core/cluster/internal/settings"
	"github.com/galestream/gale/core/provider"
)

// A situation is what follows from a topology's records, whatever the time.
type situation struct {
	spec registry.Spec
	last registry.Epoch
	live []registry.Member

	// What the next epoch would be.
	submission uint64
	version    string
	wanted     int
	settings   provider.Settings
	// Of the members that may run it, candidates are ready to, and busy ones are not yet.
	candidates, busy []registry.Member
}

func (s *situation) running() bool { return s.last.Epoch > 0 && s.last.Ended == "" }

func (s *situation) most() int {
	return min(cmp.Or(s.wanted, settings.MaxWorkers), settings.MaxWorkers)
}

func assess(t registry.Topology) situation {
	s := situation{spec: t.Spec.Value, last: t.Epoch.Value}
	if s.spec.Binary != "" {
		s.submission = s.spec.Submission
	}
	inLast := map[string]bool{}
	for _, worker := range s.last.Workers {
		inLast[worker.ID] = true
	}
	var eligible []registry.Member
	for _, record := range t.Live() {
		m := record.Value
		s.live = append(s.live, m)
		// The workers of an epoch that failed are about to hear of that, and leave.
		failed := s.last.Failed && (inLast[m.ID] || m.After == s.last.Epoch)
		if !failed && (s.spec.Binary == "" || m.Submission == s.submission) {
			eligible = append(eligible, m)
		}
	}
	s.version = commonest(eligible, s.last.Version)
	for _, m := range eligible {
		if m.Version != s.version {
			continue
		}
		// The newest member's configuration counts, so that a change can be rolled out.
		s.wanted = m.Wanted
		s.settings = m.Settings
		if m.Waiting && (!inLast[m.ID] || m.After == s.last.Epoch) {
			s.candidates = append(s.candidates, m)
		} else {
			s.busy = append(s.busy, m)
		}
	}
	s.wanted = max(0, cmp.Or(s.spec.Workers, s.wanted))
	s.settings = overlay(s.spec.Settings, s.settings)
	return s
}

// commonest returns the version with the most members. A tie goes to current, or else to the oldest member's.
func commonest(members []registry.Member, current string) string {
	counts := map[string]int{}
	for _, m := range members {
		counts[m.Version]++
	}
	for _, m := range members {
		if counts[m.Version] > counts[current] {
			current = m.Version
		}
	}
	return current
}

// overlay fills what s leaves at zero from defaults.
func overlay(s, defaults provider.Settings) provider.Settings {
	executors := map[string]int{}
	maps.Copy(executors, defaults.Executors)
	maps.Copy(executors, s.Executors)
	for field, value := range reflect.ValueOf(&s).Elem().Fields() {
		if value.IsZero() {
			value.Set(reflect.ValueOf(defaults).FieldByIndex(field.Index))
		}
	}
	s.Executors = executors
	if len(executors) == 0 {
		s.Executors = nil
	}
	return s
}

func sameSettings(a, b provider.Settings) bool {
	return reflect.DeepEqual(overlay(a, provider.Settings{}), overlay(b, provider.Settings{}))
}

// Seen is when one process saw things happen, by its own clock. Every member keeps
// it, so that one that becomes the proposer does not start its waits afresh.
type Seen struct {
	// Began, Draining and Ended are of the newest epoch.
	Began, Draining, Ended time.Time
	// Resized is since when another number of workers has been wanted than the newest epoch began with.
	Resized time.Time
	// Changed is when a live member last came or went.
	Changed time.Time
	// Waiting is since when some candidate has been kept waiting, with the epoch as it is now.
	Waiting time.Time

	epoch   uint64
	members []string
}

// With returns s after a look at t.
func (s Seen) With(t registry.Topology, now time.Time) Seen {
	state := assess(t)
	if state.last.Epoch != s.epoch {
		s = Seen{Began: now, Changed: s.Changed, epoch: state.last.Epoch, members: s.members}
	}
	if state.last.Draining && s.Draining.IsZero() {
		s.Draining = now
	}
	if state.last.Ended != "" && s.Ended.IsZero() {
		s.Ended = now
		s.Waiting = time.Time{}
	}
	if state.wanted == state.last.Wanted {
		s.Resized = time.Time{}
	} else if s.Resized.IsZero() {
		s.Resized = now
	}
	if len(state.candidates) == 0 {
		s.Waiting = time.Time{}
	} else if s.Waiting.IsZero() {
		s.Waiting = now
	}
	var members []string
	for _, m := range state.live {
		members = append(members, m.ID)
	}
	if !slices.Equal(members, s.members) {
		s.Changed = now
		s.members = members
	}
	return s
}
