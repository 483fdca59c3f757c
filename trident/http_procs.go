package trident

import (
	"os"
	"runtime"
	"sync"
)

// spare raises GOMAXPROCS while any job serves HTTP.
//
// When every Go processor is busy, as under a backlog, the runtime looks at the
// network only every 10 ms and then queues the request behind the stages. With a
// few to spare one is always waiting on the network, and the system runs it at once.
var spare struct {
	sync.Mutex
	jobs int
	// cores is GOMAXPROCS from before it was raised, or zero while it is not.
	cores int
}

// cores returns how many cores the process should keep busy.
func cores() int {
	spare.Lock()
	defer spare.Unlock()
	if spare.cores > 0 {
		return spare.cores
	}
	return runtime.GOMAXPROCS(0)
}

// spareProcs leaves alone a GOMAXPROCS that anyone has set, or that a CPU quota has lowered.
func spareProcs() (release func()) {
	spare.Lock()
	defer spare.Unlock()
	if spare.jobs++; spare.jobs == 1 && os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) == runtime.NumCPU() {
		// Two stages are busy at once, beside a reader, the store and the collector.
		spare.cores = runtime.GOMAXPROCS(2*runtime.NumCPU() + 4)
	}
	return func() {
		spare.Lock()
		defer spare.Unlock()
		if spare.jobs--; spare.jobs == 0 && spare.cores > 0 {
			runtime.GOMAXPROCS(spare.cores)
			spare.cores = 0
		}
	}
}
