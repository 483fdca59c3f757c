//go:build linux

package systemtest

import (
	"cmp"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/test/kafkatest"
)

// A fault is one kind of harm to one kind of victim.
type fault struct {
	name string
	// share is how many of a deck's cards it has.
	share int
	// lasts bounds the time until it is mended.
	lasts [2]time.Duration
	// choose returns a victim, from a random number.
	choose func(n int) victim
	// strike is told how long it lasts, and returns what mends it then, if anything has to.
	strike func(victim, time.Duration) (mend func())
}

// A victim is what a fault falls on.
type victim struct {
	name string
	pids []int
	// restart is nil for a worker, which has a site.
	restart func()
	site    *site
}

var (
	briefly  = [2]time.Duration{lease / 20, lease / 2}
	longer   = [2]time.Duration{lease * 5 / 4, lease * 5 / 2}
	anyWhile = [2]time.Duration{0, lease * 3 / 2}
)

func (c *chaos) faults() []fault {
	worker := func(n int) victim { return c.worker(c.sites[n%len(c.sites)]) }
	nimbus := func(n int) victim { return c.victim(c.nimbuses[n%len(c.nimbuses)]) }
	supervisor := func(n int) victim { return c.victim(&c.sites[n%len(c.sites)].daemon) }
	// A new supervisor has no back-off, which keeps the workers coming.
	weariest := func(int) victim {
		s := slices.MaxFunc(c.sites, func(a, b *site) int { return a.losses - b.losses })
		s.losses = 0
		return c.victim(&s.daemon)
	}
	etcd := func(int) victim {
		return victim{name: "etcd", pids: []int{c.members[0].PID}, restart: func() { c.revive(c.members...) }}
	}
	blobs := func(int) victim { return victim{name: "the blob store"} }
	all := []fault{
		{"kill a worker", 9, briefly, worker, c.kill},
		{"kill a worker and delete its disk", 4, briefly, worker, c.wipe},
		{"pause a worker within its lease", 7, briefly, worker, pause},
		{"pause a worker past its lease", 4, longer, worker, pause},
		{"kill a supervisor", 5, briefly, weariest, c.kill},
		{"pause a supervisor", 2, anyWhile, supervisor, pause},
		{"kill a Nimbus", 3, anyWhile, nimbus, c.kill},
		{"pause a Nimbus", 2, anyWhile, nimbus, pause},
		{"kill etcd", 1, briefly, etcd, c.kill},
		{"pause etcd", 1, anyWhile, etcd, pause},
		{"end a worker with SIGTERM", 1, briefly, worker, terminate},
		{"break the blob store", 1, briefly, blobs, func(victim, time.Duration) func() { return c.breakBlobs() }},
	}
	if kafkatest.Real() {
		broker := func(int) victim {
			return victim{name: "the broker", pids: []int{c.broker.PID()}, restart: c.broker.Start}
		}
		all = append(all, fault{"kill the broker", 1, briefly, broker, c.kill}, fault{"pause the broker", 2, [2]time.Duration{0, 2 * lease}, broker, pause})
	}
	if c.database != nil {
		database := func(int) victim {
			first := c.database.PID()
			return victim{name: "PostgreSQL", pids: append(children(first), first), restart: c.database.Start}
		}
		all = append(all, fault{"kill PostgreSQL", 1, briefly, database, c.kill}, fault{"pause PostgreSQL", 1, anyWhile, database, pause})
	}
	return all
}

func (c *chaos) victim(d *daemon) victim {
	name := strings.TrimSuffix(filepath.Base(d.command[len(d.command)-1]), ".yaml")
	return victim{name: name, pids: []int{d.PID}, restart: func() { d.Process = c.spawn(nil, d.command...) }}
}

// worker finds one by its program, which lies in its supervisor's folder. etcd may be away, and cannot be asked.
func (c *chaos) worker(s *site) victim {
	v := victim{name: "the worker of " + s.name, site: s}
	for _, link := range lo.Must(filepath.Glob("/proc/[0-9]*/exe")) {
		if program, _ := os.Readlink(link); strings.HasPrefix(program, c.in(s.name)+"/") { // a process that has ended has none
			v.pids = append(v.pids, lo.Must(strconv.Atoi(filepath.Base(filepath.Dir(link)))))
		}
	}
	return v
}

func (v victim) signal(signal syscall.Signal) {
	for _, pid := range v.pids {
		_ = syscall.Kill(pid, signal) // it may just have ended
	}
}

