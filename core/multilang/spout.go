package multilang

import (
	"encoding/json"
	"sync"

	"github.com/galestream/gale/core"
)

// Spout returns a factory, for [core.Builder.Spout], of spouts that each run the
// command. The protocol has no end of input, so they run until they are stopped.
func Spout(command Command) func() core.Spout {
	backoffs := new(sync.Map)
	return func() core.Spout { return &spout{shell: shell{command: command, backoffs: backoffs}} }
}

type spout struct {
	shell
	out    *core.SpoutCollector
	active bool // as the child was last told
}

type spoutCommand struct {
	Command string          `json:"command"`
	ID      json.RawMessage `json:"id,omitempty"`
}

func (s *spout) Open(task *core.Task) error { return s.open(task) }

// Next also activates the child, which may emit in answer: Activate would have
// no collector for that.
func (s *spout) Next(out *core.SpoutCollector) error {
	s.out = out
	if !s.revive() {
		return nil
	}
	if !s.active {
		s.active = true
		s.ask("activate", nil)
	}
	s.ask("next", nil)
	return nil
}

func (s *spout) Ack(id any, _ *core.SpoutCollector) error {
	s.ask("ack", id.(json.RawMessage))
	return nil
}

func (s *spout) Fail(id any, _ *core.SpoutCollector) error {
	s.ask("fail", id.(json.RawMessage))
	return nil
}

func (s *spout) Deactivate() error {
	if s.active {
		s.active = false
		s.ask("deactivate", nil)
	}
	return nil
}

// Receive notices what happens while the child is asked nothing, such as its exit.
func (s *spout) Receive(_ any, out *core.SpoutCollector) error {
	s.waking.Store(false)
	s.out = out
	if s.child != nil {
		if err := s.catchUp(s.handle); err != nil {
			s.restart(err)
		}
	}
	return nil
}

func (s *spout) Close() error {
	if s.graceful() {
		return s.stop(exitGrace)
	}
	return s.stop(0)
}

func (s *spout) ask(command string, id json.RawMessage) {
	if s.child == nil || s.task.Context().Err() != nil {
		return
	}
	if err := s.converse(spoutCommand{command, id}); err != nil {
		s.restart(err)
	}
}

// converse sends a command and handles the answer, up to its sync.
func (s *spout) converse(command spoutCommand) error {
	// pystorm follows every error report with a sync. A spare one must not pass
	// for the answer to this command.
	if err := s.catchUp(s.handle); err != nil {
		return err
	}
	if err := s.send(command); err != nil {
		return err
	}
	for {
		m, err := s.await(s.task.Context())
		if err != nil || m.Command == "sync" {
			return err
		}
		if err := s.handle(m); err != nil {
			return err
		}
	}
}

func (s *spout) handle(m *message) error {
	switch {
	case m.Command == "emit":
		e := s.out.Stream(m.Stream)
		if m.Task != 0 {
			e = e.Direct(m.Task)
		}
		if m.hasID() {
			e = e.Track(m.ID)
		}
		tasks, err := e.EmitTasks(m.Tuple...)
		return s.answerEmit(m, tasks, err)
	case m.Command == "sync" || s.note(m):
		return nil
	}
	return errUnknownCommand(m, "emit")
}
