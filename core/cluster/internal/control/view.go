package control

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/internal/backoff"
	"github.com/galestream/gale/internal/suggest"
)

// PlanKey holds a topology's [Plan].
func PlanKey(r *registry.Registry, name string) string { return r.Key("daemons", "plans", name) }

// SupervisorKey holds a [Supervisor].
func SupervisorKey(r *registry.Registry, id string) string {
	return r.Key("daemons", "supervisors", id)
}

// NimbusKey holds a [Nimbus]. The oldest such key is the leader's.
func NimbusKey(r *registry.Registry, id string) string { return r.Key("daemons", "nimbuses", id) }

// SubmissionKey holds the number of the cluster's newest submission. No number is used
// twice, so a worker that outlives a drop is never taken for one of a later topology.
func SubmissionKey(r *registry.Registry) string { return r.Key("submission") }

// A View is the cluster as of one revision.
type View struct {
	// Topologies is in order of name.
	Topologies  []Topology
	Supervisors map[string]registry.Record[Supervisor]
	// Nimbuses has the leader first.
	Nimbuses []registry.Record[Nimbus]
}

// A Topology is the workers' records of one, and the daemons'.
type Topology struct {
	registry.Topology
	Plan registry.Record[Plan]
	// Processes has those that live supervisors report.
	Processes []Process
}

// Managed reports whether Nimbus runs the topology.
func (t Topology) Managed() bool { return t.Spec.Value.Binary != "" }

// Exists reports whether the topology has any record.
func (t Topology) Exists() bool { return t.Spec.Exists() || t.Epoch.Exists() || len(t.Members) > 0 }

// Ran reports whether the newest epoch is one of the submission that is wanted.
func (t Topology) Ran() bool {
	return t.Epoch.Exists() && (!t.Managed() || t.Epoch.Value.Submission == t.Spec.Value.Submission)
}

// Finished reports whether the submission that is wanted has come to the end of its input.
func (t Topology) Finished() bool { return t.Ran() && t.Epoch.Value.Finished && !t.Epoch.Value.Failed }

// Spent reports whether the topology has finished with no state, so that a worker could only run it all again.
func (t Topology) Spent() bool { return t.Finished() && !t.Epoch.Value.Stored }

// Member returns the newest worker that is registered in a slot.
func (t Topology) Member(slot Slot) (registry.Record[registry.Member], bool) {
	for _, m := range slices.Backward(t.Members) {
		if m.Value.Slot == string(slot) {
			return m, true
		}
	}
	return registry.Record[registry.Member]{}, false
}

// Read returns the cluster as it is now.
func Read(ctx context.Context, r *registry.Registry) (View, error) {
	for {
		topologies, err := r.Topologies(ctx)
		if err != nil {
			return View{}, err
		}
		var revision int64
		if len(topologies) > 0 {
			revision = topologies[0].Revision
		}
		daemons, err := r.Range(ctx, r.Key("daemons", ""), clientv3.WithPrefix(), clientv3.WithRev(revision))
		if errors.Is(err, rpctypes.ErrCompacted) {
			continue
		} else if err != nil {
			return View{}, err
		}
		return assemble(r, topologies, daemons)
	}
}

func assemble(r *registry.Registry, topologies []registry.Topology, daemons *clientv3.GetResponse) (_ View, err error) {
	v := View{Supervisors: map[string]registry.Record[Supervisor]{}}
	plans := map[string]registry.Record[Plan]{}
	processes := map[string][]Process{}
	for _, kv := range daemons.Kvs {
		switch prefix, name := path.Split(string(kv.Key)); prefix {
		case PlanKey(r, ""):
			plans[name], err = registry.Decode[Plan](kv)
		case SupervisorKey(r, ""):
			v.Supervisors[name], err = registry.Decode[Supervisor](kv)
			for _, p := range v.Supervisors[name].Value.Processes {
				processes[p.Topology] = append(processes[p.Topology], p)
			}
		case NimbusKey(r, ""):
			var nimbus registry.Record[Nimbus]
			nimbus, err = registry.Decode[Nimbus](kv)
			v.Nimbuses = append(v.Nimbuses, nimbus)
		}
		if err != nil {
			return View{}, err
		}
	}
	slices.SortFunc(v.Nimbuses, func(a, b registry.Record[Nimbus]) int { return cmp.Compare(a.Created, b.Created) })
	for _, t := range topologies {
		plan := plans[t.Name]
		plan.Key = PlanKey(r, t.Name)
		v.Topologies = append(v.Topologies, Topology{Topology: t, Plan: plan, Processes: processes[t.Name]})
	}
	return v, nil
}

// Find returns a topology, or [ErrNotFound] with the nearest name.
func (v View) Find(name string) (Topology, error) {
	if i, ok := slices.BinarySearchFunc(v.Topologies, name, func(t Topology, name string) int { return strings.Compare(t.Name, name) }); ok {
		return v.Topologies[i], nil
	}
	var names []string
	for _, t := range v.Topologies {
		names = append(names, t.Name)
	}
	name = name[:min(len(name), 80)]
	return Topology{}, NotFound("there is no topology %q%s", name, suggest.Hint(name, names))
}

// Used returns how many slots of each supervisor are given out.
func (v View) Used() map[string]int {
	used := map[string]int{}
	for _, t := range v.Topologies {
		for _, slot := range t.Plan.Value.Slots {
			used[slot.Supervisor()]++
		}
	}
	return used
}

// Changes returns a channel that receives soon after any record of a [View] has changed.
// It is a hint that saves waiting, and what ends it is ctx or stop.
func Changes(ctx context.Context, r *registry.Registry) (_ <-chan struct{}, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	changed := make(chan struct{}, 1)
	var watching sync.WaitGroup
	for _, prefix := range []string{r.Key("topologies", ""), r.Key("daemons", "")} {
		watching.Go(func() {
			for ctx.Err() == nil {
				// What fails here fails in Read too, which reports it.
				_ = registry.Watch(ctx, r, prefix, func([]registry.Record[json.RawMessage]) {
					select {
					case changed <- struct{}{}:
					default:
					}
				})
				backoff.Sleep(ctx, time.Second)
			}
		})
	}
	return changed, func() {
		cancel()
		watching.Wait()
	}
}
