package proposer

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/core/provider"
)

var (
	limits = Limits{Still: time.Second, Wait: 5 * time.Second, StartWait: 30 * time.Second, Drain: 45 * time.Second}
	zero   = time.Unix(1000, 0)
)

// build makes a topology whose last epoch, number 7, had the workers named in last. A member is its
// slot and then marks: ' is a later process in that slot, ? waits, ! waits but has yet to hear of
// epoch 7, * is of another version and submission.
func build(spec registry.Spec, epoch registry.Epoch, last, members string) registry.Topology {
	var t registry.Topology
	if last != "" {
		epoch.Epoch, epoch.Version, epoch.Slots = 7, "v1", strings.Fields(last)
		for _, id := range epoch.Slots {
			epoch.Workers = append(epoch.Workers, provider.WorkerInfo{ID: id})
		}
	}
	t.Spec.Value, t.Epoch.Value = spec, epoch
	for i, text := range strings.Fields(members) {
		m := registry.Member{Slot: strings.TrimRight(text, "'?!*"), Version: "v1", Submission: 1, Waiting: strings.ContainsAny(text, "?!")}
		m.ID = strings.TrimRight(text, "?!*")
		if strings.Contains(" "+last+" ", " "+m.ID+" ") && !strings.Contains(text, "!") {
			m.After = 7
		}
		if strings.Contains(text, "*") {
			m.Version, m.Submission = "v2", 2
		}
		t.Members = append(t.Members, registry.Record[registry.Member]{Value: m, Created: int64(i + 1)})
	}
	return t
}

// follow lets time pass, as far as the decisions ask, and describes the first step taken.
func follow(t registry.Topology, seen Seen) string {
	for now := zero; ; {
		seen = seen.With(t, now)
		switch d := Decide(t, seen, limits, now); {
		case d.Epoch == nil && d.Again == 0:
			return "nothing"
		case d.Epoch == nil:
			now = now.Add(d.Again)
		case d.Begins:
			var ids []string
			for _, w := range d.Epoch.Workers {
				ids = append(ids, w.ID)
			}
			return fmt.Sprint(now.Sub(zero), " begin ", strings.Join(ids, " "))
		case d.Epoch.Ended != "":
			return fmt.Sprint(now.Sub(zero), " end: ", d.Epoch.Ended)
		default:
			return fmt.Sprint(now.Sub(zero), " drain")
		}
	}
}

