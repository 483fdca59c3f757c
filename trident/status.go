package trident

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/internal/stage"
)

// State is what a job is doing.
type State string

// The states of a job. The last three are final.
const (
	Running  State = "running"
	Retrying State = "retrying" // a batch has failed and is tried again
	Stalled  State = "stalled"  // a source is out of reach, an outbox is full, or a batch has taken over a minute
	Finished State = "finished" // bounded input has been read to its end
	Stopped  State = "stopped"  // as it was asked to
	Failed   State = "failed"
)

var states = []State{Running, Retrying, Stalled, Finished, Stopped, Failed}

const stallAfter = time.Minute

// Status is how a job is getting on.
type Status struct {
	Stats
	State State
	// Err says why the job is retrying, is stalled, or has failed.
	Err error
	// Retries counts those of this run.
	Retries int64
	// StateBytes is the size of all keys and values, and of the stored dead letters.
	StateBytes int64
	// CommitTime is how long the last batch took to apply its rows and make them durable.
	CommitTime time.Duration
	// Latency is the age at its commit of the last batch's oldest record, or the age of
	// the oldest in flight if that is more. It includes the wait in the source.
	Latency time.Duration
	Streams []StreamStatus
	Sinks   []SinkStatus
}

// StreamStatus is where one stream stands.
type StreamStatus struct {
	Name, Input string
	// Lag is the input that has yet to be read, in LagUnit, or -1 if that is not known.
	Lag     int64
	LagUnit string
}

// Status does no I/O, and may be called also after the job has stopped.
func (j *Job) Status() Status {
	p := j.monitor.progress()
	s := Status{Stats: j.Stats(), Retries: p.retries, CommitTime: p.commitTime, Latency: max(p.latency, j.waiting()), Sinks: j.Sinks()}
	stall := p.stall()
	for _, stream := range j.monitor.streams {
		lag, trouble := stream.Status()
		s.Streams = append(s.Streams, StreamStatus{Name: stream.name, Input: stream.info.Input, Lag: lag, LagUnit: stream.info.LagUnit})
		if trouble != nil {
			stall = cmp.Or(stall, fmt.Errorf("stream %s: %w", stream.name, trouble))
		}
	}
	if pin, err := j.store.Pin(); err == nil {
		s.StateBytes = pin.Backlog(stage.DeadLettersID).Bytes + lo.SumBy(j.topology.tables(), func(n *node) int64 { return pin.Size(n.bolt.name) })
		pin.Release()
	}
	switch over := j.over(); {
	case over && j.err != nil && !errors.Is(j.err, errStoppedEarly):
		s.State, s.Err = Failed, j.err
	case over:
		s.State = lo.Ternary(j.spout.Finished(), Finished, Stopped)
	case p.Retrying != nil:
		s.State, s.Err = Retrying, p.Retrying
	default:
		s.State, s.Err = lo.Ternary(stall == nil, Running, Stalled), stall
	}
	return s
}

func (j *Job) over() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// waiting returns the age of the oldest record in the next batch to commit.
func (j *Job) waiting() time.Duration {
	if j.over() {
		return 0
	}
	return j.monitor.age(j.Stats().Txid + 1)
}
