package operator

import (
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/trident/internal/task"
)

// Codecs carry the messages by which an operator's tasks agree on a step.
var Codecs = []core.Codec{task.JSONCodec[offer]("offer"), task.JSONCodec[agreed]("agreed")}

// step is a Batch, with how far its timers go.
type step struct {
	Batch
	// watermark is that of the operator's streams, and target the same unless an operator upstream is behind.
	watermark, target protocol.Frontier
	// waiting is set until the operator's tasks have agreed on Reach, which is short of target if the timers do not all fit.
	waiting bool
}

// offer tells an operator's first task how far one of its tasks can go.
type offer struct {
	Batch    protocol.BatchID
	From     core.TaskID
	Frontier protocol.Frontier
}

// agreed answers all offers with the least of them.
type agreed struct {
	Batch    protocol.BatchID
	Frontier protocol.Frontier
}

func (o offer) BatchID() protocol.BatchID  { return o.Batch }
func (a agreed) BatchID() protocol.BatchID { return a.Batch }

// ballot is the offers for one batch. No task can make the next until all have been answered.
type ballot struct {
	from  []core.TaskID
	least protocol.Frontier
}

// begin works out which timers fire in a batch, or starts to agree on that.
func (r *runner) begin(w *task.Work) error {
	s := &step{Batch: Batch{Work: w}}
	r.step = s
	c := r.context
	if c.Name == "" {
		return nil
	}
	before, after := w.Prepare.Before, w.Prepare.After
	share := w.Task.Share()
	s.Limit = task.Limit{Rows: max(1, share.Rows/w.Prepare.Divisor), Bytes: max(1, share.Bytes/w.Prepare.Divisor)}
	s.Now = after.Clock
	s.From = before.Frontier(c.Name, c.Layout.Streams...)
	s.watermark.Through = after.Watermark(c.Layout.Streams...)
	s.target.Through = min(s.watermark.Through, w.Hold)
	if failpoint.Without("reached") {
		s.target = s.watermark
	}
	s.setReach(s.target)
	if scheduler, ok := r.operator.(Scheduler); ok {
		if err := scheduler.Schedule(&s.Batch); err != nil {
			return err
		}
	}
	_, wasBehind := before.Behind[c.Name]
	switch {
	case c.timers == nil:
		return nil
	case c.onClock:
		return r.takeOnClock(s)
	case s.target.Compare(s.From) > 0 || wasBehind || w.First():
		return r.takeInEventTime(s)
	default:
		return nil // every task knows that nothing can be due
	}
}

func (s *step) setReach(reach protocol.Frontier) {
	s.Reach = reach
	s.To = s.From.Max(reach)
}

// load reads as many stored timers, up to a time, as fit the step.
func (r *runner) load(s *step, until int64) (protocol.Frontier, error) {
	reach, size, err := r.context.timers.Load(until, s.Limit)
	s.Account(size)
	return reach, err
}

// takeOnClock needs no agreement: when a timer on the clock fires depends on timing in any case.
func (r *runner) takeOnClock(s *step) error {
	reach, err := r.load(s, s.Now)
	if err != nil {
		return err
	}
	s.Prepared.More = reach.Through < s.Now
	s.Due, err = r.context.timers.Take(protocol.Frontier{Through: s.Now})
	return err
}

func (r *runner) takeInEventTime(s *step) error {
	reach, err := r.load(s, s.target.Through)
	if err != nil {
		return err
	}
	s.setReach(reach)
	s.Due, err = r.context.timers.Take(reach)
	if err != nil {
		return err
	}
	if narrower, ok := r.operator.(Narrower); ok && len(s.Due) > 0 {
		narrowed, err := narrower.Narrow(&s.Batch)
		if err != nil {
			return err
		}
		reach = reach.Min(narrowed)
	}
	t := s.Task
	if t.Peers() == 1 || failpoint.Without("frontier") {
		return r.settle(reach)
	}
	s.waiting = true
	t.Send(t.Tasks(t.Component())[0], offer{Batch: s.ID, From: t.ID(), Frontier: reach})
	return nil
}

// count takes in an offer, and answers all once it has one from each task.
func (r *runner) count(o offer) {
	b := &r.ballot
	if len(b.from) == 0 {
		b.least = o.Frontier
	}
	b.from = append(b.from, o.From)
	b.least = b.least.Min(o.Frontier)
	if len(b.from) < r.context.Peers() {
		return
	}
	for _, to := range b.from {
		r.context.Send(to, agreed{Batch: o.Batch, Frontier: b.least})
	}
	b.from = b.from[:0]
}

// settle ends the step at a frontier, which is no later than the task's own.
func (r *runner) settle(reach protocol.Frontier) (err error) {
	s := r.step
	s.waiting = false
	if reach.Compare(s.Reach) < 0 {
		s.setReach(reach)
		s.Due, err = r.context.timers.PutBack(s.Due, reach)
	}
	return err
}

// save stages the timers, and says how far the operator has come.
func (r *runner) save(s *step) error {
	c := r.context
	if c.Name == "" {
		return nil
	}
	stoppedAt := protocol.EndOfTime
	if s.Reach.Compare(s.target) < 0 {
		stoppedAt = s.Reach.Through + 1
		s.Prepared.More = true
	}
	if s.Reach.Compare(s.watermark) < 0 {
		s.Prepared.Behind = map[string]protocol.Frontier{c.Name: s.To}
		s.Hold = min(s.Hold, s.Reach.Through)
	}
	if s.Prepared.More {
		failpoint.Befalls("step/behind")
	}
	if c.timers == nil {
		return nil
	}
	if err := c.timers.Save(s.Work, stoppedAt); err != nil {
		return err
	}
	if next, ok := c.timers.Next(); ok && (c.onClock || c.InProcessingTime) {
		s.Prepared.Due = next
	}
	return nil
}
