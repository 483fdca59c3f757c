package cluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/internal/backoff"
)

// detailEvery limits how often a condition's detail alone is written.
const detailEvery = time.Second

var (
	errUnregistered = errors.New("the worker's record has gone from etcd")
	errNoNews       = errors.New("there is nothing to write")
)

// A registration is a worker's Member record, and all its writes to the topology's
// records. After a lease is lost the worker is a new member, in the same slot.
type registration struct {
	*worker
	session *registry.Session
	// record is as etcd has it.
	record  registry.Record[registry.Member]
	written time.Time
	// proposed is the revision of its last decision. An older view calls for no other.
	proposed int64
}

// begin registers for the first time. It returns a refusal, but outlives a lease that
// is lost on the way, as in a pause of the process or of etcd.
func (g *registration) begin(ctx context.Context) error {
	for {
		err := g.register(ctx)
		if !errors.Is(err, registry.ErrSessionLost) && !errors.Is(err, rpctypes.ErrLeaseNotFound) {
			return err
		}
		g.log.Warn("the worker has lost its first lease, and registers again", "cause", err)
	}
}

func (g *registration) register(ctx context.Context) error {
	r := g.registry
	// The old record goes only once the new one is there, so that the others wait for this worker.
	if old := g.session; old != nil {
		g.session = nil
		defer func() { revoke(old) }()
		if keys, err := r.WorkerCredentials(ctx, g.name, true); err != nil {
			return err
		} else if r.Config.Credentials == "" && !bytes.Equal(keys.CA, g.keys.CA) {
			g.update(func() { g.giveUp(errors.New("etcd has lost the workers' credentials; start this worker again")) })
		}
	}
	var err error
	if g.session, err = r.NewSession(ctx, r.Config.Etcd.SessionTimeout); err != nil {
		return err
	}
	var member registry.Member
	g.update(func() {
		g.member.ID = registry.NewID()
		g.member.Slot = g.home.slot
		member = g.published()
	})
	g.record = registry.Record[registry.Member]{Key: r.MemberKey(g.name, member.ID)}
	g.proposed = 0
	return g.publish(g.session.Context(), member)
}

func revoke(session *registry.Session) {
	ctx, cancel := context.WithTimeout(context.Background(), farewell)
	defer cancel()
	session.Close(ctx)
}

func (g *registration) resign() {
	if g.session != nil {
		revoke(g.session)
	}
}

// keep holds the worker in the topology until ctx ends.
func (g *registration) keep(ctx context.Context) {
	defer g.resign()
	for {
		cause := g.serveWatched(g.session.Context())
		if ctx.Err() != nil {
			return
		}
		g.log.Warn("the worker has lost its place, and registers again", "cause", cause)
		g.update(func() {
			g.member.ID = ""
			g.cutOff = cause
			if g.epoch != nil && !g.epoch.over {
				g.epoch.end(fmt.Errorf("worker %d was cut off: %w", g.epoch.self, cause))
			}
		})
		for err := g.register(ctx); err != nil; err = g.register(ctx) {
			g.update(func() { g.cutOff = err })
			if !g.complain(ctx, err) {
				return
			}
		}
		g.update(func() { g.cutOff = nil })
	}
}

// complain logs a refusal that somebody may yet mend, and waits. It reports false if ctx has ended.
func (g *registration) complain(ctx context.Context, err error) bool {
	if ctx.Err() == nil {
		g.log.Warn("the worker cannot write to the cluster, and will try again", "error", err)
	}
	return backoff.Sleep(ctx, 2*time.Second)
}

// serveWatched gives each registration a watch of its own, so that no view is older than the
// worker's record, nor from an etcd that has since been restored from a backup.
func (g *registration) serveWatched(session context.Context) error {
	ctx, cancel := context.WithCancel(session)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	g.update(func() { g.view = registry.Topology{} })
	watching.Go(func() {
		err := g.registry.WatchTopology(ctx, g.name, func(t registry.Topology) { g.update(func() { g.observe(t) }) })
		if ctx.Err() == nil {
			g.update(func() { g.giveUp(fmt.Errorf("watch the topology in etcd: %w", err)) })
		}
	})
	return g.serve(ctx)
}

