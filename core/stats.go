package core

import (
	"cmp"
	"os"
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/core/internal/tracking"
	"github.com/galestream/gale/core/provider"
	"github.com/samber/lo"
)

// Stats holds the counts of one component, or of one executor, since the start
// and over all its tasks.
type Stats struct {
	Emitted     int64 // tuples emitted
	Transferred int64 // copies of them sent, one for each receiving task
	Executed    int64 // inputs that a bolt has been through

	// Acked and Failed count a spout's roots, and those inputs of a bolt that
	// belong to a tree.
	Acked, Failed int64
	TimedOut      int64 // those of a spout's Failed that the timeout caused

	// Means over a sample of the tuples; see [Config.SampleEvery].
	ExecuteLatency  time.Duration // of a bolt's Execute and Finish, with any wait for room downstream
	ProcessLatency  time.Duration // from the call of Execute to the ack, for inputs in a tree
	CompleteLatency time.Duration // from a spout's emit to its Ack

	// Busy is for how long a bolt's busiest executor has waited neither for input
	// nor for room downstream, and Capacity is that as a share of [Job.Uptime].
	// Near 1, the bolt is the bottleneck.
	Busy     time.Duration
	Capacity float64

	Errors      int64 // errors and panics that the topology survived
	Restarts    int64
	LastError   *TaskError // nil if there has been none
	LastErrorAt time.Time
}

// counters are written by one executor and read by anyone.
type counters struct {
	emitted, executed          atomic.Int64
	extraCopies                atomic.Int64 // transferred minus emitted, which most emits leave alone
	acked, failed, timedOut    atomic.Int64
	errors, restarts           atomic.Int64
	lastError                  atomic.Pointer[datedError]
	busy                       stopwatch // of the executor, kept by its first task
	execute, process, complete latency
}

type datedError struct {
	err *TaskError
	at  time.Time
}

func (c *counters) count(end tracking.Outcome) {
	if end == tracking.Acked {
		c.acked.Add(1)
		return
	}
	c.failed.Add(1)
	if end == tracking.TimedOut {
		c.timedOut.Add(1)
	}
}

// Stats returns the counts of every component, by id. While the topology runs
// they are not all of the same instant; after it has ended they are exact.
//
// On a cluster they cover all workers, and those of the others are up to a second
// old. They begin again with each epoch, as [Job.Uptime] does.
func (j *Job) Stats() map[string]Stats {
	j = j.current()
	stats := make(map[string]Stats, len(j.topology.components))
	for _, c := range j.topology.components {
		stats[c.ID] = j.statsOf(c.Tasks)
	}
	return stats
}

// ExecutorStats is [Job.Stats] for each executor. A component's are in the order
// of its [Component.Executors].
func (j *Job) ExecutorStats() map[string][]Stats {
	j = j.current()
	stats := make(map[string][]Stats, len(j.topology.components))
	for _, c := range j.topology.components {
		for _, e := range c.Executors {
			stats[c.ID] = append(stats[c.ID], j.statsOf(e.Tasks))
		}
	}
	return stats
}

// Uptime returns for how long the job has been running, or ran. On a cluster that
// is in the newest epoch, and zero before the first.
func (j *Job) Uptime() time.Duration {
	j = j.current()
	return time.Duration(cmp.Or(j.ended.Load(), int64(j.now())) - 1)
}

func (j *Job) statsOf(tasks []TaskID) (s Stats) {
	var execute, process, complete mean
	for _, id := range tasks {
		task := &j.tasks[id-1].counters
		s.add(task)
		execute.add(&task.execute)
		process.add(&task.process)
		complete.add(&task.complete)
		s.Busy = max(s.Busy, task.busy.read(j))
	}
	s.ExecuteLatency = execute.value()
	s.ProcessLatency = process.value()
	s.CompleteLatency = complete.value()
	s.Capacity = min(1, float64(s.Busy)/float64(max(1, j.Uptime())))
	return s
}

func (s *Stats) add(c *counters) {
	emitted := c.emitted.Load()
	s.Emitted += emitted
	s.Transferred += max(0, emitted+c.extraCopies.Load())
	s.Executed += c.executed.Load()
	s.Acked += c.acked.Load()
	s.Failed += c.failed.Load()
	s.TimedOut += c.timedOut.Load()
	s.Errors += c.errors.Load()
	s.Restarts += c.restarts.Load()
	if last := c.lastError.Load(); last != nil && !last.at.Before(s.LastErrorAt) {
		s.LastError = last.err
		s.LastErrorAt = last.at
	}
}

// A WorkerStatus describes one of a job's workers.
type WorkerStatus struct {
	provider.WorkerInfo
	Memory    uint64 // bytes that its Go runtime holds
	Executors []Executor
}

// Workers returns the job's workers in the order of their indexes: without a cluster,
// just this process. On a cluster they are those of the newest epoch, with figures
// as old as those of [Job.Stats], and there are none before the first.
func (j *Job) Workers() []WorkerStatus {
	current := j.current()
	description := current.topology.Describe()
	m := current.mesh
	switch {
	case m != nil:
	case j.member != nil:
		return nil
	default:
		self := provider.WorkerInfo{Host: hostname(), PID: os.Getpid(), Cores: min(runtime.GOMAXPROCS(0), runtime.NumCPU())}
		return []WorkerStatus{{self, memoryHeld(), description.Assign(1)[0]}}
	}
	return lo.Map(description.Assign(len(m.shares)), func(share []Executor, i int) WorkerStatus {
		if i == m.self {
			return WorkerStatus{m.epoch.Assignment().Workers[i], memoryHeld(), share}
		}
		return WorkerStatus{m.epoch.Assignment().Workers[i], m.peer(i).memory.Load(), share}
	})
}

var hostname = sync.OnceValue(func() string {
	host, _ := os.Hostname() // A worker without a name is still worth showing.
	return host
})

func memoryHeld() uint64 {
	memory := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(memory)
	return memory[0].Value.Uint64() - memory[1].Value.Uint64()
}
