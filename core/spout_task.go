package core

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/galestream/gale/core/internal/tracking"
	"github.com/galestream/gale/internal/backoff"
)

// The back-off of a spout that keeps returning errors or panicking.
const (
	minRetry = 10 * time.Millisecond
	maxRetry = time.Second
)

// maxBurst is the most calls of Next before the executor's next task has a turn.
const maxBurst = 64

// A spoutTask takes one spout instance after another through its life.
type spoutTask struct {
	*taskState
	out        SpoutCollector
	maxPending int

	spout Spout
	spoutHooks
	active   bool // between Activate and Deactivate
	paused   bool // by Job.Deactivate, so it may be activated again
	idle     bool // Next returned ErrIdle, and nothing has woken the task since
	full     bool // that ErrIdle was ErrFull
	finished bool // the spout returned io.EOF, and nothing has failed since

	failures int // in a row; zero after a Next that worked
	retryAt  time.Time

	_ [cacheLine]byte // it is used for every tuple, and must not share a line with another executor's
}

type spoutHooks struct {
	activator   Activator
	deactivator Deactivator
	onAck       AckHandler
	onFail      FailHandler
	receiver    SpoutReceiver
	closer      io.Closer
}

func (t *spoutTask) open() error {
	t.idle = false
	t.finished = false
	t.out.router.closed = false
	return t.begin("Open", func(task *Task) error {
		t.spout = t.component.newSpout()
		f, err := newHookFinder(t.spout)
		if err != nil {
			return err
		}
		opener := hook[Opener](f, exists(f.methods.MethodByName("Open")))
		t.spoutHooks = spoutHooks{
			activator:   hook[Activator](f, exists(f.methods.MethodByName("Activate"))),
			deactivator: hook[Deactivator](f, exists(f.methods.MethodByName("Deactivate"))),
			onAck:       hook[AckHandler](f, exists(f.methods.MethodByName("Ack"))),
			onFail:      hook[FailHandler](f, exists(f.methods.MethodByName("Fail"))),
			receiver:    hook[SpoutReceiver](f, exists(f.methods.MethodByName("Receive"))),
			closer:      hook[io.Closer](f, exists(f.methods.MethodByName("Close"))),
		}
		if f.err != nil || opener == nil {
			return f.err
		}
		return opener.Open(task)
	})
}

func (t *spoutTask) activate() {
	if t.job.aborted() {
		return
	}
	if t.activator != nil {
		if stack, err := guard(t.activator.Activate); err != nil {
			t.job.Abort(t.fatal("Activate", err, stack))
			return
		}
	}
	t.active = true
}

func (t *spoutTask) setPaused(paused bool) {
	if paused == t.paused {
		return
	}
	t.paused = paused
	if !paused {
		t.idle = false
		t.activate()
	} else if t.deactivate() && !t.job.aborted() {
		t.restart()
	}
}

// deactivate leaves a restart to the caller, as the instance may be on its way out.
func (t *spoutTask) deactivate() (panicked bool) {
	if t.active && t.deactivator != nil {
		stack, err := guard(t.deactivator.Deactivate)
		t.report("Deactivate", err, stack)
		panicked = stack != nil
	}
	t.active = false
	return panicked
}

func (t *spoutTask) close() *TaskError {
	t.out.router.closed = true
	t.deactivate()
	return t.end("Close", func() error {
		if t.closer == nil {
			return nil
		}
		return t.closer.Close()
	})
}

// wantsNext reports whether anything but time keeps Next from being called.
func (t *spoutTask) wantsNext() bool {
	return t.active && !t.idle && !t.finished && !t.atMaxPending()
}

func (t *spoutTask) atMaxPending() bool {
	return t.maxPending > 0 && t.out.pending.Len() >= t.maxPending
}

// exhausted reports whether Next has nothing more, unless a tuple fails.
func (t *spoutTask) exhausted() bool { return t.finished || !t.active && !t.paused }

// settled reports whether the task will do nothing more unless it gets a message.
func (t *spoutTask) settled() bool {
	return t.exhausted() && t.out.pending.Len() == 0 && len(t.out.answers) == 0
}

// next calls Next, unless it is backing off, and reports whether it emitted.
func (t *spoutTask) next() bool {
	if t.failures > 0 && time.Now().Before(t.retryAt) {
		return false
	}
	before := t.out.emits
	stack, err := guard(t.burst)
	if t.survive("Next", err, stack) {
		t.failures = 0
	} else {
		t.backOff()
	}
	if t.out.emits == before {
		return false
	}
	t.clearStall()
	return true
}

// burst calls Next for as long as it emits and nothing else needs the executor,
// which spares a busy spout most of the cost of a turn.
func (t *spoutTask) burst() error {
	out, e := &t.out, t.out.executor
	for range maxBurst {
		before := out.emits
		if err := t.spout.Next(out); err != nil {
			return err
		}
		t.failures = 0
		if out.emits == before || len(e.sender.debts) > 0 || len(out.answers) > 0 ||
			e.box.Signalled() || t.job.halted.Load() || !t.wantsNext() {
			break
		}
	}
	return nil
}

