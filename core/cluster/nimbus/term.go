package nimbus

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/core/cluster/internal/control"
	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/internal/backoff"
)

// maxChecks is how many submissions are received and checked at once.
const maxChecks = 4

// A term is one stretch of a Nimbus's leadership.
type term struct {
	ctx    context.Context
	daemon *daemon
	config cluster.Config
	// key is the Nimbus's in the election, and etcd is fenced by it.
	key    string
	etcd   *registry.Registry
	period time.Duration
	checks chan struct{}

	// planning is held from reading the plans to writing one, so that no slot is given twice.
	planning sync.Mutex
	clock    control.Clock
	// seen is when a slot's supervisor and its worker were last there, or the slot was first noticed.
	seen map[placeKey]sighting

	// storing is shared from looking for a binary to writing its Spec, and held alone to delete binaries.
	storing sync.RWMutex
	// swept is when binaries were last deleted, and needed those that were kept.
	swept  time.Time
	needed []string
}

type placeKey struct {
	topology string
	slot     control.Slot
}

type sighting struct{ supervisor, worker time.Duration }

func newTerm(ctx context.Context, d *daemon, key string, etcd *registry.Registry) *term {
	config := d.registry.Config
	period := min(config.Nimbus.MonitorPeriod, config.Nimbus.SupervisorTimeout/8)
	return &term{
		ctx: ctx, daemon: d, key: key, config: config, etcd: etcd,
		period: period, clock: control.Clock{Period: period}, checks: make(chan struct{}, maxChecks),
	}
}

// repeat calls step after each change and each period, until the term ends.
func (t *term) repeat(what string, step func() error) error {
	changed, stop := control.Changes(t.ctx, t.daemon.registry)
	defer stop()
	for {
		pause := 20 * time.Millisecond // lets a burst of changes be one
		if err := step(); errors.Is(err, control.ErrFenced) {
			return err
		} else if err != nil && t.ctx.Err() == nil {
			t.daemon.log.Warn("could not "+what, "cause", err)
			pause = time.Second
		}
		if !backoff.Sleep(t.ctx, pause) {
			return context.Cause(t.ctx)
		}
		select {
		case <-changed:
		case <-time.After(t.period):
		case <-t.ctx.Done():
		}
	}
}

// look reads the cluster, and notes who is there. The caller holds planning.
func (t *term) look() (control.View, error) {
	view, err := control.Read(t.ctx, t.etcd)
	if err != nil {
		return view, err
	} else if len(view.Nimbuses) == 0 || view.Nimbuses[0].Key != t.key {
		return view, control.ErrFenced
	}
	now := t.clock.Tick()
	seen := map[placeKey]sighting{}
	for _, topology := range view.Topologies {
		for _, slot := range topology.Plan.Value.Slots {
			key := placeKey{topology.Name, slot}
			last, known := t.seen[key]
			if !known || view.Supervisors[slot.Supervisor()].Exists() {
				last.supervisor = now
			}
			if _, alive := topology.Member(slot); !known || alive {
				last.worker = now
			}
			seen[key] = last
		}
	}
	t.seen = seen
	return view, nil
}

// reschedule schedules the cluster. The changed topology, if any, takes the place of the view's, and chooses last.
func (t *term) reschedule(view control.View, changed ...control.Topology) map[string][]control.Slot {
	machines := lo.MapValues(view.Supervisors, func(s registry.Record[control.Supervisor], _ string) machine {
		return machine{s.Value.Slots, s.Value.Platform}
	})
	others := slices.DeleteFunc(slices.Clone(view.Topologies), func(other control.Topology) bool {
		return len(changed) > 0 && other.Name == changed[0].Name
	})
	slices.SortStableFunc(others, func(a, b control.Topology) int { return int(a.Plan.Created - b.Plan.Created) })
	var demands []demand
	for _, topology := range append(others, changed...) {
		if topology.Managed() {
			demands = append(demands, t.demandOf(topology))
		}
	}
	return schedule(machines, demands)
}

func (t *term) demandOf(topology control.Topology) demand {
	spec := topology.Spec.Value
	plan := topology.Plan.Value
	now := t.clock.Now()
	d := demand{name: topology.Name, workers: spec.Workers, platform: plan.Platform}
	if spec.Killed {
		d.workers = len(plan.Slots) // they are freed together, once all have ended
	}
	// A finished topology's workers may have gone for good, and new ones would run it again.
	movable := t.config.Nimbus.Reassigns() && !spec.Killed && !topology.Finished()
	for _, slot := range plan.Slots {
		last := t.seen[placeKey{topology.Name, slot}]
		member, alive := topology.Member(slot)
		isMember := func(w provider.WorkerInfo) bool { return w.ID == member.Value.ID }
		d.held = append(d.held, heldSlot{
			slot:    slot,
			engaged: alive && topology.Ran() && slices.ContainsFunc(topology.Epoch.Value.Workers, isMember),
			// A worker that has lost its lease gets the time to take another.
			lost: movable && now-last.supervisor > t.config.Nimbus.SupervisorTimeout && now-last.worker > t.config.Etcd.SessionTimeout,
		})
	}
	return d
}

// assign brings every plan up to date.
func (t *term) assign() error {
	t.planning.Lock()
	defer t.planning.Unlock()
	view, err := t.look()
	if err != nil {
		return err
	}
	slots := t.reschedule(view)
	for _, topology := range view.Topologies {
		plan := topology.Plan.Value
		plan.Slots = slots[topology.Name]
		ended := topology.Spec.Value.Killed && len(topology.Members) == 0 && len(topology.Processes) == 0
		if ended {
			plan.Slots = nil
		}
		write := registry.OpPut(topology.Plan.Key, plan)
		switch {
		case !topology.Plan.Exists():
			continue
		case ended && !plan.Drop:
			write = clientv3.OpDelete(topology.Plan.Key)
		case slices.Equal(plan.Slots, topology.Plan.Value.Slots):
			continue
		}
		// After a conflict the other plans may count on slots that this one has not freed.
		if done, err := t.write(topology, write); err != nil || !done {
			return err
		}
		t.daemon.log.Info("assigned", "topology", topology.Name, "slots", plan.Slots)
	}
	return nil
}

// write makes changes unless the topology's Spec or Plan has changed since they were read.
func (t *term) write(topology control.Topology, changes ...clientv3.Op) (done bool, _ error) {
	answer, err := t.etcd.Txn(t.ctx, []clientv3.Cmp{topology.Spec.Unchanged(), topology.Plan.Unchanged()}, changes)
	return err == nil && answer.Succeeded, err
}
