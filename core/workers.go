package core

import (
	"os"
	"runtime"
	"runtime/metrics"
	"sync"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/provider"
)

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
	description, m := current.topology.Describe(), current.mesh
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
