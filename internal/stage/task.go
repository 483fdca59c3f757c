package stage

import (
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state"
)

// task is what every bolt here has: its neighbours, and the attempt that it is in.
type task struct {
	*core.Task
	out *core.Collector
	// coordinator is zero in the topology that serves DRPC calls.
	coordinator core.TaskID
	// awaits has the coordinator's streams that the task subscribes to.
	awaits map[string]bool
	// to has the tasks of each downstream bolt; upstream counts those that send to this one.
	to       map[string][]core.TaskID
	upstream int

	// picked is sendByKey's memory.
	picked [][]int32

	attempt protocol.Attempt
	// failed is set when this task has failed the attempt, and ignores the rest of it.
	failed bool
}

// prepare finds the task's neighbours in the topology.
func (t *task) prepare(ct *core.Task) {
	t.Task, t.to, t.awaits = ct, map[string][]core.TaskID{}, map[string]bool{}
	t.coordinator = lo.FirstOrEmpty(ct.Tasks(protocol.ID))
	for _, component := range ct.Topology().Describe().Components {
		if component.ID != ct.Component() {
			continue
		}
		for _, stream := range component.Streams {
			t.to[stream.Name] = ct.Tasks(stream.Name)
		}
		for _, input := range component.Inputs {
			if input.Source == protocol.ID {
				t.awaits[input.Stream] = true
			} else {
				t.upstream += len(ct.Tasks(input.Source))
			}
		}
	}
}

// serves reports whether the task's batches are DRPC calls, which fail one by one and commit nothing.
func (t *task) serves() bool { return t.coordinator == 0 }

// peers returns the number of tasks in this bolt.
func (t *task) peers() int { return len(t.Tasks(t.Component())) }

// enter reports whether a tuple of an attempt still matters, and whether it is
// the first of that attempt.
func (t *task) enter(a protocol.Attempt) (live, first bool) {
	order := a.Compare(t.attempt)
	if order > 0 {
		t.attempt, t.failed = a, false
	}
	return order >= 0 && !t.failed, order > 0
}

func (t *task) newWork(id protocol.BatchID) *work {
	return &work{
		id: id, ctx: t.Context(), task: t, place: place{Task: t.Index()},
		prepared: protocol.Prepared{Batch: id, Task: int(t.ID())},
		sent:     map[core.TaskID]int{}, combiners: map[*Grouping]*combiner{},
	}
}

func (t *task) emit(bolt string, to core.TaskID, value any) {
	if err := t.out.Stream(bolt).Direct(to).Emit(value); err != nil {
		t.Abort(err) // which changes nothing if an abort is what stopped the emit
	}
}

func (t *task) tell(e protocol.Event) {
	t.Send(t.coordinator, e)
	// The simulation repeats events. An Outbox is no event but a state, and the newest counts.
	if _, isState := e.(protocol.Outbox); !isState && failpoint.Befalls("task/repeat event") {
		time.AfterFunc(0, func() {
			failpoint.Befalls("task/delay")
			t.Send(t.coordinator, e)
		})
	}
}

func (t *task) fail(reader int, err error) {
	if t.failed = true; isStoreFault(err) {
		t.Abort(err) // here, since it is this worker's store that needs mending
		return
	}
	t.tell(protocol.Failed{Attempt: t.attempt, Reader: reader, Err: err})
}

// near returns the indexes of a bolt's tasks that are on this worker.
func (t *task) near(bolt string) []int {
	return lo.FilterMap(t.to[bolt], func(id core.TaskID, i int) (int, bool) { return i, t.Worker(id) == t.Worker(t.ID()) })
}

// StateID converts a batch's id for the store.
func StateID(id protocol.BatchID) state.BatchID {
	return state.BatchID{Txid: id.Txid, Attempt: state.Attempt(id.Attempt)}
}
