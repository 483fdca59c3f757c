package trident

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/samber/lo"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/internal/backoff"
	"github.com/galestream/gale/trident/internal/replica"
)

const (
	reportGap = 500 * time.Millisecond
	// progressGap is the time between a restore's lines in the log.
	progressGap = 2 * time.Second
)

// reportService takes a worker's report to the leader, and answers with those of all workers.
const reportService replica.Service[report, map[int]report] = "job/report"

func (m *member) exchangeReports(r *run) {
	ctx := r.seat.Context()
	for !r.leads() {
		all, err := reportService.Ask(ctx, r.seat, 0, m.job.report(r))
		m.mu.Lock()
		if err == nil && m.job.run.Load() == r {
			m.others = all
		}
		m.mu.Unlock()
		if !backoff.Sleep(ctx, reportGap) {
			return
		}
	}
}

func (m *member) hear(_ context.Context, from int, theirs report) (map[int]report, error) {
	r := m.job.run.Load()
	if r == nil {
		return nil, errBetweenEpochs
	}
	own := m.job.report(r)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.others = lo.Assign(m.others, map[int]report{from: theirs})
	return lo.Assign(lo.OmitByKeys(m.others, []int{from}), map[int]report{0: own}), nil
}

// heard returns the other workers' reports, which nobody changes, and why the last epoch ended.
func (m *member) heard() (others map[int]report, lost error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.others, m.lost
}

func (m *member) lasting() report {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.last
}

// reportConditions keeps the cluster and the log informed until the worker leaves.
func (m *member) reportConditions() {
	var logged time.Time
	for {
		c := m.condition()
		if m.worker.Report(c); c.State == string(Restoring) && time.Since(logged) >= progressGap {
			m.plan.config.Logger.Info("restoring", "job", m.plan.name, "progress", c.Detail)
			logged = time.Now()
		}
		if !backoff.Sleep(m.life, reportGap) {
			return
		}
	}
}

func (m *member) condition() core.Condition {
	switch s := m.job.Status(); {
	case s.State == Restoring && s.Err == nil:
		return core.Condition{State: string(Restoring), Detail: fmt.Sprintf("%s of %s", humanize.IBytes(uint64(s.Restored)), humanize.IBytes(uint64(s.ToRestore)))}
	case s.State == Waiting && s.Err != nil:
		return core.Condition{State: string(Retrying), Detail: s.Err.Error()}
	case s.State == Waiting || s.State == Stopped || s.State == Failed:
		return core.Condition{}
	default:
		return core.Condition{State: string(s.State), Detail: errorText(s.Err), Paused: s.paused}
	}
}
