package nimbus

import (
	"fmt"
	"maps"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/galestream/gale/core/cluster/internal/control"
	"github.com/galestream/gale/core/cluster/internal/registry"
)

// order writes what a topology is to become. Workers, supervisors and the term's own steps do the rest.
func (t *term) order(order control.Order) error {
	t.planning.Lock()
	defer t.planning.Unlock()
	for {
		view, err := t.look()
		if err != nil {
			return err
		}
		topology, err := view.Find(order.Name)
		if err != nil {
			return err
		}
		if !topology.Managed() {
			return control.Refuse("%s is not run by Nimbus", order.Name)
		}
		before := topology.Spec.Value
		if order.Request != "" && order.Request == topology.Plan.Value.Request {
			return nil
		} else if err := order.Apply(&topology.Spec.Value); err != nil {
			return err
		}
		var changes []clientv3.Op
		// Workers whose input has ended only serve reads, and come to no other epoch. New ones take their state.
		after := &topology.Spec.Value
		if topology.Finished() && (after.Workers != before.Workers || !maps.Equal(after.Settings.Executors, before.Settings.Executors)) {
			if topology.Spent() {
				return control.Refuse("%s has finished and has no state, so there is nothing to move; submit it again to run it anew", order.Name)
			}
			number, err := t.renumber(after)
			if err != nil {
				return err
			}
			changes = append(changes, number)
			topology.Plan.Value.Request = order.Request
		}
		topology.Plan.Value.Drop = topology.Plan.Value.Drop || order.Drop
		if after.Workers > before.Workers {
			if topology.Plan.Value.Slots, err = t.fit(view, topology); err != nil {
				return err
			}
		}
		done, err := t.rewrite(topology, changes...)
		if err != nil || done {
			return err
		}
	}
}

// renumber makes spec the cluster's next submission, and returns the step that records that.
func (t *term) renumber(spec *registry.Spec) (clientv3.Op, error) {
	last, err := registry.Get[uint64](t.ctx, t.etcd, control.SubmissionKey(t.etcd))
	spec.Submission = max(last.Value, spec.Submission) + 1
	return registry.OpPut(last.Key, spec.Submission), err
}

// rewrite is write for the topology's Spec and Plan, as they have been changed, and more.
func (t *term) rewrite(topology control.Topology, more ...clientv3.Op) (done bool, _ error) {
	return t.write(topology, append(more, registry.OpPut(topology.Spec.Key, topology.Spec.Value), registry.OpPut(topology.Plan.Key, topology.Plan.Value))...)
}

// fit returns the slots that a changed topology gets, and a refusal if they are too few.
func (t *term) fit(view control.View, topology control.Topology) ([]control.Slot, error) {
	slots := t.reschedule(view, topology)[topology.Name]
	wanted := topology.Spec.Value.Workers
	if len(slots) >= wanted {
		return slots, nil
	}
	total := 0
	supervisors := 0
	for _, s := range view.Supervisors {
		if s.Value.Platform == topology.Plan.Value.Platform {
			total = total + s.Value.Slots
			supervisors = supervisors + 1
		}
	}
	if supervisors == 0 {
		return slots, control.Refuse("%s needs %s, but no supervisor for %s is running; start one", topology.Name, count(wanted, "slot"), topology.Plan.Value.Platform)
	}
	own := min(len(topology.Plan.Value.Slots), len(slots))
	has := ""
	if own > 0 {
		has = fmt.Sprintf("it has %d and ", own)
	}
	return slots, control.Refuse("%s needs %s, but %sthe cluster has %s (%d in all, on %s); ask for fewer workers, or add a supervisor",
		topology.Name, count(wanted, "slot"), has, count(len(slots)-own, "free slot"), total, count(supervisors, "supervisor"))
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
