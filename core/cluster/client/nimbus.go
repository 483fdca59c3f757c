package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/galestream/gale/core/cluster/internal/control"
	"github.com/galestream/gale/internal/backoff"
)

// limit bounds one change, from the request to its effect.
func (c *Client) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := c.config.Nimbus.LaunchTimeout + c.config.Supervisor.StopTimeout
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %v: %w", limit, context.DeadlineExceeded))
}

// ask makes a call to the leading Nimbus, and again for as long as leaders come and go.
func (c *Client) ask(ctx context.Context, call func(context.Context, control.API) error) error {
	security, err := c.config.ClientTLS()
	if err != nil {
		return err
	}
	// A leader that has died keeps its place until its lease runs out.
	patience := c.config.Etcd.ConnectTimeout + c.config.Etcd.SessionTimeout
	var tried string
	for deadline := time.Now().Add(patience); ; {
		view, err := c.view(ctx)
		if err != nil {
			return err
		}
		err = errors.New("no Nimbus is running; start one with gale nimbus")
		if len(view.Nimbuses) > 0 {
			leader := view.Nimbuses[0]
			leading, stop := c.whileExists(ctx, leader.Key, control.Unavailable("it has lost the lead"))
			if err = call(leading, control.Remote{Address: leader.Value.Address, Security: security}); err != nil && leading.Err() != nil {
				err = context.Cause(leading)
			}
			stop()
			if err != nil && ctx.Err() != nil {
				return fmt.Errorf("the Nimbus at %s has not answered: %w", leader.Value.Address, context.Cause(ctx))
			} else if !errors.Is(err, control.ErrUnavailable) {
				return err
			}
			err = fmt.Errorf("the Nimbus at %s does not answer: %w", leader.Value.Address, err)
			if tried != leader.Key {
				tried = leader.Key
				deadline = time.Now().Add(patience)
			}
		}
		if time.Now().After(deadline) {
			return err
		} else if !backoff.Sleep(ctx, 2*pollPeriod) {
			return fmt.Errorf("%w (%w)", err, context.Cause(ctx))
		}
	}
}

// whileExists returns a context that ends, with cause, once a key has gone from etcd.
// That is how a call learns that its server hangs, which the server never says.
func (c *Client) whileExists(ctx context.Context, key string, cause error) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for backoff.Sleep(ctx, time.Second) {
			if answer, err := c.registry.Range(ctx, key, clientv3.WithCountOnly()); err == nil && answer.Count == 0 {
				cancel(cause)
			}
		}
	})
	return ctx, func() {
		cancel(nil)
		watching.Wait()
	}
}

// await looks at a topology, which is zero if there is none, until done says so or fails.
// What has been achieved begins the error if that takes too long.
func (c *Client) await(ctx context.Context, name, achieved string, done func(control.Topology, Topology) (bool, error)) error {
	state := "nothing more is known"
	for {
		view, err := control.Read(ctx, c.registry)
		if err == nil {
			t, _ := view.Find(name)
			described := describe(view, t, time.Now())
			if ok, err := done(t, described); err != nil {
				return fmt.Errorf("%s %s, but %w", name, achieved, err)
			} else if ok {
				return nil
			}
			state = "it is " + summary(described)
			if t.Managed() && len(view.Nimbuses) == 0 {
				state += ", and no Nimbus is running"
			}
			if backoff.Sleep(ctx, pollPeriod) {
				continue
			}
			err = context.Cause(ctx)
		}
		return fmt.Errorf("%s %s, but that has not taken effect yet: %s: %w", name, achieved, state, err)
	}
}

func summary(t Topology) string {
	if t.Detail == "" {
		return string(t.Status)
	}
	return fmt.Sprintf("%s (%s)", t.Status, t.Detail)
}
