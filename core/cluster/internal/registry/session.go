package registry

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// ErrSessionLost is the cause of a session's end when its lease could not be renewed.
var ErrSessionLost = errors.New("the lease in etcd could not be renewed in time")

// A Session is a lease that is kept alive.
type Session struct {
	Lease clientv3.LeaseID

	registry *Registry
	ctx      context.Context
	end      context.CancelCauseFunc
	running  sync.WaitGroup
}

// NewSession takes a lease of ttl, rounded up to seconds, and renews it until ctx ends.
func (r *Registry) NewSession(ctx context.Context, ttl time.Duration) (*Session, error) {
	var granted *clientv3.LeaseGrantResponse
	var asked time.Time
	err := r.Retry(ctx, func(ctx context.Context) (err error) {
		asked = time.Now()
		granted, err = r.Etcd.Grant(ctx, int64((ttl+time.Second-1)/time.Second))
		return err
	})
	if err != nil {
		return nil, err
	}
	s := &Session{Lease: granted.ID, registry: r}
	s.ctx, s.end = context.WithCancelCause(ctx)
	s.running.Go(func() { s.renew(asked, time.Duration(granted.TTL)*time.Second) })
	return s, nil
}

// Context ends, by this process's own clock, no later than etcd can have let the lease go.
func (s *Session) Context() context.Context { return s.ctx }

// Close revokes the lease, which deletes its keys. If ctx ends first, they go when the lease runs out.
func (s *Session) Close(ctx context.Context) {
	s.end(nil)
	s.running.Wait()
	_ = s.registry.Retry(ctx, func(ctx context.Context) error {
		_, err := s.registry.Etcd.Revoke(ctx, s.Lease)
		return err
	})
}

// renew lets its requests overlap. They go to etcd's members in turn, so one that
// hangs delays no other, and a slow answer still counts.
func (s *Session) renew(asked time.Time, ttl time.Duration) {
	expiry := time.NewTimer(time.Until(asked.Add(ttl)))
	defer expiry.Stop()
	ticker := time.NewTicker(ttl / 8)
	defer ticker.Stop()
	renewed := make(chan time.Time)
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-expiry.C:
			s.end(ErrSessionLost)
		case at := <-renewed:
			if at.After(asked) {
				asked = at
				expiry.Reset(time.Until(asked.Add(ttl)))
			}
		case <-ticker.C:
			s.running.Go(func() {
				// With WithRequireLeader, the client would spin for as long as an election lasts.
				ctx, cancel := context.WithTimeout(s.ctx, ttl)
				defer cancel()
				at := time.Now()
				if _, err := s.registry.Etcd.KeepAliveOnce(ctx, s.Lease); errors.Is(err, rpctypes.ErrLeaseNotFound) {
					s.end(ErrSessionLost)
				} else if err == nil {
					select {
					case renewed <- at:
					case <-s.ctx.Done():
					}
				}
			})
		}
	}
}