// serve writes whatever is due, until the registration is lost.
func (g *registration) serve(ctx context.Context) error {
	for ctx.Err() == nil {
		g.mu.Lock()
		news := g.news
		member := g.published()
		view := g.view
		seen := g.seen
		changed := g.changed
		g.mu.Unlock()

		var again time.Duration
		var err error
		switch own := func(m registry.Record[registry.Member]) bool { return m.Key == g.record.Key }; {
		case view.Revision > 0 && !slices.ContainsFunc(view.Members, own):
			return errUnregistered
		case view.Revision > 0 && g.home.lock != nil && !slices.ContainsFunc(view.Live(), own):
			return errors.Join(errors.New("another process has a copy of the worker's folder"), g.home.newSlot())
		case len(news) > 0:
			// News goes first, since the member's record alone would end an epoch with no cause.
			err = g.deliver(ctx, news[0])
		case g.due(member):
			err = g.publish(ctx, member)
		default:
			again, err = g.propose(ctx, view, seen)
			if member.Condition != g.record.Value.Condition {
				again = min(detailEvery, cmp.Or(again, detailEvery))
			}
			if err == nil {
				wait(ctx, changed, again)
			}
		}
		switch {
		case errors.Is(err, errUnregistered):
			return err
		case err != nil:
			g.complain(ctx, err)
		}
	}
	return context.Cause(ctx)
}

func wait(ctx context.Context, changed <-chan struct{}, limit time.Duration) {
	var timeout <-chan time.Time
	if limit > 0 {
		timeout = time.After(limit)
	}
	select {
	case <-changed:
	case <-timeout:
	case <-ctx.Done():
	}
}

// published returns the record that the worker should have. It runs under the lock.
func (w *worker) published() registry.Member {
	member := w.member
	member.Waiting = w.inNext && w.fatal == nil && !w.spare && (w.epoch == nil || w.epoch.ctx.Err() != nil)
	if !w.view.Spec.Value.Inactive || !w.mayBeReading() {
		member.Obeyed = w.view.Spec.Modified
	}
	return member
}

// mayBeReading runs under the lock.
func (w *worker) mayBeReading() bool {
	e := w.epoch
	condition := w.member.Condition
	return e != nil && e.released && !e.finished && !w.inNext && !condition.Paused && condition.State != "finished"
}

func (g *registration) due(member registry.Member) bool {
	if time.Since(g.written) < detailEvery {
		member.Condition.Detail = g.record.Value.Condition.Detail
	}
	return !reflect.DeepEqual(member, g.record.Value)
}

// publish writes by compare-and-swap, so that a try that lands late cannot undo a later one.
func (g *registration) publish(ctx context.Context, member registry.Member) error {
	for {
		answer, err := g.registry.Txn(ctx, []clientv3.Cmp{g.record.Unchanged()},
			[]clientv3.Op{registry.OpPut(g.record.Key, member, clientv3.WithLease(g.session.Lease))}, clientv3.OpGet(g.record.Key))
		if err != nil {
			return err
		}
		if answer.Succeeded {
			g.record.Value = member
			g.written = time.Now()
			g.record.Created = cmp.Or(g.record.Created, answer.Header.Revision)
			g.record.Modified = answer.Header.Revision
			return nil
		}
		found := answer.Responses[0].GetResponseRange().Kvs
		if len(found) == 0 {
			return errUnregistered
		}
		g.record.Created = found[0].CreateRevision
		g.record.Modified = found[0].ModRevision
	}
}

func (g *registration) deliver(ctx context.Context, n news) error {
	_, err := registry.Update(ctx, g.registry, g.registry.EpochKey(g.name), func(record *registry.Epoch, _ bool) error {
		before := *record
		n.change(record)
		if before.Claim.Token != n.token || reflect.DeepEqual(before, *record) {
			return errNoNews
		}
		return nil
	})
	if err != nil && !errors.Is(err, errNoNews) {
		return err
	}
	g.update(func() { g.news = g.news[1:] })
	return nil
}
