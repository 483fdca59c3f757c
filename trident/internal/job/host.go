package job

import (
	"context"

	"github.com/galestream/gale/trident/internal/table"
)

// A host is where a job runs: this process alone, or a cluster of which this process is one worker.
type host interface {
	stateReader

	// start returns once the job is under way. The host then calls Job.end, once, when the job is over.
	// When ctx ends it commits the batches in flight and stops.
	start(ctx context.Context) error
	// current returns the run, or nil between two epochs.
	current() *run
	status() hostStatus
	sync(ctx context.Context) error
	// abort drops the batches in flight.
	abort()
	// stop is like the end of the context, and waits until the tasks have ended.
	stop() error
	// close lets go of the state. It follows stop, or a start that failed.
	close() error
}

// stateReader reads a job's committed state, wherever its shards are.
type stateReader interface {
	// pin pins the newest batch if txid is zero, and otherwise one that another worker has pinned.
	pin(ctx context.Context, txid uint64) (table.Pin, error)
	table(name string) keyReader
}

// keyReader looks keys up in one table. It may put the value into the buffer.
type keyReader interface {
	get(ctx context.Context, buffer, key []byte) (value []byte, found bool, txid uint64, err error)
}

// hostStatus is a host's part of a Status.
type hostStatus struct {
	// report covers all workers.
	report
	// mayResume is set if a job that has come to the end of its input is about to run again.
	mayResume bool
	// The rest is set only between two runs. The state is then Waiting or Restoring.
	state               State
	err                 error
	restored, toRestore int64
}
