package job

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/trident/internal/keyed"
	"github.com/galestream/gale/trident/internal/task"
)

// unknownLag is the lag of a stream unless all its readers know theirs.
const unknownLag = -1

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

	leaderReport
}

// leaderReport is what only the leader knows.
type leaderReport struct {
	Opened     bool
	Retrying   cause
	Retries    int64
	CommitTime time.Duration
	// Sinks has one for each sink.
	Sinks []sinkReport
}

type sinkReport struct {
	Batches int
	Bytes   int64
	Failing cause
}

// cause is an error, or none, of which other workers get the text.
type cause struct{ err error }

func (c cause) MarshalJSON() ([]byte, error) { return json.Marshal(ErrorText(c.err)) }

func (c *cause) UnmarshalJSON(data []byte) error {
	var text string
	err := json.Unmarshal(data, &text)
	if text != "" {
		c.err = errors.New(text)
	}
	return err
}

// ErrorText returns an error's text, and nothing for nil.
func ErrorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func (j *Job) report(r *run) report {
	p := j.monitor.progress()
	own := report{Stall: cause{p.stall()}, Latency: p.latency}
	own.leaderReport = leaderReport{Opened: p.Opened, Retrying: cause{p.Retrying}, Retries: p.retries, CommitTime: p.commitTime}
	if !j.over() {
		own.Waiting = r.age(j.Stats().Txid + 1)
	}
	for _, stream := range j.pipeline.Streams {
		lag, trouble := r.meters[stream.Name].Status()
		own.Lags = append(own.Lags, lag)
		if trouble != nil {
			own.Stall.err = cmp.Or(own.Stall.err, fmt.Errorf("stream %s: %w", stream.Name, trouble))
		}
	}
	if pin, err := r.store.Pin(); err == nil {
		own.StateBytes = pin.Backlog(task.DeadLettersID).Bytes
		for _, t := range j.pipeline.Tables {
			own.StateBytes += lo.SumBy(keyed.Tables(t.Name), pin.Size)
		}
		pin.Release()
	}
	if r.leads {
		for _, s := range j.pipeline.Sinks {
			backlog, err := r.outboxes[s.Name].Status()
			own.Sinks = append(own.Sinks, sinkReport{Batches: backlog.Batches, Bytes: backlog.Bytes, Failing: cause{err}})
		}
	}
	return own
}

func (r *report) add(other report, fromLeader bool) {
	for i, lag := range other.Lags {
		if lag < 0 || r.Lags[i] < 0 {
			r.Lags[i] = unknownLag
		} else {
			r.Lags[i] += lag
		}
	}
	r.Stall.err = cmp.Or(r.Stall.err, other.Stall.err)
	r.StateBytes += other.StateBytes
	r.Latency = max(r.Latency, other.Latency)
	r.Waiting = max(r.Waiting, other.Waiting)
	if fromLeader {
		r.leaderReport = other.leaderReport
	}
}
