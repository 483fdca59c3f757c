package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/cluster/internal/control"
	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/core/cluster/internal/shim"
)

const (
	// steadyAfter is how long a run must last for the back-off to begin afresh.
	steadyAfter = 30 * time.Second
	// exitGrace is how long a worker that has drained may take to exit unasked.
	exitGrace = time.Second
	// hungSessions is how many session timeouts a worker may go without the registration that it had.
	hungSessions = 6
)

// reconcile takes each worker a step towards what the view wants.
func (d *daemon) reconcile(ctx context.Context, view control.View, now time.Duration) {
	topologies := map[string]control.Topology{}
	given := map[workerID]bool{}
	for _, t := range view.Topologies {
		topologies[t.Name] = t
		for _, slot := range t.Plan.Value.Slots {
			if p := (workerID{t.Name, slot}); slot.Supervisor() == d.id && p.valid() && t.Managed() && !t.Spec.Value.Killed {
				given[p] = true
				if d.workers[p] == nil {
					d.workers[p] = d.folder.worker(p)
				}
			}
		}
	}
	needed := map[string]bool{}
	for p, w := range d.workers {
		t := topologies[p.topology]
		w.wanted = given[p]
		if w.wanted {
			needed[t.Spec.Value.Binary] = true
		}
		current := w.wanted && w.Submission == t.Spec.Value.Submission
		if w.open && !w.run.Alive {
			if current && w.run.Clean && w.mayHaveFinished(t, now) {
				continue
			}
			d.ended(ctx, w, t, current, now)
		}
		switch {
		case w.run.Alive && current:
			d.watch(w, t, now)
		case w.run.Alive:
			d.retire(w, t, now)
			if w.wanted {
				_, _ = d.binaries.get(t.Spec.Value.Binary) // fetched while the old worker drains
			}
		case w.wanted:
			d.start(w, t, now)
		default:
			d.clear(w, t)
		}
		if w.run.Alive {
			needed[w.Binary] = true
		}
	}
	d.binaries.keepOnly(needed)
}

// member returns the registration of the worker's own process.
func (w *worker) member(t control.Topology) (registry.Record[registry.Member], bool) {
	return lo.Find(t.Members, func(m registry.Record[registry.Member]) bool {
		return m.Value.Slot == string(w.slot) && m.Value.PID == w.run.PID
	})
}

// staysDown reports whether a worker that has ended has nothing more to do.
func (w *worker) staysDown(t control.Topology) bool { return t.Spent() || w.run.Clean && t.Finished() }

// mayHaveFinished holds for a short while after a clean exit, if the leader of the worker's
// epoch is still at work in it: that the input has ended is for the leader to say.
func (w *worker) mayHaveFinished(t control.Topology, now time.Duration) bool {
	epoch := t.Epoch.Value
	if _, registered := w.member(t); registered || epoch.Finished || !slices.Contains(epoch.Slots, string(w.slot)) {
		return false
	}
	w.exited = cmp.Or(w.exited, now)
	return now-w.exited < steadyAfter && slices.ContainsFunc(t.Members, func(m registry.Record[registry.Member]) bool {
		return m.Value.ID == epoch.Workers[0].ID && !m.Value.Waiting
	})
}

// ended deals with the end of a run, once.
func (d *daemon) ended(ctx context.Context, w *worker, t control.Topology, current bool, now time.Duration) {
	w.open = false
	// The other workers need not wait for the lease of one that is known to be dead.
	if member, ok := w.member(t); ok {
		brief, cancel := context.WithTimeout(ctx, time.Second)
		_, _ = d.registry.Etcd.Revoke(brief, member.Lease) // it also runs out
		cancel()
	}
	exit := cmp.Or(w.verdict, w.run.Exit, "no exit status")
	if !current || w.staysDown(t) {
		w.trouble = ""
		d.log.Info("a worker has ended", w.attributes("exit", exit)...)
		return
	}
	if w.began != 0 && now-w.began >= steadyAfter {
		w.failures = 0
	}
	// What a worker last wrote has no bearing on a signal from outside.
	if words := shim.LastWords(w.folder); words != "" && w.run.Exit != "signal: killed" {
		exit += ": " + words
	}
	d.log.Warn("a worker has failed", w.attributes("exit", exit, "restart_in", backOff(w.failures))...)
	w.setBack(now, exit)
}

