package multilang

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/galestream/gale/core"
)

func (s *shell) send(v any) error {
	text, err := frame(v)
	if err == nil {
		s.child.send(text)
	}
	return err
}

// answerEmit takes the result of an emit. One that core refused has been reported
// and failed there, and the child is told that it went to no task.
func (s *shell) answerEmit(m *message, tasks []core.TaskID, err error) error {
	switch {
	case errors.Is(err, core.ErrStopped):
		return err
	case !m.wantsTaskIDs():
		return nil
	case s.child.backlog.Load() > 2*MaxMessageSize:
		return errors.New(`it does not read the task ids of its emits; read them, or set "need_task_ids" to false`)
	}
	return s.send(list(tasks))
}

// await returns the next message of a child that owes one.
func (s *shell) await(ctx context.Context) (*message, error) {
	for {
		select {
		case m := <-s.child.inbox:
			return m, s.hear(m)
		case <-s.child.pulses:
			if err := s.checkLife(); err != nil {
				return nil, err
			}
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// catchUp handles the messages that have arrived, without waiting for more.
func (s *shell) catchUp(handle func(*message) error) error {
	for range len(s.child.inbox) + 1 { // one more, to see a closed inbox
		select {
		case m := <-s.child.inbox:
			if err := s.hear(m); err != nil {
				return err
			}
			if err := handle(m); err != nil {
				return err
			}
		default:
			return nil
		}
	}
	return nil
}

func (s *shell) hear(m *message) error {
	s.silence = 0
	return s.child.take(m)
}

// checkLife is called at each pulse while the child owes a message.
func (s *shell) checkLife() error {
	if len(s.child.inbox) > 0 {
		return nil
	}
	// The first pulse may come at once, so it does not count.
	s.silence += s.command.pulse()
	if s.silence-s.command.pulse() >= s.command.Timeout {
		return fmt.Errorf("it has sent nothing for %v and counts as hung; if it is only slow, have it log as it works or raise Command.Timeout", s.command.Timeout)
	}
	return nil
}

// logLevels maps Storm's trace, debug, info, warn and error. Any other is info.
var logLevels = map[string]slog.Level{"0": slog.LevelDebug - 4, "1": slog.LevelDebug, "3": slog.LevelWarn, "4": slog.LevelError}

// note handles the commands that any child may send, and reports whether m is one.
func (s *shell) note(m *message) bool {
	logger := s.task.Logger()
	switch m.Command {
	case "log":
		logger.Log(context.Background(), logLevels[fmt.Sprint(m.Level)], "child's log", "text", m.Msg)
	case "error":
		s.task.Report(s.blame(fmt.Errorf("it reports: %v", m.Msg)))
	case "metrics":
		if s.command.OnMetric != nil {
			s.command.OnMetric(s.task, m.Name, m.Params)
		} else {
			logger.Debug("child's metric", "name", m.Name, "params", m.Params)
		}
	default:
		return false
	}
	return true
}

func errUnknownCommand(m *message, known string) error {
	return fmt.Errorf("unknown command %s; use %s, sync, log, error or metrics", excerpt([]byte(m.Command)), known)
}
