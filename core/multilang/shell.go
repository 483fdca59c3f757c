package multilang

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/internal/backoff"
)

const (
	minBackoff = 100 * time.Millisecond
	maxBackoff = 5 * time.Second
	steadyLife = 10 * time.Second // a child that lived this long resets the back-off
	exitGrace  = 2 * time.Second  // for a child to exit by itself at a graceful end
)

// A shell is what a spout and a bolt have in common: the life of one child.
type shell struct {
	command Command
	eager   bool // the child speaks unasked

	// backoffs hands a task's failures from an instance to its successor. The key
	// is the task's logger, which outlasts restarts and, unlike the id, differs
	// between two runs of one topology.
	backoffs *sync.Map

	task    *core.Task
	self    core.Component
	hello   handshake
	retired bool // the task is being restarted
	waking  atomic.Bool

	failures int       // of children in a row
	startAt  time.Time // when the child started or, if there is none, when one may
	child    *child
	silence  time.Duration // counted in pulses, so a stalled parent blames no child
}

// wakeUp is the message with which a task gets its executor's attention.
type wakeUp struct{}

func (s *shell) wake() {
	if !s.waking.Swap(true) {
		s.task.Send(s.task.ID(), wakeUp{})
	}
}

// open starts the child, unless this instance follows a failure and must wait.
func (s *shell) open(task *core.Task) (err error) {
	s.task = task
	if s.command, err = s.command.resolve(); err != nil {
		return err
	}
	s.self, s.hello.Context = describe(task)
	if s.self.Kind == core.KindBasicBolt {
		return errors.New("a child acks for itself; declare it with Builder.Bolt, not BasicBolt")
	}
	if s.hello.Conf, err = toJSON(stormConf(task, s.self, s.command), 0); err != nil {
		return fmt.Errorf("the setting Command.Conf: %w", err)
	}
	if failures, ok := s.backoffs.LoadAndDelete(task.Logger()); ok {
		s.failures = failures.(int)
		s.backOff()
		return nil
	}
	return s.start()
}

func (s *shell) start() error {
	if err := s.launch(); err != nil {
		return errors.Join(s.blame(fmt.Errorf("could not start: %w", err)), s.stop(0))
	}
	s.startAt = time.Now()
	return nil
}

func (s *shell) launch() error {
	temp, err := filepath.Abs(os.TempDir()) // the child may work in another folder
	if err != nil {
		return err
	}
	if s.hello.PIDDir, err = os.MkdirTemp(temp, "gale-pids-"); err != nil {
		return err
	}
	p, err := startProcess(s.command, s.task.Logger())
	if err != nil {
		return err
	}
	s.child = attach(p, s.command.pulse(), s.eager, s.wake)
	s.silence = 0
	if err := s.send(s.hello); err != nil {
		return err
	}
	for {
		switch m, err := s.await(s.task.Context()); {
		case err != nil:
			return err
		case m.PID != 0:
			return nil
		case !s.note(m):
			return fmt.Errorf("it answered the handshake with %q, not with its pid", m.Command)
		}
	}
}

// revive starts a child if one is missing and due, and reports whether one runs.
func (s *shell) revive() bool {
	if s.child == nil && !s.retired && !time.Now().Before(s.startAt) {
		if err := s.start(); err != nil && s.task.Context().Err() == nil {
			s.task.Report(err)
			s.backOff()
		}
	}
	return s.child != nil
}

// backOff counts a failure, and puts off the next start.
func (s *shell) backOff() {
	s.startAt = time.Now().Add(backoff.Doubling(s.failures, minBackoff, maxBackoff))
	s.failures++
}

// restart kills the child and has the task restarted, unless it is ending anyway.
func (s *shell) restart(cause error) {
	cause = errors.Join(s.blame(cause), s.stop(0))
	s.retired = true
	if s.task.Context().Err() != nil {
		return
	}
	if time.Since(s.startAt) >= steadyLife {
		s.failures = 0
	}
	s.backoffs.Store(s.task.Logger(), s.failures)
	s.task.Restart(cause)
}

func (s *shell) stop(grace time.Duration) error {
	if s.child != nil {
		s.child.stop(s.task.JobContext(), grace)
	}
	dir := s.hello.PIDDir
	s.child = nil
	s.hello.PIDDir = ""
	return os.RemoveAll(dir)
}

// graceful reports, during Close or Cleanup, whether the end is not an abort.
func (s *shell) graceful() bool { return errors.Is(context.Cause(s.task.Context()), core.ErrStopped) }

// blame leaves out the arguments, which may be long or secret.
func (s *shell) blame(err error) error {
	return fmt.Errorf("child %s: %w", filepath.Base(s.command.Args[0]), err)
}
