package trident

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/trident/internal/task"
)

// report is what one worker knows of a run. Those of all workers add up to the job's Status.
type report struct {
	// Lags has one for each stream.
	Lags       []int64
	Stall      cause
	StateBytes int64
	// Latency is that of the last batch, and Waiting the age of the next one's oldest record.
	Latency, Waiting time.Duration
	// inactive is not sent, since each worker has the order from the cluster. The leader
	// sets it only once the batches in flight have committed.
	inactive bool

	// Only the leader knows the rest.
	Opened     bool
	Retrying   cause
	Retries    int64
	CommitTime time.Duration
	Sinks      []sinkReport
}

type sinkReport struct {
	Batches int
	Bytes   int64
	Failing cause
}

// cause is an error, or none, of which other workers get the text.
type cause struct{ err error }

func (c cause) MarshalJSON() ([]byte, error) { return json.Marshal(errorText(c.err)) }

func (c *cause) UnmarshalJSON(data []byte) error {
	var text string
	err := json.Unmarshal(data, &text)
	if text != "" {
		c.err = errors.New(text)
	}
	return err
}

func (j *Job) report(r *run) report {
	p := j.monitor.progress()
	own := report{Stall: cause{p.stall()}, Latency: p.latency, Opened: p.Opened, Retrying: cause{p.Retrying}, Retries: p.retries, CommitTime: p.commitTime}
	if own.inactive = r.inactive.Load() && (p.Paused || !r.leads()); !j.over() {
		own.Waiting = r.age(j.Stats().Txid + 1)
	}
	if j.member != nil {
		own.Stall.err = cmp.Or(j.member.replica.Trouble(), own.Stall.err)
	}
	for _, stream := range r.streams {
		lag, trouble := stream.Status()
		if own.Lags = append(own.Lags, lag); trouble != nil {
			own.Stall.err = cmp.Or(own.Stall.err, fmt.Errorf("stream %s: %w", stream.name, trouble))
		}
	}
	if pin, err := r.store.Pin(); err == nil {
		own.StateBytes = pin.Backlog(task.DeadLettersID).Bytes + lo.SumBy(j.topology.tables(), func(n *node) int64 { return pin.Size(n.bolt.name) })
		pin.Release()
	}
	for _, o := range r.outboxes {
		backlog, err := o.Status()
		own.Sinks = append(own.Sinks, sinkReport{backlog.Batches, backlog.Bytes, cause{err}})
	}
	return own
}

// total returns the report of the whole job. Between epochs it has only what outlasts them.
func (j *Job) total() (all report, running bool) {
	r := j.run.Load()
	if r == nil {
		return j.member.lasting(), false
	}
	if all = j.report(r); j.member == nil {
		return all, true
	}
	others, _ := j.member.heard()
	for worker, other := range others {
		all.add(other, worker == 0)
	}
	if len(others) < r.seat.Workers()-1 {
		// A part must not pass for the whole.
		all.Lags, all.StateBytes = nil, max(all.StateBytes, j.member.lasting().StateBytes)
	}
	return all, true
}

func (r *report) add(other report, leader bool) {
	for i, lag := range other.Lags {
		r.Lags[i] = lo.Ternary(lag < 0 || r.Lags[i] < 0, -1, r.Lags[i]+lag)
	}
	r.Stall.err, r.StateBytes = cmp.Or(r.Stall.err, other.Stall.err), r.StateBytes+other.StateBytes
	r.Latency, r.Waiting = max(r.Latency, other.Latency), max(r.Waiting, other.Waiting)
	if leader {
		r.Opened, r.Retrying, r.Retries, r.CommitTime, r.Sinks = other.Opened, other.Retrying, other.Retries, other.CommitTime, other.Sinks
	}
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
