package task

import (
	"errors"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state"
)

// Spec describes a bolt.
type Spec interface {
	// Bolt returns the maker of its tasks on one worker.
	Bolt(*Budget) func() core.Bolt
}

// Group is what the tasks of one bolt on one worker share.
type Group struct {
	budget  *Budget
	barrier barrier
}

// NewGroup returns a group with no tasks yet.
func NewGroup(budget *Budget) *Group { return &Group{budget: budget} }

// Task is what every task of the engine has: its neighbours, and the attempt that it is in.
type Task struct {
	*core.Task
	// Out must be set to the collector of each call of the bolt.
	Out *core.Collector
	// SkipsIdle may be set if the task sends to one bolt, which hears from no other, and has
	// nothing to do in a batch that brings it no part.
	SkipsIdle bool
	// SpillsTo may be set if all of the task's rows come by key, and its Handler takes them with Work.EachRange.
	SpillsTo *state.Store

	group *Group
	// coordinator is zero in the topology that serves DRPC calls.
	coordinator core.TaskID
	// subscribed has the coordinator's streams that the task gets.
	subscribed map[string]bool
	// downstream has the tasks of each bolt that this one sends to.
	downstream map[string][]core.TaskID
	// upstream counts the tasks that send to this one, peers those of this bolt, and siblings its peers on this worker.
	upstream, peers, siblings int
	// sorted is SendByShard's memory, and picked SendByKey's.
	sorted []int32
	picked [][]int32

	attempt newestAttempt
	// failed is set when this task has failed the attempt, and ignores the rest of it.
	failed bool
}

// NewTask finds a task's neighbours in the topology.
func (g *Group) NewTask(ct *core.Task) *Task {
	t := &Task{Task: ct, group: g, downstream: map[string][]core.TaskID{}, subscribed: map[string]bool{}}
	t.coordinator = lo.FirstOrEmpty(ct.Tasks(protocol.ID))
	t.peers = len(ct.Tasks(ct.Component()))
	t.siblings = len(t.Near(ct.Component()))
	own, _ := lo.Find(ct.Topology().Describe().Components, func(c core.Component) bool { return c.ID == ct.Component() })
	for _, stream := range own.Streams {
		t.downstream[stream.Name] = ct.Tasks(stream.Name)
	}
	for _, input := range own.Inputs {
		if input.Source == protocol.ID {
			t.subscribed[input.Stream] = true
		} else {
			t.upstream += len(ct.Tasks(input.Source))
		}
	}
	return t
}

// ServesCalls reports whether the task's batches are DRPC calls, which fail one by one and commit nothing.
func (t *Task) ServesCalls() bool { return t.coordinator == 0 }

// Peers returns the number of tasks in this bolt.
func (t *Task) Peers() int { return t.peers }

// Width returns the number of tasks in a bolt downstream.
func (t *Task) Width(bolt string) int { return len(t.downstream[bolt]) }

// Near returns the indexes of a bolt's tasks that are on this worker.
func (t *Task) Near(bolt string) []int {
	return lo.FilterMap(t.Tasks(bolt), func(id core.TaskID, i int) (int, bool) { return i, t.Worker(id) == t.Worker(t.ID()) })
}

// Share returns how much the task may hold at once beyond its inbox, such as in a combiner or in a step of timers.
func (t *Task) Share() Limit { return t.group.budget.step(t.siblings) }

// Attempt returns the newest attempt that the task has heard of.
func (t *Task) Attempt() protocol.Attempt { return t.attempt.Attempt }

// Failed reports whether the task has failed that attempt.
func (t *Task) Failed() bool { return t.failed }

// Enter reports whether a tuple of an attempt still matters, and whether it is the first of that attempt.
func (t *Task) Enter(a protocol.Attempt) (live, first bool) {
	live, first = t.attempt.enter(a)
	if first {
		t.failed = false
	}
	return live && !t.failed, first
}

// newestAttempt is the newest that its owner has heard of. Whatever belongs to an older one is ignored.
type newestAttempt struct{ protocol.Attempt }

// enter reports whether an attempt is the newest, and whether it was unknown until now.
func (n *newestAttempt) enter(a protocol.Attempt) (live, first bool) {
	order := a.Compare(n.Attempt)
	if order > 0 {
		n.Attempt = a
	}
	return order >= 0, order > 0
}

func (t *Task) emit(bolt string, to core.TaskID, value any) {
	if err := t.Out.Stream(bolt).Direct(to).Emit(value); err != nil {
		t.Abort(err) // which changes nothing if an abort is what stopped the emit
	}
}

// Tell sends the coordinator an event. Any goroutine may call it.
func (t *Task) Tell(e protocol.Event) {
	t.Send(t.coordinator, e)
	// The simulation repeats events. An Outbox is no event but a state, and the newest counts.
	if _, isState := e.(protocol.Outbox); !isState && failpoint.Befalls("task/repeat event") {
		time.AfterFunc(0, func() {
			failpoint.Befalls("task/delay")
			t.Send(t.coordinator, e)
		})
	}
}

// Fail ends the attempt. reader is the coordinator's number for the task, or protocol.NoReader.
func (t *Task) Fail(reader int, err error) {
	t.failed = true
	switch {
	case isStoreFault(err):
		t.Abort(err) // here, since it is this worker's store that needs mending
	case errors.Is(err, errOverflow):
		failpoint.Befalls("step/overflow")
		t.Tell(protocol.Overflowed{Attempt: t.Attempt()})
	default:
		t.Tell(protocol.Failed{Attempt: t.Attempt(), Reader: reader, Err: err})
	}
}
