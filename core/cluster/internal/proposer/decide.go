// Package proposer decides when a topology's epochs begin, drain and end, and who is in them.
// It does no I/O and reads no clock.
package proposer

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/internal/backoff"
)

const (
	// An epoch that is lost before it has lasted so long is a setback, and delays the next.
	shortLife  = 5 * time.Second
	firstDelay = 100 * time.Millisecond
	lastDelay  = 3 * time.Second
)

// Drained is the end of an epoch whose workers all moved on in good order.
const Drained = "it has drained"

// Limits are how long the proposer waits.
type Limits struct {
	// Still is how long membership must not change for it to count as settled.
	Still time.Duration
	// Wait is for live members that are not ready, and StartWait for those a new submission or size lacks.
	Wait, StartWait time.Duration
	Drain           time.Duration
}

// A Decision is what the Epoch record should become.
type Decision struct {
	// Epoch is nil if the record is to stay. If Begins is set it is a new epoch, which lacks its Claim.
	Epoch  *registry.Epoch
	Begins bool
	// Again, unless it is zero, is how soon time alone may change the decision.
	Again time.Duration
}

// Elected returns the ID of the member whose decisions count.
func Elected(t registry.Topology) string {
	if live := t.Live(); len(live) > 0 {
		return live[0].Value.ID
	}
	return ""
}

// Decide returns the next step for a topology.
func Decide(t registry.Topology, seen Seen, limits Limits, now time.Time) Decision {
	d := decider{situation: assess(t), seen: seen, limits: limits, now: now}
	if d.running() {
		d.Epoch = d.review()
	} else {
		d.Epoch = d.begin()
		d.Begins = d.Epoch != nil
	}
	if d.Epoch != nil {
		d.Again = 0
	}
	return d.Decision
}

type decider struct {
	situation
	Decision
	seen   Seen
	limits Limits
	now    time.Time
}

// passed reports whether wait has passed since a time, and otherwise asks to decide again when it has.
func (d *decider) passed(since time.Time, wait time.Duration) bool {
	left := since.Add(wait).Sub(d.now)
	if left > 0 {
		d.Again = min(left, cmp.Or(d.Again, left))
	}
	return left <= 0
}

// review ends or drains the running epoch, if it should be.
func (d *decider) review() *registry.Epoch {
	e := d.last
	end := func(orderly bool, format string, args ...any) *registry.Epoch {
		e.Ended = fmt.Sprintf(format, args...)
		if !orderly {
			e.LastFailure = e.Ended
		}
		return &e
	}
	movedOn := 0
	for i, worker := range e.Workers {
		at := slices.IndexFunc(d.live, func(m registry.Member) bool { return m.ID == worker.ID })
		switch {
		case at < 0:
			return end(e.Finished, "worker %d (process %d on %s) is gone", i, worker.PID, worker.Host)
		case !d.live[at].Waiting || d.live[at].After != e.Epoch:
		case e.Draining:
			movedOn++
		default:
			return end(e.Finished, "worker %d has moved on", i)
		}
	}
	switch {
	case movedOn == len(e.Workers):
		return end(true, Drained)
	case e.Finished && !d.spec.Killed && d.submission == e.Submission && (!e.Stored || !e.Draining && !d.canGrow()):
		// Its workers only serve reads. Those with state come to another epoch, to take in one that was missing.
	case e.Draining:
		if d.passed(d.seen.Draining, d.limits.Drain) {
			return end(false, "it had not drained after %v", d.limits.Drain)
		}
	case d.mustDrain():
		e.Draining = true
		return &e
	}
	return nil
}

func (d *decider) mustDrain() bool {
	switch e := d.last; {
	case d.spec.Killed || d.submission != e.Submission || d.version != e.Version:
		return true
	case d.wanted != e.Wanted:
		// The epoch works on while further workers start.
		return len(e.Workers)+len(d.candidates) >= d.wanted || d.passed(d.seen.Resized, d.limits.StartWait)
	default:
		return !sameSettings(d.settings, e.Settings) || d.canGrow()
	}
}

// canGrow waits for newcomers to stop coming, so that one drain takes them all in.
func (d *decider) canGrow() bool {
	size := len(d.last.Workers) + len(d.candidates)
	if len(d.candidates) == 0 || len(d.last.Workers) >= d.most() {
		return false
	}
	return size >= d.most() || d.passed(d.seen.Changed, d.limits.Still) || d.passed(d.seen.Waiting, d.limits.Wait)
}

// begin returns the next epoch, if its time has come.
func (d *decider) begin() *registry.Epoch {
	// A submission that has finished with no state runs once. Other schedulers decide that for themselves.
	spent := d.submission != 0 && d.submission == d.last.Submission && d.last.Finished && !d.last.Stored && !d.last.Failed
	if d.spec.Killed || spent || len(d.candidates) == 0 {
		return nil
	}
	setbacks := 0
	if d.last.Epoch > 0 && d.last.Ended != Drained && d.seen.Ended.Sub(d.seen.Began) < shortLife {
		setbacks = d.last.Setbacks + 1
	}
	if setbacks > 1 && !d.passed(d.seen.Ended, backoff.Doubling(setbacks-2, firstDelay, lastDelay)) || !d.ready() {
		return nil
	}
	e := &registry.Epoch{Version: d.version, Submission: d.submission, Wanted: d.wanted, Began: d.now.Round(0), Setbacks: setbacks}
	e.Epoch = d.last.Epoch + 1
	e.Settings = d.settings
	for _, m := range d.live {
		e.Epoch = max(e.Epoch, m.After+1)
	}
	for _, m := range place(d.candidates, d.most(), d.last.Slots) {
		e.Workers = append(e.Workers, m.WorkerInfo)
		e.Slots = append(e.Slots, m.Slot)
	}
	if e.Version == d.last.Version && e.Submission == d.last.Submission {
		e.LastFailure = d.last.LastFailure
	}
	return e
}

func (d *decider) ready() bool {
	waited := func(wait time.Duration) bool { return d.passed(d.seen.Waiting, wait) }
	hadPlace := func(m registry.Member) bool { return slices.Contains(d.last.Slots, m.Slot) }
	survived := func(m registry.Member) bool { return m.After == d.last.Epoch }
	restarted := !slices.ContainsFunc(d.candidates, survived)
	switch count := len(d.candidates); {
	case count >= d.most():
		// A standby would have to restore what a worker that is a moment late already has.
		standsIn := slices.ContainsFunc(place(d.candidates, d.most(), d.last.Slots), func(m registry.Member) bool { return !hadPlace(m) })
		return !standsIn || !slices.ContainsFunc(d.busy, hadPlace) || waited(d.limits.Still)
	case d.wanted > 0 && (d.last.Epoch == 0 || d.submission != d.last.Submission || d.wanted != d.last.Wanted && restarted):
		return waited(d.limits.StartWait)
	case count < len(d.last.Workers) && restarted:
		// All were restarted, so the rest are probably on their way.
		return waited(d.limits.Wait)
	}
	return len(d.busy) == 0 && d.passed(d.seen.Changed, d.limits.Still) || waited(d.limits.Wait)
}
