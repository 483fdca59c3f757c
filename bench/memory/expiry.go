package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/bench/internal/digest"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

const expireAfter = 20 * time.Second

// expiry runs the job twice. The second run reads a few new keys, and must be left with only those.
func expiry(ctx context.Context, t *trial) error {
	runWith := func(label string, firstUser, users int, now time.Time) error {
		want := digest.Digest{}
		err := writeFile(t.path(label+".jsonl"), func(w io.Writer) {
			for i := range users {
				user := userName(firstUser + i)
				fmt.Fprintf(w, `{"user":"%s"}`+"\n", user)
				want.Add(0, user, 1, 0)
			}
		})
		if err != nil {
			return err
		}
		return t.measureJob(ctx, label, jobSpec{Job: "expiry", Now: now}, hasDigest(want))
	}
	users := t.scaled(4_000_000)
	if err := runWith("expiry-load", 0, users, epoch); err != nil {
		return err
	}
	return runWith("expiry-restart", users, 100, epoch.Add(expireAfter+time.Second))
}

// stoppedClock keeps keys from expiring while they are loaded, however long that takes.
type stoppedClock struct{ now time.Time }

func (c stoppedClock) Now() time.Time { return c.now }

func (stoppedClock) AfterFunc(time.Duration, func()) (stop func() bool) {
	return func() bool { return true }
}

type userRow struct{ User string }

func expiryJob(ctx context.Context, spec jobSpec) (any, error) {
	t := trident.New("expiry")
	counts := t.Stream("visits", file.Lines("expiry-*.jsonl"), format.JSON[userRow]()).
		GroupBy("user").PersistentAggregate("counts", ops.Count()).Expire(expireAfter)
	config := jobConfig()
	config.Clock = stoppedClock{spec.Now}
	return digestCounts(ctx, t, config, counts)
}

// digestCounts runs a job that counts by user, and digests its table.
func digestCounts(ctx context.Context, t *trident.Topology, config trident.Config, counts *trident.Table) (digest.Digest, error) {
	type userCount struct {
		User  string
		Count int64
	}
	got := digest.Digest{}
	return got, runAndScan(ctx, t, config, counts, func(row userCount) { got.Add(0, row.User, row.Count, 0) })
}
