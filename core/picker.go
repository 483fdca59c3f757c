package core

import (
	"fmt"
	"math/bits"
	"slices"
)

// A picker applies one subscriber's grouping for one sending task.
type picker struct {
	subscriber
	turn   int     // a shuffle's next task
	sent   []int64 // to each task, by a partial key grouping
	choose Chooser // made at the first emit, where a panic is the task's own
}

func newPicker(task *taskState, sub subscriber) picker {
	// Each sender starts at another task, so that many short streams spread too.
	p := picker{subscriber: sub, turn: task.index() % sub.tasks}
	m := task.job.mesh
	if m == nil || sub.kind != localOrShuffleGrouping {
		return p
	}
	if near := slices.DeleteFunc(task.job.topology.Tasks(sub.bolt), m.remote); len(near) > 0 {
		turn := task.index()
		p.kind = customGrouping
		p.choose = func(Tuple) []TaskID {
			turn = (turn + 1) % len(near)
			return near[turn : turn+1]
		}
	}
	return p
}

// pick adds the subscriber's receivers of the tuple being routed to r.targets.
func (r *router) pick(p *picker, direct TaskID) error {
	switch p.kind {
	case shuffleGrouping, noneGrouping, localOrShuffleGrouping:
		r.targets = append(r.targets, p.first+TaskID(p.turn))
		p.turn++
		if p.turn == p.tasks {
			p.turn = 0
		}
	case fieldsGrouping, partialKeyGrouping:
		hash, err := r.hasher.Hash(r.next.tuple.values(), p.key)
		if err != nil {
			return err
		}
		i := int(hash % uint64(p.tasks))
		if p.kind == partialKeyGrouping {
			i = p.lessUsed(i, hash)
		}
		r.targets = append(r.targets, p.first+TaskID(i))
	case allGrouping:
		for i := range TaskID(p.tasks) {
			r.targets = append(r.targets, p.first+i)
		}
	case globalGrouping:
		r.targets = append(r.targets, p.first)
	case directGrouping:
		if p.has(direct) {
			r.targets = append(r.targets, direct)
		}
	case customGrouping:
		return r.pickCustom(p)
	}
	return nil
}

func (s *subscriber) has(task TaskID) bool { return task >= s.first && task < s.first+TaskID(s.tasks) }

// lessUsed chooses between task i and another that the hash's top bits name.
func (p *picker) lessUsed(i int, hash uint64) int {
	if p.sent == nil {
		p.sent = make([]int64, p.tasks)
	}
	step, _ := bits.Mul64(hash, uint64(p.tasks-1))
	if other := (i + 1 + int(step)) % p.tasks; p.sent[other] < p.sent[i] {
		i = other
	}
	p.sent[i]++
	return i
}

func (r *router) pickCustom(p *picker) error {
	if p.choose == nil {
		p.choose = (*p.custom)(r.task.job.topology.Tasks(p.bolt))
	}
	for _, task := range p.choose(r.next.tuple) {
		if !p.has(task) {
			return fmt.Errorf("the custom grouping of %q chose task %d, but its tasks are %d to %d", p.bolt, task, p.first, int(p.first)+p.tasks-1)
		}
		r.targets = append(r.targets, task)
	}
	return nil
}