// watch kills a worker that does not register.
func (d *daemon) watch(w *worker, t control.Topology, now time.Duration) {
	w.began = cmp.Or(w.began, now)
	w.unwanted = 0
	startLimit := d.config.Supervisor.WorkerStartTimeout
	hungLimit := min(startLimit, hungSessions*d.config.Etcd.SessionTimeout)
	member, registered := w.member(t)
	switch {
	case registered:
		w.registered = now
		if member.Value.Condition.State != "" && !member.Value.Waiting && now-w.began >= min(backOff(w.failures), steadyAfter) {
			w.trouble = ""
		}
		return
	case t.Finished() && (w.registered != 0 || w.adopted):
		return // it has left, and may have more to do
	case w.registered == 0 && now-w.began > startLimit:
		w.verdict = fmt.Sprintf("killed, as it did not register within %v (supervisor.worker_start_timeout)", startLimit)
	case w.registered != 0 && now-w.registered > hungLimit:
		w.verdict = fmt.Sprintf("killed, as it has been without its registration for %v", hungLimit)
	default:
		return
	}
	w.run.Kill()
}

// retire stops a worker that is no longer wanted, once it has had the chance to drain.
func (d *daemon) retire(w *worker, t control.Topology, now time.Duration) {
	w.unwanted = cmp.Or(w.unwanted, now)
	if member, ok := w.member(t); ok && !member.Value.Waiting {
		w.disengaged = 0
	} else {
		w.disengaged = cmp.Or(w.disengaged, now)
	}
	limit := d.config.Supervisor.StopTimeout
	drained := w.disengaged != 0 && now-w.disengaged >= exitGrace
	switch {
	case w.terminated == 0 && w.run.PID != 0 && (drained || now-w.unwanted >= min(d.config.Worker.DrainTimeout, limit)):
		w.terminated = now
		w.run.Terminate()
	case w.terminated != 0 && now-w.unwanted >= limit && now-w.terminated >= limit/4:
		w.verdict = fmt.Sprintf("killed, as it did not stop within %v (supervisor.stop_timeout)", limit)
		w.run.Kill()
	}
}

// start starts a wanted worker that does not run, when its time has come.
func (d *daemon) start(w *worker, t control.Topology, now time.Duration) {
	spec := t.Spec.Value
	if w.Submission != spec.Submission {
		w.record = record{Submission: spec.Submission, Binary: spec.Binary}
		w.run = shim.Run{}
		w.failures = 0
		w.retry = 0
		w.trouble = ""
	}
	if w.staysDown(t) || now < w.retry {
		return
	}
	program, err := d.binaries.get(spec.Binary)
	if err == nil && program != "" {
		err = d.launch(w, program, spec)
	}
	if err != nil {
		w.setBack(now, err.Error())
		d.log.Warn("could not start a worker", w.attributes("cause", err)...)
	}
}

func (d *daemon) launch(w *worker, program string, spec registry.Spec) error {
	next := w.record
	if next.Launched {
		next.Restarts++
	}
	next.Launched = true
	next.Ports = 0
	for slices.ContainsFunc(lo.Values(d.workers), func(other *worker) bool { return other.run.Alive && other.Ports == next.Ports }) {
		next.Ports++
	}
	config := d.config
	config.Worker.Listen = shiftPort(config.Worker.Listen, 1+2*next.Ports)
	config.Worker.Advertise = shiftPort(config.Worker.Advertise, 1+2*next.Ports)
	work := filepath.Join(w.folder, "work")
	if err := os.MkdirAll(work, 0o700); err != nil {
		return err
	}
	env, err := control.Launch{
		Config: config, ConfigFile: filepath.Join(w.folder, "config.yaml"), Name: w.topology, Dir: w.state, Slot: w.slot, Submission: spec.Submission,
	}.Prepare()
	if err != nil {
		return err
	}
	if err := w.save(next); err != nil {
		return err
	}
	child, err := shim.Start(w.folder, shim.Command{Path: program, Args: spec.Args, Env: env, Dir: work, LogSize: int64(config.Supervisor.LogSize)})
	if err != nil {
		return err
	}
	*w = worker{
		workerID: w.workerID, record: next, folder: w.folder, state: w.state, failures: w.failures, trouble: w.trouble,
		run: shim.Run{Alive: true}, child: child, wanted: true, open: true,
	}
	d.log.Info("started a worker", "topology", w.topology, "slot", w.slot, "submission", w.Submission, "restarts", w.Restarts)
	return nil
}

// clear removes what is no longer needed of a slot that is not wanted. What it cannot, it tries again.
func (d *daemon) clear(w *worker, t control.Topology) {
	// If the slot is given again, that is no restart.
	w.record = record{}
	w.run = shim.Run{}
	if os.RemoveAll(w.state) == nil && !t.Spec.Exists() && os.RemoveAll(w.folder) == nil {
		delete(d.workers, w.workerID)
	}
}