func TestDecide(t *testing.T) {
	type (
		spec  = registry.Spec
		epoch = registry.Epoch
	)
	two, three := spec{Workers: 2}, spec{Workers: 3}
	ended := func(wanted int) epoch { return epoch{Wanted: wanted, Ended: "lost"} }
	upgrade := spec{Workers: 2, Binary: "b", Submission: 2}
	for _, c := range []struct {
		name                string
		spec                spec
		epoch               epoch
		last, members, want string
	}{
		{"nobody waits", two, epoch{}, "", "a b", "nothing"},
		{"all are there", two, epoch{}, "", "b? a?", "0s begin a b"},
		{"a first start lacks one", two, epoch{}, "", "a?", "30s begin a"},
		{"no wanted number", spec{}, epoch{}, "", "a? b?", "1s begin a b"},
		{"no wanted number, one is late", spec{}, epoch{}, "", "a? b", "5s begin a"},
		{"extras stand by", two, epoch{}, "", "a? b? c?", "0s begin a b"},
		{"killed", spec{Killed: true}, ended(0), "a", "a?", "nothing"},

		{"steady", two, epoch{Wanted: 2}, "a b", "a b c?", "nothing"},
		{"steady, not yet heard of", two, epoch{Wanted: 2}, "a b", "a! b!", "nothing"},
		{"a key goes", two, epoch{Wanted: 2}, "a b", "a", "0s end: worker 1 (process 0 on ) is gone"},
		{"a slot is taken over", two, epoch{Wanted: 2}, "a b", "a b a'", "0s end: worker 0 (process 0 on ) is gone"},
		{"one moves on", two, epoch{Wanted: 2}, "a b", "a b?", "0s end: worker 1 has moved on"},

		{"the survivors go on", three, ended(3), "a b c", "b? c?", "1s begin c b"},
		{"the dead still has its lease", three, ended(3), "a b c", "a? b c?", "5s begin a c"},
		{"one has yet to hear", two, ended(2), "a b", "a? b!", "5s begin a"},
		{"a restart keeps its index", three, ended(3), "c a b", "a b? c? a'?", "0s begin c a' b"},
		{"a newcomer takes the hole", three, ended(3), "a b c", "a? c? d?", "0s begin a d c"},
		{"a standby gives the late one a moment", two, ended(2), "b c", "a? b? c", "1s begin b a"},
		{"a standby displaces nobody", two, ended(2), "b c", "a? b? c?", "0s begin b c"},
		{"all were restarted", three, ended(3), "a b c", "a'?", "5s begin a'"},
		{"the workers of a failed epoch", two, epoch{Wanted: 2, Ended: "bad", Failed: true}, "a b", "a? b?", "nothing"},
		{"their successors", two, epoch{Wanted: 2, Ended: "bad", Failed: true}, "a b", "a'? b'?", "0s begin a' b'"},

		{"the missing one comes", two, epoch{Wanted: 2}, "a", "a b?", "0s drain"},
		{"more may be coming", spec{}, epoch{}, "a", "a b?", "1s drain"},
		{"more are wanted, and there", three, epoch{Wanted: 2}, "a b", "a b c?", "0s drain"},
		{"more are wanted, and on their way", spec{Workers: 4}, epoch{Wanted: 2}, "a b", "a b c? d", "30s drain"},
		{"new settings wait for them too", spec{Workers: 3, Settings: provider.Settings{Ackers: 2}}, epoch{Wanted: 2}, "a b", "a b", "30s drain"},
		{"fewer are wanted", two, epoch{Wanted: 3}, "a b c", "a b c", "0s drain"},
		{"new settings", spec{Settings: provider.Settings{Executors: map[string]int{"count": 2}}}, epoch{}, "a", "a", "0s drain"},
		{"the same settings", spec{Settings: provider.Settings{Executors: map[string]int{}}}, epoch{}, "a", "a", "nothing"},
		{"a kill", spec{Killed: true}, epoch{}, "a", "a", "0s drain"},
		{"a deactivation", spec{Inactive: true}, epoch{}, "a", "a", "nothing"},
		{"a finished epoch stays", three, epoch{Wanted: 2, Finished: true}, "a b", "a b c?", "nothing"},
		{"one with state takes in a late replacement", two, epoch{Wanted: 2, Finished: true, Stored: true}, "a", "a b?", "0s drain"},
		{"one without does not", two, epoch{Wanted: 2, Finished: true}, "a", "a b?", "nothing"},
		{"what has finished with no state does not run again", upgrade, epoch{Wanted: 2, Submission: 2, Ended: "lost", Finished: true}, "a b", "c?* d?*", "nothing"},
		{"with state it is served again", upgrade, epoch{Wanted: 2, Submission: 2, Ended: "lost", Finished: true, Stored: true}, "a b", "c?* d?*", "0s begin c d"},
		{"all have drained", two, epoch{Draining: true}, "a b", "a? b?", "0s end: " + Drained},
		{"one does not drain", two, epoch{Draining: true}, "a b", "a? b", "45s end: it had not drained after 45s"},
		{"a rebalance lacks one", three, ended(2), "a b", "a? b?", "1s begin a b"},
		{"all were restarted with a higher number", three, ended(2), "a b", "a'? b'?", "30s begin a' b'"},
		{"a rebalance to fewer", two, ended(3), "s-10 s-2 s-9", "s-10? s-9? s-2?", "0s begin s-9 s-2"},

		{"a tie of versions", spec{}, epoch{}, "a b", "c?* d?* a b", "nothing"},
		{"another version has more", spec{}, epoch{}, "a", "a c?* d?*", "0s drain"},
		{"and then runs alone", spec{}, ended(0), "a", "a? c?* d?*", "1s begin c d"},
		{"an upgrade drains", upgrade, epoch{Wanted: 2, Submission: 1}, "a b", "a b", "0s drain"},
		{"only the submission counts", upgrade, epoch{Wanted: 2, Submission: 1, Ended: Drained}, "a b", "a? b? c?*", "30s begin c"},
	} {
		longAgo := Seen{epoch: 7, Began: zero.Add(-time.Hour)}
		if got := follow(build(c.spec, c.epoch, c.last, c.members), longAgo); got != c.want {
			t.Errorf("%s: %s, not %s", c.name, got, c.want)
		}
	}
}

func TestEpochsThatEndAtOnceBackOff(t *testing.T) {
	var got []string
	for setbacks := range 8 {
		topology := build(registry.Spec{Workers: 1}, registry.Epoch{Wanted: 1, Ended: "lost", Setbacks: setbacks * setbacks}, "a", "a?")
		got = append(got, strings.Fields(follow(topology, Seen{}))[0])
		if long := follow(topology, Seen{epoch: 7, Began: zero.Add(-time.Minute)}); long != "0s begin a" {
			t.Error("after an epoch that lasted:", long)
		}
	}
	if want := "0s 100ms 800ms 3s 3s 3s 3s 3s"; strings.Join(got, " ") != want {
		t.Error(got)
	}
}

func TestAnEpochHasAtMost256WorkersAndCarriesTheLastFailure(t *testing.T) {
	members := "a?"
	for i := range 300 {
		members += fmt.Sprintf(" s%d?", i)
	}
	topology := build(registry.Spec{}, registry.Epoch{Ended: Drained, LastFailure: "the disk"}, "a", members)
	e := Decide(topology, Seen{}.With(topology, zero), limits, zero).Epoch
	if len(e.Workers) != 256 || e.Epoch != 8 || e.LastFailure != "the disk" {
		t.Errorf("epoch %d has %d workers and the failure %q", e.Epoch, len(e.Workers), e.LastFailure)
	}
}

func TestTheOldestLiveMemberIsElected(t *testing.T) {
	for members, want := range map[string]string{"": "", "b a": "b", "a b a'": "b"} {
		if got := Elected(build(registry.Spec{}, registry.Epoch{}, "", members)); got != want {
			t.Errorf("%q elects %q", members, got)
		}
	}
}
