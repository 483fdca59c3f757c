package job

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/samber/lo"

	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/internal/backoff"
	"github.com/galestream/gale/trident/internal/replica"
)

const (
	reportGap = 500 * time.Millisecond
	// progressGap is the time between a restore's lines in the log.
	progressGap = 2 * time.Second
)

// reportService takes a worker's report to the leader, and answers with those of all other workers.
const reportService replica.Service[report, map[int]report] = "job/report"

func (m *member) status() hostStatus {
	m.mu.Lock()
	r, others, lasting, epochEnded := m.run.Load(), m.others, m.lasting, m.epochEnded
	m.mu.Unlock()
	s := hostStatus{mayResume: m.life.Err() == nil && (r == nil || !r.finished.Load())}
	if r != nil {
		s.report = m.ownReport(r)
		for worker, other := range others {
			s.add(other, worker == leader)
		}
		if len(others) < r.session.Workers()-1 {
			// A part must not pass for the whole.
			s.Lags = nil
			s.StateBytes = max(s.StateBytes, lasting.StateBytes)
		}
		return s
	}
	s.report = lasting
	s.toRestore = m.replica.Progress.Total.Load()
	if s.toRestore > 0 {
		s.state = Restoring
		s.restored = min(m.replica.Progress.Done.Load(), s.toRestore)
		s.err = m.replica.Trouble()
	} else {
		s.state = Waiting
		s.err = cmp.Or(m.worker.Trouble(), m.replica.Trouble(), epochEnded)
	}
	return s
}

func (m *member) ownReport(r *epochRun) report {
	own := m.job.report(&r.run)
	own.Stall.err = cmp.Or(m.replica.Trouble(), own.Stall.err)
	own.inactive = r.inactive.Load() && (!r.leads || m.job.monitor.progress().Paused)
	return own
}

// exchangeReports runs on every worker but the leader, until the run ends.
func (m *member) exchangeReports(r *epochRun) {
	ctx := r.session.Context()
	for {
		others, err := reportService.Ask(ctx, r.session, leader, m.ownReport(r))
		m.mu.Lock()
		if err == nil && m.run.Load() == r {
			m.others = others
		}
		m.mu.Unlock()
		if !backoff.Sleep(ctx, reportGap) {
			return
		}
	}
}

// takeReport is the leader's side of exchangeReports.
func (m *member) takeReport(_ context.Context, from int, theirs report) (map[int]report, error) {
	r := m.run.Load()
	if r == nil {
		return nil, errBetweenEpochs
	}
	own := m.ownReport(r)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.others = lo.Assign(m.others, map[int]report{from: theirs})
	answer := lo.Assign(m.others, map[int]report{leader: own})
	delete(answer, from)
	return answer, nil
}

// reportConditions keeps the cluster and the log informed until the worker leaves.
func (m *member) reportConditions() {
	var logged time.Time
	for {
		c := m.condition()
		m.worker.Report(c)
		if c.State == string(Restoring) && time.Since(logged) >= progressGap {
			m.job.config.Logger.Info("restoring", "job", m.name, "progress", c.Detail)
			logged = time.Now()
		}
		if !backoff.Sleep(m.life, reportGap) {
			return
		}
	}
}

func (m *member) condition() provider.Condition {
	s := m.job.Status()
	switch {
	case s.State == Restoring && s.Err == nil:
		progress := fmt.Sprintf("%s of %s", humanize.IBytes(uint64(s.Restored)), humanize.IBytes(uint64(s.ToRestore)))
		return provider.Condition{State: string(Restoring), Detail: progress}
	case s.State == Waiting && s.Err != nil:
		return provider.Condition{State: string(Retrying), Detail: s.Err.Error()}
	case s.State == Waiting || s.State == Stopped || s.State == Failed:
		return provider.Condition{}
	default:
		return provider.Condition{State: string(s.State), Detail: ErrorText(s.Err), Paused: s.paused}
	}
}
