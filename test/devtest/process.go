//go:build unix

package devtest

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/samber/lo"
)

// Patience is how long anything is waited for. It allows for a machine under load.
const Patience = 2 * time.Minute

// Eventually repeats try until it succeeds, and otherwise fails the test with its last error.
func Eventually(t testing.TB, try func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	// The pauses grow, so that a long wait takes little from what it waits for.
	pause := 40 * time.Millisecond
	for err := try(); err != nil; err = try() {
		now := <-time.After(pause)
		if now.After(deadline) {
			t.Fatalf("after %v: %v", Patience, err)
		}
		pause = min(pause*5/4, 300*time.Millisecond)
	}
}

// Alive reports whether a process exists and has not ended.
func Alive(pid int) bool {
	if runtime.GOOS == "linux" { // where ps would read about every process
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		return err == nil && !bytes.Contains(status, []byte("\nState:\tZ"))
	}
	state, err := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
	return err == nil && !bytes.HasPrefix(bytes.TrimSpace(state), []byte("Z"))
}

// A Process is a program in the background. The end of the test stops it.
type Process struct {
	PID int

	t     testing.TB
	cmd   *exec.Cmd
	log   string
	ended chan struct{}
}

// environment is the test's own with more, but has none of a cluster that the developer may be using.
func environment(more []string) []string {
	own := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GALE_") })
	return append(own, more...)
}

// Spawn starts a program with further variables in its environment. A test that fails shows its output.
func Spawn(t testing.TB, env []string, program string, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, cmd: exec.Command(program, args...), log: filepath.Join(t.TempDir(), "log"), ended: make(chan struct{})}
	log := lo.Must(os.Create(p.log))
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = environment(env), log, log
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	lo.Must0(log.Close())
	p.PID = p.cmd.Process.Pid
	go func() {
		defer close(p.ended)
		_ = p.cmd.Wait() // the exit code says it all
	}()
	t.Cleanup(func() {
		p.Signal(syscall.SIGCONT)
		p.Signal(syscall.SIGTERM)
		if !p.endsInTime() {
			t.Errorf("%q did not end at SIGTERM", p.cmd.Args)
			p.Signal(syscall.SIGKILL)
			<-p.ended
		}
		output := p.Output()
		if t.Failed() {
			t.Logf("%q:\n%s", p.cmd.Args, output[max(len(output)-6000, 0):])
		}
	})
	return p
}

// Output returns all that it has written so far, to either stream.
func (p *Process) Output() string { return string(lo.Must(os.ReadFile(p.log))) }

// AwaitOutput waits until it has written the text, and fails the test if it ends without.
func (p *Process) AwaitOutput(text string) {
	p.t.Helper()
	Eventually(p.t, func() error {
		ended := p.Ended()
		if strings.Contains(p.Output(), text) {
			return nil
		} else if ended {
			p.t.Fatalf("%q ended without saying %q", p.cmd.Args, text)
		}
		return fmt.Errorf("%q has not said %q", p.cmd.Args, text)
	})
}

// Signal does nothing once the process has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Ended reports whether Wait would return at once.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Wait returns the exit code, or -1 if a signal killed the process.
func (p *Process) Wait() int {
	p.t.Helper()
	if !p.endsInTime() {
		p.t.Fatalf("%q did not end", p.cmd.Args)
	}
	return p.cmd.ProcessState.ExitCode()
}

// End is Signal and then Wait.
func (p *Process) End(signal syscall.Signal) int {
	p.t.Helper()
	p.Signal(signal)
	return p.Wait()
}

func (p *Process) endsInTime() bool {
	select {
	case <-p.ended:
		return true
	case <-time.After(Patience):
		return false
	}
}

// A Result is what came of a command.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Run runs a program to its end, with further variables in its environment.
func Run(t testing.TB, env []string, program string, args ...string) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = environment(env), &stdout, &stderr
	err := cmd.Run()
	if cmd.ProcessState == nil || ctx.Err() != nil {
		t.Fatalf("%q: %v\n%s", cmd.Args, err, &stderr)
	}
	return Result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}
