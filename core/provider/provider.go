// Package provider says what a cluster provides to the workers of a topology: membership,
// links between workers, and a log and blobs that outlive them.
//
// Package cluster implements it on etcd. A program that only runs on a cluster needs nothing
// here. It is for a component that uses the links of its [Epoch], and for other implementations.
//
// A process calls [Cluster.Join] once, and then [Worker.Next] in a loop. Each call gives an
// Epoch, in which the set of workers is fixed and all tasks start anew.
package provider

import (
	"context"
	"errors"
	"net/http"
	"time"
)

// A Cluster lets several processes run one topology.
type Cluster interface {
	// Join makes this process a worker. It returns the error of the program's
	// Check, and otherwise does not wait for other workers.
	Join(ctx context.Context, program Program) (Worker, error)
}

// A Program is what a worker offers to run.
type Program struct {
	// Name is the topology's, unless the cluster gives it another.
	Name string
	// Shape describes the topology. Workers whose shapes differ never share an epoch.
	Shape string
	// Check, if set, is given the name on the cluster and the newest entry of the
	// topology's log, which is nil if there is none. Its error refuses the program.
	Check func(name string, newest []byte) error
	// Tasks has each component's number of tasks. It is nil if the program
	// takes no heed of [Settings.Executors].
	Tasks map[string]int
}

// The errors by which a cluster says what has become of a worker.
var (
	// ErrEpochEnded is wrapped by the cause of an epoch's end, and by the error of a
	// link that broke or a write that was fenced. The worker goes on to the next epoch.
	ErrEpochEnded = errors.New("the epoch has ended")
	// ErrKilled means that the cluster has no more use for this worker.
	ErrKilled = errors.New("the topology was killed")
)

// A Worker is one process's membership of a topology.
type Worker interface {
	// Name returns the topology's name on the cluster.
	Name() string
	// Dir returns a folder of this worker's own. It may hold what an earlier worker
	// left, of this topology or of none, and may be lost at any time.
	Dir() string
	// Next ends the worker's part in its current epoch, if any, and waits until it has
	// a place in another. It waits out outages. It fails with ctx's error, with
	// [ErrKilled], or with the cause that any worker gave to its last epoch's Fail.
	Next(ctx context.Context) (Epoch, error)
	// Serve sets what holders of the cluster's credentials get over HTTP.
	Serve(routes http.Handler)
	// Report says how the topology is getting on, as this worker sees it. It does not
	// block, only changes are passed on, and each epoch begins with none.
	Report(Condition)
	// Trouble returns why the worker is out of touch with the cluster, or nil. It does no I/O.
	Trouble() error
	// Linger waits, after the input has ended, for as long as others may want to read
	// from this worker: under a supervisor until the topology is killed, and otherwise
	// until every worker lingers or has gone. It also returns when ctx ends. A worker that
	// has called it counts as lingering for good, whatever epochs it goes on to.
	Linger(ctx context.Context)
	// Close leaves the topology at once, which ends the worker's epoch.
	Close() error
}

// A Condition is a topology's state in a word, and the cause or the progress in a line.
type Condition struct {
	// State is one of restoring, running, inactive, retrying, stalled and finished. That
	// of a core job may also be waiting or failed.
	State  string `json:"state"`
	Detail string `json:"detail,omitempty"`
	// Paused is set once the worker has obeyed the cluster's deactivation, and reads no more input.
	Paused bool `json:"paused,omitempty"`
}

// An Epoch is a stretch of a topology's life with one set of workers. When any of
// them is lost, or the set is to change, it ends and all tasks start again in the next.
// Its methods may be called from any goroutine.
type Epoch interface {
	// Assignment is the same on all the epoch's workers, and must not be changed.
	Assignment() Assignment
	// Self returns this worker's index in the assignment.
	Self() int
	// Context ends with the epoch, and its cause wraps [ErrEpochEnded]. A worker that
	// was cut off may learn of that late, so only [Log] is a fence.
	Context() context.Context
	// Active reports whether spouts should emit, with a channel that is closed when that changes.
	Active() (active bool, changed <-chan struct{})
	// Draining is closed when the workers should finish what is in flight and call Next.
	// The epoch lasts until all have, or for a limited time.
	Draining() <-chan struct{}

	// Drain asks for Draining to be closed on all workers. It does not block.
	Drain()
	// End ends the epoch, here at once and on the other workers soon. It does not block.
	End(cause error)
	// Fail is End for a cause that another epoch would not mend: the other workers'
	// Next returns its text. It counts also after End, but not once a later epoch has
	// begun. It waits a short while for the cluster to have heard.
	Fail(cause error)

	// Handle has serve called, on a goroutine of its own, for each link to a service of
	// this worker. Its context ends with the epoch or the dialer's.
	Handle(service string, serve func(ctx context.Context, from int, link Link) error)
	// Dial opens a link to a service of any worker, this one included, which lasts as
	// long as ctx and the epoch do. What is sent waits until that worker has a handler.
	Dial(ctx context.Context, worker int, service string) (Link, error)

	// Storage returns the topology's log, fenced by this epoch, and its blobs.
	Storage() Storage
}

// An Assignment says who runs an epoch, and how.
type Assignment struct {
	// Epoch is higher than that of every earlier assignment of the topology.
	Epoch uint64 `json:"epoch"`
	// Workers has the leader first. Those that were in the last epoch keep their places where they can.
	Workers  []WorkerInfo `json:"workers"`
	Settings Settings     `json:"settings"`
}

// WorkerInfo describes one worker.
type WorkerInfo struct {
	ID    string `json:"id"`
	Host  string `json:"host"`
	PID   int    `json:"pid"`
	Cores int    `json:"cores"`
}

// A Link carries messages of up to 2 GiB both ways, in order and with none missing.
// It has flow control of its own, so a link that is not being read holds back no
// other. One goroutine may send while another receives.
type Link interface {
	// Send gives the message away, and blocks while the other side is far behind. On
	// the way to another worker it is only read, so several links may be given the same.
	Send(message []byte) error
	// Recv returns a message that belongs to the caller. Once the handler has returned
	// and its messages have been received, the dialer gets io.EOF or the handler's
	// error as text. Any other error wraps [ErrEpochEnded], or is that of the context.
	Recv() ([]byte, error)
}

// Settings are those of a topology that a cluster can give. Each applies where
// the program leaves the field of that name in its Config at zero.
type Settings struct {
	Ackers             int           `json:"ackers,omitempty"`
	MessageTimeout     time.Duration `json:"message_timeout,omitempty"`
	MaxSpoutPending    int           `json:"max_spout_pending,omitempty"`
	QueueSize          int           `json:"queue_size,omitempty"`
	MaxTaskParallelism int           `json:"max_task_parallelism,omitempty"`
	SampleEvery        int           `json:"sample_every,omitempty"`
	Debug              bool          `json:"debug,omitempty"`
	// Executors overrides the number of executors of some components, up to their tasks.
	Executors map[string]int `json:"executors,omitempty"`
}
