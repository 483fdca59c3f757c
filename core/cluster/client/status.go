package client

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/cluster/internal/control"
	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/core/provider"
)

// waiting is the state of a worker that is in no epoch.
const waiting = "waiting"

func describe(view control.View, t control.Topology, now time.Time) Topology {
	spec := t.Spec.Value
	epoch := t.Epoch.Value
	d := Topology{
		Name: t.Name, Workers: []Worker{}, Wanted: wanted(t), Epoch: epoch.Epoch, Managed: t.Managed(),
		Submission: spec.Submission, Submitted: spec.Submitted, Binary: spec.Binary, Args: spec.Args, Settings: spec.Settings,
	}
	d.Status, d.Detail = statusOf(view, t)
	restarts := map[string]int{}
	for _, p := range t.Processes {
		if p.Submission == spec.Submission {
			restarts[string(p.Slot)] = p.Restarts
			d.Restarts += p.Restarts
		}
	}
	for _, m := range members(t) {
		w := Worker{
			PID: m.PID, Host: m.Host, Dir: m.Dir, ID: m.ID, Slot: m.Slot, Cores: m.Cores, Restarts: restarts[m.Slot],
			State: waiting, Started: m.Started, Uptime: max(int64(now.Sub(m.Started).Seconds()), 0),
		}
		if m.Submission != 0 {
			w.Supervisor = control.Slot(m.Slot).Supervisor()
		}
		if inEpoch(t, m) {
			w.Leader = rank(t, m) == 0
			w.State = cmp.Or(m.Condition.State, waiting)
			w.Detail = m.Condition.Detail
		}
		d.Workers = append(d.Workers, w)
		d.Uptime = max(d.Uptime, w.Uptime)
	}
	return d
}

// members returns the live workers in the newest epoch's order, and then the others.
func members(t control.Topology) []registry.Member {
	live := lo.Map(t.Live(), func(m registry.Record[registry.Member], _ int) registry.Member { return m.Value })
	slices.SortStableFunc(live, func(a, b registry.Member) int { return cmp.Compare(rank(t, a), rank(t, b)) })
	return live
}

// rank returns a worker's index in the newest epoch, or one past the last.
func rank(t control.Topology, m registry.Member) int {
	workers := t.Epoch.Value.Workers
	if i := slices.IndexFunc(workers, func(w provider.WorkerInfo) bool { return w.ID == m.ID }); i >= 0 {
		return i
	}
	return len(workers)
}

func inEpoch(t control.Topology, m registry.Member) bool {
	return rank(t, m) < len(t.Epoch.Value.Workers) && m.After == t.Epoch.Value.Epoch && !m.Waiting
}

func wanted(t control.Topology) int {
	n := t.Spec.Value.Workers
	if live := members(t); n == 0 && len(live) > 0 {
		n = live[0].Wanted
	}
	return n
}

// trouble returns why a worker of the wanted submission keeps ending or does not start.
func trouble(t control.Topology) string {
	for _, p := range t.Processes {
		if p.Trouble != "" && p.Submission == t.Spec.Value.Submission {
			return fmt.Sprintf("worker %s: %s", p.Slot, p.Trouble)
		}
	}
	return ""
}

// shortage says what keeps a topology from having all its workers, if it is the cluster.
func shortage(view control.View, t control.Topology) string {
	slots := t.Plan.Value.Slots
	if t.Managed() && len(slots) < t.Spec.Value.Workers {
		return fmt.Sprintf("the cluster has slots for %d of its %d workers", len(slots), t.Spec.Value.Workers)
	}
	for _, slot := range slots {
		if _, alive := t.Member(slot); !alive && !view.Supervisors[slot.Supervisor()].Exists() {
			return fmt.Sprintf("supervisor %s is down, and so is its worker", slot.Supervisor())
		}
	}
	return ""
}

// settled reports whether the newest epoch began under the topology's present Spec.
func settled(t control.Topology) bool {
	spec := t.Spec.Value
	epoch := t.Epoch.Value
	given := lo.PickByKeys(epoch.Settings.Executors, lo.Keys(spec.Settings.Executors))
	return t.Ran() && (spec.Workers == 0 || epoch.Wanted == spec.Workers) && (len(spec.Settings.Executors) == 0 || reflect.DeepEqual(given, spec.Settings.Executors))
}

// whole reports whether all the newest epoch's workers are at work in it.
func whole(t control.Topology) bool {
	epoch := t.Epoch.Value
	present := lo.CountBy(members(t), func(m registry.Member) bool { return inEpoch(t, m) })
	return t.Ran() && epoch.Ended == "" && !epoch.Draining && present == len(epoch.Workers)
}

func statusOf(view control.View, t control.Topology) (Status, string) {
	spec := t.Spec.Value
	epoch := t.Epoch.Value
	live := members(t)
	switch {
	case spec.Killed && (len(live) > 0 || len(t.Plan.Value.Slots) > 0):
		return Killed, "its workers are stopping"
	case spec.Killed && t.Plan.Value.Drop:
		return Killed, "its state is being dropped"
	case spec.Killed:
		return Killed, "its state is kept"
	case t.Ran() && epoch.Failed:
		return Failed, epoch.Ended
	case t.Finished():
		return Finished, ""
	case whole(t) && settled(t):
		return statusInEpoch(view, t)
	case trouble(t) != "":
		return Retrying, trouble(t)
	case len(live) == 0 && !t.Managed():
		return Stalled, "no worker is running"
	case len(live) == 0 && shortage(view, t) != "":
		return Stalled, shortage(view, t)
	case !t.Ran():
		current := lo.CountBy(live, func(m registry.Member) bool { return m.Submission == spec.Submission })
		if current < len(live) && t.Managed() {
			return Starting, "the last submission's workers are draining"
		}
		return Starting, cmp.Or(shortage(view, t), fmt.Sprintf("%d of %d workers have registered", len(live), max(wanted(t), len(live))))
	case whole(t) && len(epoch.Workers) < wanted(t):
		return Rebalancing, fmt.Sprintf("it goes on with %d of %d workers until the others have started", len(epoch.Workers), wanted(t))
	case epoch.Draining || whole(t):
		return Rebalancing, "the workers drain and regroup"
	case epoch.Setbacks > 0:
		return Retrying, cmp.Or(epoch.Ended, epoch.LastFailure)
	}
	return Rebalancing, cmp.Or(shortage(view, t), epoch.Ended, "the workers regroup")
}

// statusInEpoch returns the gravest of the conditions that the workers report.
func statusInEpoch(view control.View, t control.Topology) (Status, string) {
	workers := members(t)[:len(t.Epoch.Value.Workers)]
	for _, status := range []Status{Restoring, Stalled, Retrying, ""} {
		if m, ok := lo.Find(workers, func(m registry.Member) bool { return m.Condition.State == string(status) }); ok && status != "" {
			return status, m.Condition.Detail
		} else if ok && trouble(t) != "" {
			return Retrying, trouble(t)
		} else if ok {
			return Starting, "the workers are opening their tasks"
		}
	}
	var detail string
	if len(workers) < wanted(t) {
		detail = fmt.Sprintf("on %d of %d workers", len(workers), wanted(t))
		if cause := cmp.Or(trouble(t), shortage(view, t)); cause != "" {
			detail += "; " + cause
		}
	}
	if t.Spec.Value.Inactive {
		return Inactive, detail
	}
	return Active, detail
}
