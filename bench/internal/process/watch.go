package process

import (
	"errors"
	"os/exec"
	"time"
)

// ErrCapped is the error of a process that was killed for its memory.
var ErrCapped = errors.New("killed for passing the cap on memory")

// Watch runs a process to its end, and returns its cost and the peak of its anonymous
// memory in bytes. It kills a process that passes limit, unless that is zero. It needs Linux.
func Watch(cmd *exec.Cmd, limit int64) (cost Cost, peak int64, err error) {
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return Cost{}, 0, err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()

	// The kernel keeps no peak of anonymous memory, so it is sampled.
	samples := time.Tick(10 * time.Millisecond)
	capped := false
	for {
		select {
		case <-samples:
			anonymous, _ := Memory(cmd.Process.Pid, "RssAnon") // 0 once it has ended
			peak = max(peak, anonymous)
			if limit > 0 && peak > limit {
				capped = true
				_ = cmd.Process.Kill() // It fails only if the process has ended.
			}
		case err := <-ended:
			if capped {
				err = ErrCapped
			}
			cpu := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			return Cost{Wall: time.Since(began), CPU: cpu}, peak, err
		}
	}
}
