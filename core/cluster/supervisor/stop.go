package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"time"

	"github.com/galestream/gale/core/cluster"
)

// killTimeout is how long a process may take to go after SIGKILL.
const killTimeout = 10 * time.Second

// StopWorkers ends the workers in the folder of the supervisor that had config, and returns
// when they have gone. That supervisor must have stopped or died, and etcd is not needed.
// They get SIGTERM, and SIGKILL after supervisor.stop_timeout or when ctx ends. Their
// topologies are not killed: a supervisor that is started on the folder runs them again.
func StopWorkers(ctx context.Context, config cluster.Config) error {
	config, err := config.Resolve()
	if err != nil {
		return err
	}
	folder, err := folderOf(config)
	if err != nil {
		return err
	}
	if _, err := os.Stat(folder.path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := folder.open(); err != nil {
		return err
	}
	defer folder.close()
	workers, err := folder.workers()
	if err != nil {
		return err
	}
	for _, w := range workers {
		w.Launched = false
		if w.run.Alive {
			_ = w.save(w.record) // the worker is to end even if the disk is full
		}
	}
	ctx, cancel := context.WithTimeout(ctx, config.Supervisor.StopTimeout)
	defer cancel()
	asked := map[*worker]bool{}
	for patience := killTimeout; patience > 0; time.Sleep(pollPeriod) {
		maps.DeleteFunc(workers, func(_ workerID, w *worker) bool {
			w.look()
			return !w.run.Alive
		})
		if len(workers) == 0 {
			return nil
		}
		for _, w := range workers {
			if ctx.Err() != nil {
				w.run.Kill()
			} else if !asked[w] && w.run.PID != 0 {
				asked[w] = true
				w.run.Terminate()
			}
		}
		if ctx.Err() != nil {
			patience -= pollPeriod
		}
	}
	var errs []error
	for _, w := range workers {
		errs = append(errs, fmt.Errorf("the worker of %s with process id %d is still there %v after SIGKILL", w.topology, w.run.PID, killTimeout))
	}
	return errors.Join(errs...)
}