func (t *spoutTask) backOff() {
	t.retryAt = time.Now().Add(backoff.Doubling(t.failures, minRetry, maxRetry))
	t.failures++
}

func (t *spoutTask) receive(msg any) {
	if t.receiver == nil {
		t.job.Abort(t.wrap("Receive", errNoReceive(t.spout, msg), nil))
		return
	}
	t.idle = false
	stack, err := guard(func() error { return t.receiver.Receive(msg, &t.out) })
	t.survive("Receive", err, stack)
}

// hear passes on an acker's verdicts, but for those that a restart has forestalled.
func (t *spoutTask) hear(verdicts []tracking.Verdict) {
	for _, v := range verdicts {
		i, ok := t.out.pending.Find(v.Root)
		if !ok || t.job.aborted() {
			continue
		}
		root := *t.out.pending.Value(i)
		t.out.pending.Remove(i)
		if root.began != 0 && v.End == tracking.Acked {
			t.counters.complete.add(t.job, root.began)
		}
		op, stack, err := t.tell(answer{root.id, v.End})
		t.survive(op, err, stack)
	}
}

// answer passes on the answers that are due now. Those that they give rise to
// wait for the next turn, so a spout that emits from Ack cannot shut out signals.
func (t *spoutTask) answer() {
	for n := len(t.out.answers); n > 0 && len(t.out.answers) > 0 && !t.job.aborted(); n-- {
		op, stack, err := t.tell(t.popAnswer())
		t.survive(op, err, stack)
	}
}

func (t *spoutTask) popAnswer() answer {
	answers := t.out.answers
	first := answers[0]
	answers[0] = answer{}
	t.out.answers = answers[1:]
	if len(answers) == 1 {
		t.out.answers = answers[:0] // the usual lone answer reuses its room
	}
	return first
}

// tell calls Ack or Fail.
func (t *spoutTask) tell(a answer) (op string, stack []byte, err error) {
	t.counters.count(a.end)
	t.idle = false
	if a.end == tracking.Acked {
		if t.onAck != nil {
			stack, err = guard(func() error { return t.onAck.Ack(a.id, &t.out) })
		}
		return "Ack", stack, err
	}
	t.finished = false
	if t.onFail != nil {
		stack, err = guard(func() error { return t.onFail.Fail(a.id, &t.out) })
	}
	return "Fail", stack, err
}

// survive acts on what a call returned, and reports whether all was well.
func (t *spoutTask) survive(op string, err error, stack []byte) bool {
	switch {
	case err == nil:
	case err == io.EOF: //nolint:errorlint // A wrapped EOF is a broken input, and must not pass for its end.
		t.finished = true
	case stack == nil && errors.Is(err, ErrIdle):
		t.idle = true
		t.full = errors.Is(err, ErrFull)
	default:
		t.report(op, err, stack)
		if stack != nil && !t.job.aborted() {
			t.restart()
		}
		return false
	}
	return true
}

// failPending gives an instance that is about to go every open answer: its ids
// would mean nothing to the next one.
func (t *spoutTask) failPending() {
	t.out.router.closed = true
	t.out.pending.Rebuild(func(_ tracking.RootID, root pendingRoot) bool {
		t.out.answers = append(t.out.answers, answer{root.id, tracking.Failed})
		return false
	})
	for len(t.out.answers) > 0 {
		op, stack, err := t.tell(t.popAnswer())
		t.report(op, err, stack)
	}
}

// restart replaces the instance.
func (t *spoutTask) restart() {
	t.counters.restarts.Add(1)
	wasActive := t.active
	t.failPending()
	t.record(t.close())

	if err := t.open(); err != nil {
		t.job.Abort(err)
	} else if wasActive {
		t.activate()
	}
}

// noteStall keeps the time since which the task has needed an answer to go on.
func (t *spoutTask) noteStall() {
	switch stalled := t.active && !t.finished && (t.idle && t.full || t.atMaxPending()); {
	case !stalled:
		t.clearStall()
	case t.stalledAt.Load() == 0:
		t.stalledAt.Store(int64(t.job.now()))
		t.job.mesh.noteSpouts(0)
	}
}

func (t *spoutTask) clearStall() {
	if t.stalledAt.Load() != 0 {
		t.stalledAt.Store(0)
		t.job.mesh.noteSpouts(0)
	}
}

// Stalled returns the longest time for which any spout task upstream of this one
// has been unable to emit until it hears an ack or a fail: it is at its max
// pending, or has returned [ErrFull]. A bolt that holds tuples until more come can
// tell from this whether its input has merely paused or is waiting for it.
func (t *Task) Stalled() (longest time.Duration) {
	j := t.state.job
	upstream := []*component{t.state.component}
	for _, c := range slices.Backward(j.topology.components) {
		if !slices.ContainsFunc(upstream, func(below *component) bool { return below.subscribesTo(c) }) {
			continue
		}
		upstream = append(upstream, c)
		for _, id := range c.Tasks {
			if at := j.tasks[id-1].stalledAt.Load(); at != 0 {
				longest = max(longest, time.Duration(int64(j.now())-at))
			}
		}
	}
	return longest
}
