package control

import (
	"context"
	"errors"
	"log/slog"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/internal/backoff"
)

// InSessions calls work with one lease after another, and a context that ends with the
// lease. It returns nil when ctx ends, or work's error if that wraps [ErrRefused].
func InSessions(ctx context.Context, r *registry.Registry, log *slog.Logger, work func(context.Context, clientv3.LeaseID) error) error {
	for ctx.Err() == nil {
		session, err := r.NewSession(ctx, r.Config.Etcd.SessionTimeout)
		if err == nil {
			err = work(session.Context(), session.Lease)
			// Revoking saves others the wait for the lease to run out.
			brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
			session.Close(brief)
			cancel()
		}
		if errors.Is(err, ErrRefused) {
			return err
		}
		if ctx.Err() == nil {
			log.Warn("registering in etcd again", "cause", err)
			backoff.Sleep(ctx, time.Second)
		}
	}
	return nil
}

// UnlessEnded drops the error of a daemon that was told to stop while it started.
func UnlessEnded(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}
