package nimbus

import (
	"errors"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/galestream/gale/core/cluster/internal/control"
)

// sweepPeriod is how often binaries are listed even though the Specs name the same ones.
const sweepPeriod = time.Minute

// tidy does the steps that use the blob store, whose outage must not hold up assign.
func (t *term) tidy() error {
	view, err := control.Read(t.ctx, t.etcd)
	if err != nil {
		return err
	}
	errs := []error{t.sweep(view)}
	for _, topology := range view.Topologies {
		// The slots are freed once the workers have ended.
		if plan := topology.Plan.Value; plan.Drop && len(plan.Slots) == 0 && len(topology.Members) == 0 {
			errs = append(errs, t.drop(topology))
		}
	}
	return errors.Join(errs...)
}

// drop removes the Plan last, so that whoever leads next repeats a drop that was cut short.
func (t *term) drop(topology control.Topology) error {
	if err := t.etcd.Drop(t.ctx, topology.Name); err != nil {
		return err
	}
	done, err := t.write(topology, clientv3.OpDelete(topology.Spec.Key), clientv3.OpDelete(topology.Epoch.Key), clientv3.OpDelete(topology.Plan.Key))
	if done {
		t.daemon.log.Info("dropped", "topology", topology.Name)
	}
	return err
}

// sweep deletes the binaries that no topology runs.
func (t *term) sweep(view control.View) error {
	if slices.Equal(binariesOf(view), t.needed) && time.Since(t.swept) < sweepPeriod {
		return nil
	}
	binaries := t.etcd.Binaries()
	stored, err := binaries.List(t.ctx, "")
	if err != nil || !t.storing.TryLock() {
		return err
	}
	defer t.storing.Unlock()
	if view, err = control.Read(t.ctx, t.etcd); err != nil {
		return err
	}
	needed := binariesOf(view)
	for _, hash := range stored {
		if slices.Contains(needed, hash) {
			continue
		}
		// The blob store cannot be fenced. An empty transaction shows that no successor had begun a moment ago.
		if _, err := t.etcd.Txn(t.ctx, nil, nil); err != nil {
			return err
		}
		if err := binaries.Delete(t.ctx, hash); err != nil {
			return err
		}
	}
	t.swept = time.Now()
	t.needed = needed
	return nil
}

func binariesOf(view control.View) (hashes []string) {
	for _, topology := range view.Topologies {
		if topology.Managed() && !topology.Spec.Value.Killed {
			hashes = append(hashes, topology.Spec.Value.Binary)
		}
	}
	return hashes
}
