package core

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/galestream/gale/core/internal/tracking"
)

// A BatchBolt processes one task's share of one batch. It may also implement
// [Preparer] and [Cleaner]; Cleanup follows Finish, or the batch's failure.
//
// Each tuple that a spout or an ordinary bolt sends to a batch bolt begins a
// batch, and its first field is the batch's id. What batch bolts emit while they
// handle the batch is part of it, and must begin with the same id if another
// batch bolt is to get it. Two batches with one id, such as a replay and the
// attempt that failed, are kept apart.
//
// Emits are anchored and inputs are acked without the bolt's help, and the first
// tuple's trees are complete only after every Finish. An error or a panic fails
// them. When they fail or time out, the batch's instances are dropped, and no
// task is told to finish a batch of which it may have missed a part.
type BatchBolt interface {
	// Execute handles one tuple of the batch.
	Execute(in Tuple, out *Collector) error

	// Finish is called once the task has had all its tuples of the batch. Every
	// task of every batch bolt that the batch can reach is called, even one that
	// got no tuples.
	Finish(id any, out *Collector) error
}

// A batchTag travels with every tuple of one attempt at a batch.
type batchTag struct {
	attempt uint64  // random
	start   *stream // of the tuple that began the batch
	id      any
	wire    []byte // all that, encoded, if another worker has tasks of a batch bolt
}

// A mark follows a sender's last tuple of a batch to every task of the batch
// bolts that subscribe to it. Tuples between two tasks keep their order, so a
// task has the whole batch when it has a mark from each sender. Marks are
// anchored, which holds the trees open until the last Finish.
type mark uint8

const (
	noMark     mark = iota // an ordinary tuple
	markWhole              // the sender has sent all its share
	markBroken             // the sender has dropped the batch
)

// planBatches works out who sends marks to whom, and how many each task awaits.
func (t *Topology) planBatches() {
	for _, c := range t.components {
		if c.Kind != KindBatchBolt {
			continue
		}
		c.marks = make(map[*stream]int)
		for _, in := range c.Inputs {
			source := t.byID[in.Source]
			s := source.outputs[source.streamIndex(in.Stream)]
			s.batchTasks = append(s.batchTasks, c.Tasks...)
			if source.Kind != KindBatchBolt {
				c.marks[s]++
			} else if !slices.Contains(source.batchTasks, c.Tasks[0]) {
				source.batchTasks = append(source.batchTasks, c.Tasks...)
				for start := range source.marks {
					c.marks[start] += len(source.Tasks)
				}
			}
		}
		for _, e := range c.Executors {
			t.batchExecutors = append(t.batchExecutors, e.Tasks[0])
		}
	}
}

// tag returns the origin for a tuple that a batch bolt will get: in the batch
// that the sender is handling, or else in a new one.
func (r *router) tag(s *stream, id any) (*origin, error) {
	tag := r.batch
	switch {
	case r.task.component.Kind != KindBatchBolt:
		tag = &batchTag{attempt: tracking.NewID(), start: s, id: id}
	case tag == nil:
		return nil, errors.New("a batch bolt can add to a batch only from Execute and Finish")
	case !r.sameID(id, tag.id):
		return nil, fmt.Errorf("field %q is %#v, but the first field must be the batch's id, %#v", s.Fields[0], id, tag.id)
	}
	return &origin{stream: s, task: r.task.id, batch: tag}, nil
}

// sameID compares as a fields grouping does where it can, since an id that has
// been serialized, such as a time, may be equal to its original in no other way.
func (r *router) sameID(a, b any) bool {
	if reflect.DeepEqual(a, b) {
		return true
	}
	hashA, errA := r.hasher.Hash([]any{a}, []int{0})
	hashB, errB := r.hasher.Hash([]any{b}, []int{0})
	return errA == nil && errB == nil && hashA == hashB
}

// sendMarks is send for the end of a batch.
func (r *router) sendMarks(tasks []TaskID, tag *batchTag, m mark, parents []*tracking.Node) (overdrawn bool) {
	r.next.tuple = Tuple{from: &origin{task: r.task.id, batch: tag, mark: m}}
	return r.deliver(tasks, parents)
}

// dropBatches tells the batch bolts of trees that have failed.
func (j *Job) dropBatches(verdicts []tracking.Verdict) {
	if len(j.topology.batchExecutors) == 0 {
		return
	}
	roots := make(map[tracking.RootID]bool)
	for _, v := range verdicts {
		if v.End != tracking.Acked {
			roots[v.Root] = true
		}
	}
	if len(roots) == 0 {
		return
	}
	for _, to := range j.topology.batchExecutors {
		j.transport.sendSignal(signal{kind: signalDrop, to: to, msg: roots})
	}
}
