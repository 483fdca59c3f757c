package cluster

import (
	"context"
	"errors"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/galestream/gale/core/cluster/internal/proposer"
	"github.com/galestream/gale/core/cluster/internal/registry"
)

// propose writes the topology's next step, if this worker is the one to. It returns how soon
// to decide again, or zero. After a write or a conflict, the watch brings a newer view.
func (g *registration) propose(ctx context.Context, view registry.Topology, seen proposer.Seen) (time.Duration, error) {
	if proposer.Elected(view) != g.record.Value.ID || view.Revision < g.proposed {
		return 0, nil
	}
	r := g.registry
	config := g.registry.Config.Worker
	limits := proposer.Limits{Still: min(time.Second, config.Wait/2), Wait: config.Wait, StartWait: config.StartWait, Drain: config.DrainTimeout}
	decision := proposer.Decide(view, seen, limits, time.Now())
	if decision.Epoch == nil {
		return decision.Again, nil
	}
	// The first condition stops a proposer that has been deposed, and one that a tool has not seen.
	conditions := []clientv3.Cmp{g.record.Unchanged(), view.Epoch.Unchanged(), view.Spec.Unchanged()}
	var steps []clientv3.Op
	var old registry.Record[registry.Claim]
	next := decision.Epoch
	if decision.Begins {
		var err error
		if old, err = r.Claim(ctx, g.name); errors.Is(err, registry.ErrLostLog) {
			g.update(func() { g.giveUp(err) })
			return 0, nil
		} else if err != nil {
			return 0, err
		}
		next.Epoch = max(next.Epoch, old.Value.Epoch+1)
		next.Claim = old.Value.Next()
		next.Claim.Epoch = next.Epoch
		conditions = append(conditions, old.Unchanged())
		steps = r.ClaimOps(g.name, old, next.Claim)
	}
	answer, err := r.Txn(ctx, conditions, append(steps, registry.OpPut(view.Epoch.Key, next)))
	if err != nil || !answer.Succeeded {
		// The claim is not in the view, so no change may come of this conflict.
		return limits.Still, err
	}
	g.proposed = answer.Header.Revision
	if old.Value.Dropped {
		g.running.Go(func() {
			if err := r.Sweep(ctx, g.name); err != nil && ctx.Err() == nil {
				g.log.Warn("blobs of dropped state remain until the next drop", "error", err)
			}
		})
	}
	return 0, nil
}
