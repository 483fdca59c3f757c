package supervisor

import (
	"os"
	"path/filepath"
	"time"

	"github.com/galestream/gale/core/cluster/internal/atomicfile"
	"github.com/galestream/gale/core/cluster/internal/shim"
	"github.com/galestream/gale/internal/backoff"
)

// A record is what a supervisor's successor must know of a worker.
type record struct {
	Submission uint64 `json:"submission"`
	Binary     string `json:"binary"`
	Restarts   int    `json:"restarts"`
	// Launched is set once this submission has been started here, and until [StopWorkers] ends it.
	Launched bool `json:"launched"`
	// Ports tells its ports from those of the other workers.
	Ports int `json:"ports"`
}

// A worker is a slot, and the process that runs there or last did. Its times are by the daemon's clock.
type worker struct {
	workerID
	record
	folder, state string

	run shim.Run
	// child is the shim, if this process started it and has not yet waited for it.
	child *os.Process
	// wanted: the slot is given to this supervisor, for a topology that is not killed.
	wanted bool
	// open: the run's end has not been dealt with.
	open bool

	// These are of the current run. Each time is zero until it is known.
	adopted                          bool
	began, registered, exited        time.Duration
	unwanted, disengaged, terminated time.Duration
	// verdict is why the supervisor killed it.
	verdict string

	// failures counts the latest runs that did not hold up, and the next is not before retry.
	failures int
	retry    time.Duration
	trouble  string
}

func (w *worker) attributes(more ...any) []any {
	return append([]any{"topology", w.topology, "slot", w.slot, "pid", w.run.PID}, more...)
}

func (w *worker) save(r record) error {
	return atomicfile.WriteJSON(filepath.Join(w.folder, recordFile), r)
}

// look brings run up to date.
func (w *worker) look() {
	if !w.run.Alive {
		return
	}
	w.run = w.run.Refresh(w.folder)
	if !w.run.Alive && w.child != nil {
		_ = w.child.Kill()    // it has ended, unless its folder was deleted under it
		_, _ = w.child.Wait() // its record says more than its status
		w.child = nil
	}
}

func (w *worker) release() {
	if w.child != nil {
		_ = w.child.Release() // it fails only on Windows
	}
}

// setBack puts off the next start.
func (w *worker) setBack(now time.Duration, trouble string) {
	w.retry = now + backOff(w.failures)
	w.trouble = trouble
	w.failures++
}

// backOff is the wait after a run that failed, when so many just before it did too.
func backOff(failures int) time.Duration {
	if failures == 0 {
		return 0
	}
	return backoff.Doubling(failures-1, time.Second, 30*time.Second)
}
