package core

import (
	"cmp"
	"fmt"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/internal/queue"
	"github.com/galestream/gale/core/internal/tracking"
)

// An executor is the work of one goroutine. close follows open even if that
// failed, and cleans up the tasks that were set up.
type executor interface {
	open() error
	run()
	close()
}

// A runner is the job's hold on one executor.
type runner struct {
	executor
	address TaskID // of its first task
	stage   int    // its component's place in the topological order
	spout   bool
	opened  chan struct{}
	ended   chan struct{}
}

// makeExecutors makes this worker's executors and the transport that joins them. Ackers
// take the task ids after those of the components.
func (j *Job) makeExecutors() {
	ids := 1 + j.topology.tasks + j.config.Ackers
	local := &localTransport{tuples: make([]*mailbox[envelope], ids), acks: make([]*mailbox[tracking.Event], ids)}
	j.transport = local
	if j.mesh != nil {
		j.transport = j.mesh
		j.mesh.local = local
	}
	add := func(e executor, address TaskID, stage int, spout bool) {
		j.runners = append(j.runners, &runner{e, address, stage, spout, make(chan struct{}), make(chan struct{})})
	}

	for stage, c := range j.topology.components {
		for _, e := range c.Executors {
			if j.mesh.remote(e.Tasks[0]) {
				j.addTaskStates(c, e.Tasks)
				continue
			}
			box := queue.NewMailbox[envelope, signal](j.queueSize(c), &j.activity)
			for _, id := range e.Tasks {
				local.tuples[id] = box
			}
			if c.Kind == KindSpout {
				add(newSpoutExecutor(j, c, e.Tasks, box), e.Tasks[0], stage, true)
			} else {
				add(newBoltExecutor(j, c, e.Tasks, box), e.Tasks[0], stage, false)
			}
		}
	}
	for id := TaskID(1 + j.topology.tasks); int(id) < ids; id++ {
		if !j.mesh.remote(id) {
			local.acks[id] = queue.NewMailbox[tracking.Event, signal](ackerQueueSize, &j.activity)
			add(&ackerExecutor{j, local.acks[id], new(tracking.Acker)}, id, len(j.topology.components), false)
		}
	}
}

// addTaskStates makes room for the counts of tasks that do not run here.
func (j *Job) addTaskStates(c *component, tasks []TaskID) {
	for _, id := range tasks {
		j.newTaskState(c, id)
	}
}

func (j *Job) queueSize(c *component) int { return cmp.Or(c.QueueSize, j.config.QueueSize) }

// launch starts the job's goroutines and reports whether every task, on every
// worker, was set up. No task runs until the caller closes begin.
func (j *Job) launch() bool {
	j.makeExecutors()
	if j.mesh != nil {
		j.mesh.connect()
	}
	for _, r := range j.runners {
		go j.execute(r)
	}
	go j.supervise()
	for _, r := range j.runners {
		j.await(r.opened)
	}
	if j.mesh != nil && !j.aborted() {
		j.mesh.awaitOpened()
		j.mesh.announceEpoch()
	}
	return !j.aborted()
}

func (j *Job) execute(r *runner) {
	defer close(r.ended)
	defer r.close()
	returned := false
	defer func() {
		if !returned {
			j.Abort(fmt.Errorf("the executor of task %d was ended by runtime.Goexit; return an error instead", r.address))
		}
	}()

	if j.config.Background {
		toBackground()
	}
	if err := r.open(); err != nil {
		j.Abort(err)
	}
	close(r.opened)
	if j.await(j.begin) {
		r.run()
	}
	returned = true
}

// supervise ends the job once it is quiet or aborted. A timer's message or a
// Cleanup can still make tuples after that, so a component is closed only when
// all before it have ended.
func (j *Job) supervise() {
	if j.mesh != nil {
		j.mesh.supervise()
	} else {
		j.await(j.activity.Quiet)
		for stage := range len(j.topology.components) + 1 {
			j.closeStage(stage)
		}
	}
	j.finish()
}

func (j *Job) closeStage(stage int) {
	runners := lo.Filter(j.runners, func(r *runner, _ int) bool { return r.stage == stage })
	for _, r := range runners {
		j.transport.sendSignal(signal{kind: signalClose, to: r.address})
	}
	for _, r := range runners {
		<-r.ended
	}
}