// pause ends on time, also while the schedule waits for a server to start.
func pause(v victim, lasts time.Duration) func() {
	v.signal(syscall.SIGSTOP)
	resume := sync.OnceFunc(func() { v.signal(syscall.SIGCONT) })
	time.AfterFunc(lasts, resume)
	return resume
}

func terminate(v victim, _ time.Duration) func() {
	v.signal(syscall.SIGTERM)
	v.site.losses++
	return nil
}

func (c *chaos) kill(v victim, _ time.Duration) func() {
	v.signal(syscall.SIGKILL)
	if v.site != nil {
		v.site.losses++
		return nil
	}
	return func() {
		c.until(func() error { return lo.Validate(!lo.SomeBy(v.pids, exists), "%s outlives SIGKILL", v.name) })
		v.restart()
	}
}

func exists(pid int) bool { return syscall.Kill(pid, 0) == nil }

// wipe deletes the disk first, from under a process that is stopped, since the supervisor would start the next on it at once.
func (c *chaos) wipe(v victim, _ time.Duration) func() {
	v.signal(syscall.SIGSTOP)
	c.equal("the worker's folder is the test's", strings.HasPrefix(v.site.state, c.dir), true)
	c.until(func() error { return os.RemoveAll(v.site.state) })
	return c.kill(v, 0)
}

// A schedule deals faults from shuffled decks, so that each kind has its share. The seed
// fixes their order and times, but one whose victim is already down waits for a later round.
type schedule struct {
	*chaos
	random *rand.Rand
	kinds  []fault
	deck   []fault
	// struck counts the faults by name, and counted the kills and pauses among them.
	struck  map[string]int
	counted int
	// onTheMove counts those of the latter before which the readers had come past reached, their newest event at the last fault.
	onTheMove int
	reached   int64
}

func newSchedule(c *chaos) *schedule {
	s := &schedule{chaos: c, random: rand.New(rand.NewPCG(*seed, 0)), kinds: c.faults(), struck: map[string]int{}}
	// The first deck has one of each, which is a short run.
	s.add(slices.Clone(s.kinds))
	return s
}

func (s *schedule) add(cards []fault) {
	s.random.Shuffle(len(cards), func(i, j int) { cards[i], cards[j] = cards[j], cards[i] })
	s.deck = append(s.deck, cards...)
}

func (s *schedule) draw() (card fault) {
	if len(s.deck) == 0 {
		s.add(lo.FlatMap(s.kinds, func(f fault, _ int) []fault { return slices.Repeat([]fault{f}, f.share) }))
	}
	card, s.deck = s.deck[0], s.deck[1:]
	return card
}

func (s *schedule) done() bool { return s.counted >= *faults && len(s.struck) == len(s.kinds) }

func (s *schedule) within(span [2]time.Duration) time.Duration {
	return span[0] + time.Duration(s.random.Int64N(int64(span[1]-span[0])))
}

func (s *schedule) count(f fault) {
	reached := s.reads.newest.Load()
	s.struck[f.name]++
	if strings.HasPrefix(f.name, "kill") || strings.HasPrefix(f.name, "pause") {
		s.counted++
		s.onTheMove += lo.Ternary(reached > s.reached, 1, 0)
	}
	s.reached = reached
}

// round strikes up to nine times, at once or each while the job is getting over the last, and then mends all.
func (s *schedule) round() {
	type action struct {
		at time.Duration
		do func()
	}
	var agenda []action
	var missed []fault
	var at time.Duration
	down := map[string]bool{}
	for range 1 + s.random.IntN(9) {
		f, n := s.draw(), s.random.IntN(1<<20)
		lasts := s.within(f.lasts)
		gap := s.within([2]time.Duration{0, lease / 2})
		if s.random.IntN(3) > 0 {
			at += gap
		}
		var mend func()
		agenda = append(agenda, action{at, func() {
			v := f.choose(n)
			if down[v.name] || v.site != nil && len(v.pids) == 0 {
				missed = append(missed, f)
				return
			}
			s.step("%s: %s %v", f.name, v.name, v.pids)
			if undo := f.strike(v, lasts); undo != nil {
				down[v.name], mend = true, func() { undo(); down[v.name] = false }
			}
			s.count(f)
		}}, action{at + lasts, func() {
			if mend != nil {
				mend()
			}
		}})
	}
	slices.SortStableFunc(agenda, func(a, b action) int { return cmp.Compare(a.at, b.at) })
	// The time that a server takes to start puts off all that follows.
	at = 0
	for _, a := range agenda {
		<-time.After(a.at - at)
		a.do()
		at = a.at
	}
	s.deck = append(s.deck, missed...)
	s.step("all is mended, after %d kills and pauses", s.counted)
}
