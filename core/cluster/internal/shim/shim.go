// Package shim runs a worker so that it needs nothing of the process that started it.
//
// Each worker is the child of a shim: a copy of the starting program, in a session of
// its own, that does nothing but write the worker's output to a bounded log and record
// how the worker ended. All that is known of the two is in one folder, so any later
// process can take them over.
package shim

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/galestream/gale/core/cluster/internal/atomicfile"
	"github.com/galestream/gale/core/cluster/internal/process"
)

const (
	// argv0 is the name under which [Start] runs the program, and by which [Main] knows a shim.
	argv0 = "gale-shim"

	lockFile = "lock"
	runFile  = "run.json"
)

// ErrRunning is Start's error for a folder whose worker has not ended.
var ErrRunning = errors.New("the last worker is still running")

// A Command is a worker to start.
type Command struct {
	Path      string
	Args, Env []string
	// Dir is the working directory.
	Dir string
	// LogSize is the most bytes in each of the log's two files.
	LogSize int64
}

// A Run is one life of a worker.
type Run struct {
	PID int `json:"pid"`
	// Birth tells the process from any other that has had its id.
	Birth string `json:"birth"`
	// Exit says how it ended, and is empty if that is not known. Clean means with status 0.
	Exit  string `json:"exit,omitempty"`
	Clean bool   `json:"clean,omitempty"`
	// Alive holds until both the worker and its shim have gone.
	Alive bool `json:"-"`
}

var enabled atomic.Bool

// Main never returns in a process that [Start] has started. In any other it returns at once.
func Main() {
	if len(os.Args) >= 4 && os.Args[0] == argv0 {
		os.Exit(runWorker(os.Args[1], os.Args[2], os.Args[3:]))
	}
	enabled.Store(true)
}

// Enabled reports whether the program has called [Main]. If it has not, it must not call
// [Start]: the copy would do the program's ordinary work a second time.
func Enabled() bool { return enabled.Load() }

// Start starts a worker whose log and records are in folder. The caller must Wait for
// the shim that it returns, or else Release it.
func Start(folder string, command Command) (*os.Process, error) {
	// The shim inherits the lock, so the folder is never unlocked between here and its end.
	lock, err := tryLock(filepath.Join(folder, lockFile))
	if err != nil {
		return nil, err
	}
	defer func() { _ = lock.Close() }() // nothing was written
	if readRun(folder).Alive {
		return nil, ErrRunning
	}
	if err := writeRun(folder, Run{}); err != nil {
		return nil, err
	}
	// This path leads to the running program even after an upgrade has replaced its file.
	self := "/proc/self/exe"
	if runtime.GOOS != "linux" {
		if self, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	cmd := &exec.Cmd{
		Path:       self,
		Args:       append([]string{argv0, folder, strconv.FormatInt(command.LogSize, 10), command.Path}, command.Args...),
		Env:        command.Env,
		Dir:        command.Dir,
		ExtraFiles: []*os.File{lock},
	}
	process.Detach(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return cmd.Process, nil
}

// Look returns the newest run of folder's worker, which is zero if there was none.
func Look(folder string) Run {
	// The lock comes first: once it is free, the record is final.
	lock, err := tryLock(filepath.Join(folder, lockFile))
	if err == nil {
		_ = lock.Close() // nothing was written
	}
	run := readRun(folder)
	run.Alive = run.Alive || errors.Is(err, ErrRunning)
	return run
}

// Refresh is [Look], but does not lose sight of a worker whose folder has been deleted.
func (r Run) Refresh(folder string) Run {
	now := Look(folder)
	if now.PID == 0 && r.PID != 0 {
		now.PID = r.PID
		now.Birth = r.Birth
		now.Alive = r.exists()
	}
	return now
}

// Terminate asks the worker to end. It does nothing to another process that has its id.
func (r Run) Terminate() {
	if r.exists() {
		process.Terminate(r.PID)
	}
}

// Kill ends the worker, and the processes that it started.
func (r Run) Kill() {
	if r.exists() {
		process.KillGroup(r.PID)
	}
}

func (r Run) exists() bool { return r.Birth != "" && process.Birth(r.PID) == r.Birth }

func readRun(folder string) (run Run) {
	// A record that is missing or damaged names no process.
	if data, err := os.ReadFile(filepath.Join(folder, runFile)); err != nil || json.Unmarshal(data, &run) != nil {
		return Run{}
	}
	run.Alive = run.exists()
	return run
}

func writeRun(folder string, run Run) error {
	return atomicfile.WriteJSON(filepath.Join(folder, runFile), run)
}

// runWorker is a shim's whole life, and returns its exit status.
func runWorker(folder, logSize string, argv []string) int {
	keepLockPrivate()
	// Ignoring these would have the worker inherit that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	size, err := strconv.ParseInt(logSize, 10, 64)
	if err != nil {
		return 2
	}
	log := &logWriter{folder: folder, limit: max(size, 1)}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.WaitDelay = 500 * time.Millisecond // for children of the worker that hold its output open
	process.Detach(cmd)

	var run Run
	if err := cmd.Start(); err != nil {
		run.Exit = err.Error()
	} else {
		run = Run{PID: cmd.Process.Pid, Birth: process.Birth(cmd.Process.Pid)}
		if err := writeRun(folder, run); err != nil {
			process.KillGroup(run.PID) // nobody could find it again
		}
		_ = cmd.Wait() // the state says how it ended
		process.KillGroup(run.PID)
		run.Exit = cmd.ProcessState.String()
		run.Clean = cmd.ProcessState.Success()
	}
	log.endLine()
	fmt.Fprintf(log, "%s%d ended at %s: %s\n", notePrefix, run.PID, time.Now().UTC().Format(time.RFC3339), run.Exit)
	if writeRun(folder, run) != nil {
		return 1
	}
	return 0
}
