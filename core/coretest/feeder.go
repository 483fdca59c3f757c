package coretest

import (
	"io"
	"slices"
	"sync"

	"github.com/galestream/gale/core"
)

// A Feeder is a spout that emits what the test gives it, and records what
// becomes of each tuple. It replays nothing. It serves one run.
type Feeder struct {
	// Declaration is the spout's, for settings such as MaxPending. Several tasks
	// take from one queue.
	Declaration *core.Declaration

	mu            sync.Mutex
	tasks         []*core.Task
	queue         []feeding
	finished      bool
	lastID        int
	acked, failed []int
}

type feeding struct {
	id     int // zero for an untracked tuple
	values []any
}

// Feed declares a spout with the given id and fields, and returns its feeder.
func Feed(b *core.Builder, id string, fields ...string) *Feeder {
	f := new(Feeder)
	f.Declaration = b.Spout(id, func() core.Spout { return feederSpout{f} }).Output(fields...)
	return f
}

// Emit queues a tracked tuple and returns its id. Ids count from 1.
func (f *Feeder) Emit(values ...any) (id int) {
	f.change(func() {
		f.lastID++
		id = f.lastID
		f.queue = append(f.queue, feeding{id, slices.Clone(values)})
	})
	return id
}

// EmitUntracked queues a tuple that belongs to no tree.
func (f *Feeder) EmitUntracked(values ...any) {
	f.change(func() { f.queue = append(f.queue, feeding{values: slices.Clone(values)}) })
}

// Finish ends the input after what is queued. See [Run.Wait].
func (f *Feeder) Finish() { f.change(func() { f.finished = true }) }

func (f *Feeder) change(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.finished {
		panic("coretest: the feeder was used after Finish")
	}
	do()
	for _, task := range f.tasks {
		task.Wake()
	}
}

// Acked returns the ids that have been acked, in ascending order.
func (f *Feeder) Acked() []int { return f.sorted(&f.acked) }

// Failed returns the ids that have failed or timed out, in ascending order.
func (f *Feeder) Failed() []int { return f.sorted(&f.failed) }

func (f *Feeder) sorted(ids *[]int) []int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Sorted(slices.Values(*ids))
}

// Pending returns the number of tracked tuples, queued ones included, that have
// been neither acked nor failed.
func (f *Feeder) Pending() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.lastID - len(f.acked) - len(f.failed)
}

// feederSpout keeps the spout's methods off the Feeder.
type feederSpout struct{ f *Feeder }

func (s feederSpout) Open(task *core.Task) error {
	s.f.mu.Lock()
	defer s.f.mu.Unlock()
	s.f.tasks = append(s.f.tasks, task)
	return nil
}

func (s feederSpout) Next(out *core.SpoutCollector) error {
	next, err := s.take()
	switch {
	case err != nil:
		return err
	case next.id == 0:
		return out.Emit(next.values...)
	}
	return out.Track(next.id).Emit(next.values...)
}

func (s feederSpout) take() (next feeding, err error) {
	s.f.mu.Lock()
	defer s.f.mu.Unlock()
	switch {
	case len(s.f.queue) > 0:
		next = s.f.queue[0]
		s.f.queue = s.f.queue[1:]
		return next, nil
	case s.f.finished:
		return next, io.EOF
	}
	return next, core.ErrIdle
}

func (s feederSpout) Ack(id any, _ *core.SpoutCollector) error { return s.note(&s.f.acked, id) }

func (s feederSpout) Fail(id any, _ *core.SpoutCollector) error { return s.note(&s.f.failed, id) }

func (s feederSpout) note(ids *[]int, id any) error {
	s.f.mu.Lock()
	defer s.f.mu.Unlock()
	*ids = append(*ids, id.(int))
	return nil
}
