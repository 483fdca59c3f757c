package trident

import (
	"cmp"
	"errors"
	"time"

	"github.com/samber/lo"
)

// State is what a job is doing.
type State string

// The states of a job. The last three are final, except that a finished job on a cluster
// runs again if it regroups.
const (
	Running   State = "running"
	Retrying  State = "retrying"  // a batch has failed and is tried again
	Stalled   State = "stalled"   // a source or the blob store is out of reach, an outbox is full, or a batch has taken over a minute
	Inactive  State = "inactive"  // on a cluster: it has been deactivated, so it answers reads and starts no batch
	Waiting   State = "waiting"   // on a cluster: for a part in an epoch, and for the other workers
	Restoring State = "restoring" // on a cluster: this worker is fetching its shards
	Finished  State = "finished"  // bounded input has been read to its end
	Stopped   State = "stopped"   // as it was asked to
	Failed    State = "failed"
)

var states = []State{Running, Retrying, Stalled, Inactive, Waiting, Restoring, Finished, Stopped, Failed}

const stallAfter = time.Minute

// Status is how a job is getting on.
type Status struct {
	Stats
	State State
	// Err says why the job is retrying, is stalled or has failed, or what keeps it waiting: etcd, or the end of its last epoch.
	Err error
	// Restored and ToRestore count the bytes of a restore.
	Restored, ToRestore int64
	// Retries counts those of this run.
	Retries int64
	// StateBytes is the size of all keys and values, and of the stored dead letters. Between
	// epochs it is the last that was known, as Retries is, and before a worker's first it is zero.
	StateBytes int64
	// CommitTime is how long the last batch took to apply its rows and make them durable.
	CommitTime time.Duration
	// Latency is the age at its commit of the last batch's oldest record, or the age of
	// the oldest in flight if that is more. It includes the wait in the source.
	Latency time.Duration
	Streams []StreamStatus
	Sinks   []SinkStatus

	// waiting is the age of the oldest record in the next batch to commit, and ready is set once all readers are open.
	waiting time.Duration
	ready   bool
	// paused is set when the job is inactive, also if it is stalled besides.
	paused bool
}

// size returns nil if the worker has yet to see the state.
func (s Status) size() *int64 {
	return lo.Ternary(s.StateBytes > 0 || s.State != Waiting && s.State != Restoring, &s.StateBytes, nil)
}

// StreamStatus is where one stream stands.
type StreamStatus struct {
	Name, Input string
	// Lag is the input that has yet to be read, in LagUnit, or -1 if that is not known.
	Lag     int64
	LagUnit string
}

// Status does no I/O, and may be called also after the job has stopped. On a cluster it
// covers all workers, with what the others said up to a second ago.
func (j *Job) Status() Status {
	all, running := j.total()
	s := Status{
		Stats: j.Stats(), Retries: all.Retries, StateBytes: all.StateBytes, CommitTime: all.CommitTime, Latency: max(all.Latency, all.Waiting),
		waiting: all.Waiting, ready: all.Opened, paused: all.inactive,
	}
	for i, n := range j.topology.sources() {
		info := n.bolt.source.source.Info()
		s.Streams = append(s.Streams, StreamStatus{Name: n.bolt.source.name, Input: info.Input, Lag: lo.NthOr(all.Lags, i, -1), LagUnit: info.LagUnit})
	}
	s.Sinks = lo.Map(j.topology.sinks(), func(n *node, i int) SinkStatus {
		sink := lo.NthOrEmpty(all.Sinks, i)
		return SinkStatus{Name: n.bolt.name, Output: n.bolt.sink.sink.Info().Output, Batches: sink.Batches, Bytes: sink.Bytes, Err: sink.Failing.err}
	})
	switch over, r := j.over(), j.run.Load(); {
	case over && j.err != nil && !errors.Is(j.err, errStoppedEarly):
		s.State, s.Err = Failed, j.err
	case over && (j.member == nil || j.member.life.Err() != nil || r != nil && r.finished.Load()):
		s.State = lo.Ternary(j.finished.Load(), Finished, Stopped)
	case !running:
		_, lost := j.member.heard()
		progress := &j.member.replica.Progress
		if s.ToRestore = progress.Total.Load(); s.ToRestore > 0 {
			s.State, s.Restored, s.Err = Restoring, min(progress.Done.Load(), s.ToRestore), j.member.replica.Trouble()
		} else {
			s.State, s.Err = Waiting, cmp.Or(j.member.worker.Trouble(), j.member.replica.Trouble(), lost)
		}
	case all.Retrying.err != nil:
		s.State, s.Err = Retrying, all.Retrying.err
	case all.Stall.err != nil:
		s.State, s.Err = Stalled, all.Stall.err
	default:
		s.State = lo.Ternary(all.inactive, Inactive, Running)
	}
	return s
}
