package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/cluster/internal/control"
	"github.com/galestream/gale/core/cluster/internal/registry"
)

// Activate lets a topology's spouts emit again. For a killed topology whose workers
// another scheduler starts, it lets them join again.
func (c *Client) Activate(ctx context.Context, name string) error {
	return c.setInactive(ctx, name, false)
}

// Deactivate returns once a topology reads no more input. A core topology's tuples in flight go
// on. A Trident job has committed its batches in flight, and goes on answering reads.
func (c *Client) Deactivate(ctx context.Context, name string) error {
	return c.setInactive(ctx, name, true)
}

func (c *Client) setInactive(ctx context.Context, name string, inactive bool) error {
	ctx, cancel := c.limit(ctx)
	defer cancel()
	_, t, err := c.find(ctx, name)
	if err != nil {
		return err
	}
	if err := c.order(ctx, t, control.Order{Inactive: &inactive}); err != nil {
		return err
	}
	change := "was activated"
	if inactive {
		change = "was deactivated"
	}
	return c.await(ctx, name, change, func(t control.Topology, now Topology) (bool, error) {
		if !t.Spec.Exists() || t.Spec.Value.Killed || t.Spec.Value.Inactive != inactive {
			return false, errors.New("has been changed again since")
		}
		live := members(t)
		obeyed := lo.EveryBy(live, func(m registry.Member) bool { return m.Obeyed >= t.Spec.Modified })
		return obeyed && (len(live) == 0 || now.Status != Starting && now.Status != Rebalancing), nil
	})
}

// Rebalance drains a topology, and goes on with another number of workers, or of
// executors for some components. Zero workers, and components that are left out, stay as they are.
func (c *Client) Rebalance(ctx context.Context, name string, workers int, executors map[string]int) error {
	ctx, cancel := c.limit(ctx)
	defer cancel()
	_, t, err := c.find(ctx, name)
	switch {
	case err != nil:
		return err
	case workers == 0 && len(executors) == 0:
		return control.Refuse("there is nothing to change; give a number of workers or of executors")
	case workers != 0 && !t.Managed():
		return control.Refuse("another scheduler starts the workers of %s; change the number of replicas there", name)
	case len(executors) > 0 && !t.Spec.Value.Killed:
		if err := checkExecutors(t, executors); err != nil {
			return err
		}
	}
	if err := c.order(ctx, t, control.Order{Workers: workers, Executors: executors}); err != nil {
		return err
	}
	return c.await(ctx, name, "was told to rebalance", func(t control.Topology, now Topology) (bool, error) {
		if now.Status == Failed || now.Status == Killed || !t.Exists() {
			if !t.Exists() {
				return false, errors.New("it is gone")
			}
			return false, fmt.Errorf("it is %s", summary(now))
		}
		complete := workers == 0 || len(t.Epoch.Value.Workers) == now.Wanted && len(now.Workers) == now.Wanted && len(t.Plan.Value.Slots) == now.Wanted
		return now.Status == Finished || whole(t) && settled(t) && complete && now.Status != Starting, nil
	})
}

// checkExecutors goes by a worker's record, since only the program knows its components.
func checkExecutors(t control.Topology, executors map[string]int) error {
	m, ok := lo.Find(members(t), func(m registry.Member) bool { return !t.Managed() || m.Submission == t.Spec.Value.Submission })
	if !ok {
		return control.Refuse("%s has no worker to say what its components are; try again when it runs", t.Name)
	}
	return control.CheckExecutors(t.Name, executors, m.Tasks)
}

// Kill drains a topology, stops its workers and frees their slots. Its state is kept, for a
// later submission to resume from, unless dropState is set. A killed one can still be dropped.
//
// Workers that another scheduler starts leave, and cannot join again until the topology
// is activated or dropped. So stop them there before a drop, or they begin from nothing.
func (c *Client) Kill(ctx context.Context, name string, dropState bool) error {
	ctx, cancel := c.limit(ctx)
	defer cancel()
	_, t, err := c.find(ctx, name)
	if errors.Is(err, ErrNotFound) && dropState && c.hasState(ctx, name) {
		return c.registry.Drop(ctx, name)
	} else if err != nil {
		return err
	}
	// If it is not found now, an earlier try has dropped it.
	if err := c.order(ctx, t, control.Order{Kill: true, Drop: dropState}); err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	return c.await(ctx, name, "was killed", func(now control.Topology, _ Topology) (bool, error) {
		switch {
		case !now.Spec.Exists() || dropState && t.Managed() && now.Spec.Value.Submission != t.Spec.Value.Submission:
			return true, nil
		case !now.Spec.Value.Killed:
			return false, errors.New("has been started again since")
		case len(now.Members) > 0 || now.Plan.Exists():
			return false, nil
		case dropState && !now.Managed():
			return c.drop(ctx, now)
		}
		return true, nil
	})
}

// hasState reports whether there is state under a name that has no other record.
func (c *Client) hasState(ctx context.Context, name string) bool {
	claim, err := c.registry.Claim(ctx, name)
	return errors.Is(err, registry.ErrLostLog) || claim.Exists() && !claim.Value.Dropped
}

// drop does for a killed topology that has no Nimbus what Nimbus does for its own.
func (c *Client) drop(ctx context.Context, t control.Topology) (done bool, _ error) {
	whileKilled, err := control.OpenFenced(ctx, c.config, t.Spec.Unchanged())
	if err != nil {
		return false, err
	}
	defer func() { _ = whileKilled.Close() }() // nothing is buffered
	if err = whileKilled.Drop(ctx, t.Name); err == nil {
		err = whileKilled.Remove(ctx, t.Name)
	}
	// A replica that is started again is there for a moment, until it sees that it was killed.
	if errors.Is(err, registry.ErrRunning) || errors.Is(err, control.ErrFenced) {
		return false, nil
	}
	return err == nil, err
}

// order has a change written, by Nimbus if it runs the topology.
func (c *Client) order(ctx context.Context, t control.Topology, order control.Order) error {
	order.Request = registry.NewID()
	order.Name = t.Name
	order.Submission = t.Spec.Value.Submission
	if t.Managed() {
		// What Nimbus would refuse is refused without it.
		if err := order.Apply(&t.Spec.Value); err != nil {
			return err
		}
		return c.ask(ctx, func(ctx context.Context, nimbus control.API) error { return nimbus.Order(ctx, order) })
	}
	_, err := registry.Update(ctx, c.registry, t.Spec.Key, func(spec *registry.Spec, _ bool) error { return order.Apply(spec) })
	return err
}
