package core

import (
	"cmp"
	"errors"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/internal/tracking"
	"github.com/galestream/gale/core/provider"
)

// The pause before polling spouts that had nothing. It grows slowly, so that
// the delay it adds stays a small part of the time the source has been quiet.
const (
	minPause = time.Millisecond
	maxPause = 50 * time.Millisecond
)

// How many emits may find a queue full before one blocks. Next is not called in
// debt, so it needs only one; acks and messages keep coming, and need more.
const (
	nextOverdraft     = 1
	callbackOverdraft = 64
)

// A spoutExecutor runs consecutive tasks of one spout.
type spoutExecutor struct {
	job      *Job
	box      *mailbox[envelope] // gets signals only
	sender   *sender
	tasks    []*spoutTask
	signals  []signal
	notifier endNotifier
	stopping bool // the tasks are deactivated for good
	closing  bool
	busy     bool // counted in the job's busySpouts

	turn      int // the task to poll next
	overdrawn int // emits that found a queue full since the sender was last clear
	overdraft int // how many there may be
	pause     time.Duration

	_ [cacheLine]byte // it is used for every tuple, and must not share a line with another executor's
}

func newSpoutExecutor(j *Job, c *component, ids []TaskID, box *mailbox[envelope]) *spoutExecutor {
	e := &spoutExecutor{job: j, box: box, sender: newSender(j), notifier: newEndNotifier(j, c), overdraft: callbackOverdraft, pause: minPause}
	for _, id := range ids {
		s := j.newTaskState(c, id)
		e.tasks = append(e.tasks, &spoutTask{
			taskState:  s,
			out:        SpoutCollector{router: newRouter(s, e.sender), executor: e},
			maxPending: cmp.Or(c.MaxPending, j.config.MaxSpoutPending),
		})
	}
	e.setBusy(true)
	return e
}

// busyChange returns what to add to a count of busy spouts when one has become busy, or has ceased to be.
func busyChange(busy bool) int64 {
	if busy {
		return 1
	}
	return -1
}

func (e *spoutExecutor) setBusy(busy bool) {
	if busy != e.busy {
		e.busy = busy
		change := busyChange(busy)
		e.job.busySpouts.Add(change)
		e.job.mesh.noteSpouts(change)
	}
}

func (e *spoutExecutor) open() error {
	for _, t := range e.tasks {
		if err := t.open(); err != nil {
			return err
		}
	}
	return nil
}

func (e *spoutExecutor) close() {
	e.box.Close()
	lost := e.job.mesh != nil && errors.Is(e.job.cause(), provider.ErrEpochEnded)
	for _, t := range e.tasks {
		if t.task == nil {
			continue
		}
		if lost {
			t.failPending()
		}
		e.job.noteEndError(t.taskState, t.close())
	}
}

// finished reports whether every task has come to the end of its input.
func (e *spoutExecutor) finished() bool {
	return lo.EveryBy(e.tasks, func(t *spoutTask) bool { return t.finished })
}

func (e *spoutExecutor) run() {
	for _, t := range e.tasks {
		t.activate()
		t.setPaused(e.job.beginPaused)
	}
	timer := time.NewTimer(maxPause)
	defer timer.Stop()
	for !e.job.aborted() {
		if e.box.Signalled() {
			e.attend()
		}
		for _, t := range e.tasks {
			if len(t.out.answers) > 0 {
				t.answer()
			}
		}
		if e.poll() {
			e.pause = minPause
		} else if !e.wait(timer) {
			return
		}
	}
}

func (e *spoutExecutor) attend() {
	e.signals = e.box.TakeSignals(e.signals)
	defer clear(e.signals)
	e.setBusy(true)
	for _, s := range e.signals {
		if e.job.aborted() {
			return
		}
		t := e.tasks[s.to-e.tasks[0].id]
		switch s.kind {
		case signalVerdicts:
			t.hear(s.msg.([]tracking.Verdict))
		case signalMessage:
			t.receive(s.msg)
		case signalWake:
			t.waking.Store(false)
			t.idle = false
		case signalRestart:
			if t.accept(s.msg.(restartOrder)) {
				t.backOff()
				t.restart()
			}
		case signalActivate, signalDeactivate:
			for _, t := range e.tasks {
				if !e.stopping {
					t.setPaused(s.kind == signalDeactivate)
				}
			}
		case signalStop, signalClose:
			e.stopping = true
			e.closing = e.closing || s.kind == signalClose
			for _, t := range e.tasks {
				t.paused = false
				t.deactivate()
			}
		}
	}
}

// poll gives each task a turn at Next while there is room downstream, and
// reports whether any emitted.
func (e *spoutExecutor) poll() (emitted bool) {
	for range e.tasks {
		if len(e.sender.debts) > 0 && !e.sender.clear() || e.job.aborted() {
			break
		}
		e.overdrawn = 0
		t := e.tasks[e.turn]
		e.turn++
		if e.turn == len(e.tasks) {
			e.turn = 0
		}
		if t.wantsNext() {
			e.overdraft = nextOverdraft
			emitted = t.next() || emitted
			e.overdraft = callbackOverdraft
		}
	}
	return emitted
}

// overdraw is called by an emit that found a queue full.
func (e *spoutExecutor) overdraw() error {
	e.overdrawn++
	if e.overdrawn <= e.overdraft {
		return nil
	}
	e.overdrawn = 0
	return e.sender.wait()
}

// wait blocks until there may be work, and reports whether to go on.
func (e *spoutExecutor) wait(timer *time.Timer) bool {
	settled := true
	polling := false
	for _, t := range e.tasks {
		if len(t.out.answers) > 0 {
			return true
		}
		settled = settled && t.settled()
		polling = polling || t.wantsNext()
		t.noteStall()
	}
	e.announceEnd()
	e.setBusy(!settled)
	if settled && e.closing {
		return false
	}
	if !e.box.Park(settled) {
		return true
	}

	var due <-chan time.Time
	if polling && len(e.sender.debts) == 0 {
		timer.Reset(e.pause)
		due = timer.C
	}
	select {
	case <-e.box.Bell:
	case <-e.sender.room:
	case <-due:
		e.pause = min(e.pause+e.pause/8, maxPause)
	case <-e.job.ctx.Done():
	}
	return true
}
