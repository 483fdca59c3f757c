package multilang

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"
)

// A process is a running program and its pipes. They are made here because
// exec.Cmd closes its own when the program exits, with its last words unread.
type process struct {
	cmd                   *exec.Cmd
	stdin, stdout, stderr *os.File

	exited   chan struct{}
	logged   chan struct{} // closed at the end of standard error
	lastLine string        // of standard error; set before logged is closed
}

// withheld reports whether a variable is kept from children. Gale's own lead to the cluster's
// credentials and tokens, and those of AWS open the blob store.
func withheld(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	if name == "AWS_REGION" || name == "AWS_DEFAULT_REGION" {
		return false
	}
	return strings.HasPrefix(name, "GALE_") || strings.HasPrefix(name, "AWS_")
}

func startProcess(c Command, logger *slog.Logger) (*process, error) {
	if _, err := os.Stat(c.Dir); c.Dir != "" && err != nil { // exec would blame the program
		return nil, fmt.Errorf("the setting Command.Dir: %w", err)
	}
	p := &process{cmd: exec.Command(c.Args[0], c.Args[1:]...), exited: make(chan struct{}), logged: make(chan struct{})}
	p.cmd.Dir = c.Dir
	p.cmd.Env = append(slices.DeleteFunc(p.cmd.Environ(), withheld), c.Env...)
	p.cmd.SysProcAttr = isolation()

	inR, inW, inErr := os.Pipe()
	outR, outW, outErr := os.Pipe()
	logR, logW, logErr := os.Pipe()
	defer closeAll(inR, outW, logW)
	p.cmd.Stdin = inR
	p.cmd.Stdout = outW
	p.cmd.Stderr = logW
	p.stdin = inW
	p.stdout = outR
	p.stderr = logR

	err := errors.Join(inErr, outErr, logErr)
	if err == nil {
		started := make(chan error)
		go p.run(started)
		err = <-started
	}
	if err != nil {
		closeAll(p.stdin, p.stdout, p.stderr)
		return nil, err
	}
	go p.log(logger.With("pid", p.cmd.Process.Pid))
	return p, nil
}

func (p *process) run(started chan<- error) {
	// Linux sends the parent-death signal when the thread that started the child
	// ends, so that thread is kept from other goroutines.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := p.cmd.Start()
	started <- err
	if err != nil {
		return
	}
	_ = p.cmd.Wait() // the result is in ProcessState
	killGroup(p.cmd.Process)
	close(p.exited)
}

// log passes on standard error by lines, and a very long line in pieces.
func (p *process) log(logger *slog.Logger) {
	defer close(p.logged)
	r := bufio.NewReaderSize(p.stderr, 16<<10)
	for {
		line, _, err := r.ReadLine()
		if err != nil {
			return
		}
		if len(bytes.TrimSpace(line)) > 0 {
			p.lastLine = string(line)
			logger.Warn("child's standard error", "text", p.lastLine)
		}
	}
}

// lastWords bounds the wait for a pipe that some descendant outside the child's
// process group may hold open.
const lastWords = time.Second

// end closes the program's input, gives it grace to exit unless ctx ends, and
// then kills it. It may be called again.
func (p *process) end(ctx context.Context, grace time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	closeAll(p.stdin)
	select {
	case <-p.exited:
	case <-ctx.Done():
		_ = p.cmd.Process.Kill() // fails if it has just exited
		<-p.exited
	}
	select {
	case <-p.logged:
	case <-time.After(lastWords):
	}
	closeAll(p.stdout, p.stderr)
	<-p.logged
}

// exitError ends a program whose output has ended, and says how it went.
func (p *process) exitError() error {
	p.end(context.Background(), lastWords)
	text := "it ended (" + p.cmd.ProcessState.String() + ")"
	if p.lastLine != "" {
		text += " after writing " + excerpt([]byte(p.lastLine)) + " to standard error"
	}
	return errors.New(text)
}

func closeAll(pipes ...*os.File) {
	for _, f := range pipes {
		_ = f.Close() // a pipe has nothing to flush, and may be nil or closed already
	}
}
