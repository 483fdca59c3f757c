// Package aggregate keeps a persistent aggregate without windows.
package aggregate

import (
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/keyed"
	"github.com/galestream/gale/trident/internal/operator"
	"github.com/galestream/gale/trident/internal/operator/members"
	"github.com/galestream/gale/trident/internal/shuffle"
	"github.com/galestream/gale/trident/internal/table"
	"github.com/galestream/gale/trident/internal/task"
)

// Aggregate describes the operator. Its input has rows, and on a side of their own tombstones.
type Aggregate struct {
	State    operator.State
	Grouping *shuffle.Grouping
	// Expire, if set, is how long after its last row a key is deleted. The state then has table.ExpiresField.
	Expire time.Duration
	// NewValues gets the rows that a batch changes.
	NewValues task.Output
}

// Bolt implements task.Spec.
func (a *Aggregate) Bolt(budget *task.Budget) func() core.Bolt {
	return operator.Bolt(budget, a.State, func(c *operator.Context) operator.Operator {
		own := &aggregate{spec: a, Context: c, values: c.Values(), accs: shuffle.NewAccumulators(a.Grouping), newValues: c.Emitter(&a.NewValues)}
		own.members = members.Open(c, own.accs)
		if a.Expire > 0 {
			own.timers = c.ClockTimers()
		}
		return own
	})
}

type aggregate struct {
	*operator.Context
	spec      *Aggregate
	values    *keyed.Values
	timers    *keyed.Timers
	accs      shuffle.Accumulators
	members   *members.Keeper
	newValues *task.Emitter
}

// update is what a batch does to the keys that it touches.
type update struct {
	*state.Touched
	// parts has the rows, and groups their keys.
	parts  task.Parts
	groups [][]uint32
	// before is the committed state. reset, unless it is nil, has the keys that begin anew.
	before []*batch.Column
	reset  []bool
	// woken has the keys whose timers fired.
	woken []uint32
}

func (a *aggregate) Process(b *operator.Batch) error {
	u, err := a.load(b)
	if err != nil {
		return err
	}
	after, err := a.add(u)
	if err != nil {
		return err
	}
	if err := a.spill(u, after); err != nil {
		return err
	}
	a.recycleInput(b)
	if emptied := a.spec.Grouping.Emptied(after); emptied != nil || u.reset != nil || a.spec.Expire > 0 {
		return a.writeWithDeletes(b, u, after, emptied)
	}
	if err := operator.EmitRows(b.Work, a.newValues, &a.Layout, u.Keys, after); err != nil {
		return err
	}
	values := batch.EncodeRows(after, u.Keys.Len())
	if !a.newValues.Wanted() && !a.Observed() {
		a.values.Lend(b.Work, u.Keys, u.Values, values)
		if a.spec.Grouping.Forgets() {
			batch.Recycle(append(after, u.before...)...)
		}
	}
	return a.write(b, u, values, after)
}

func (a *aggregate) load(b *operator.Batch) (u update, err error) {
	u.parts = a.spec.Grouping.InOrder(b.Parts.OnSide(shuffle.RowsSide))
	lists := lo.Map(u.parts, func(p task.Part, _ int) state.Keys { return p.StateKeys() })
	var tombstones task.Part
	if parts := b.Parts.OnSide(shuffle.TombstonesSide); len(parts) > 0 {
		tombstones = parts.Merge(nil)
		lists = append(lists, tombstones.StateKeys())
	}
	if len(b.Due) > 0 {
		lists = append(lists, keyed.KeysOf(b.Due))
	}
	u.Touched, err = a.values.Load(b.Work, lists...)
	if err != nil {
		return u, err
	}
	u.before, err = batch.DecodeRows(a.Layout.State, u.Values)
	if err != nil {
		return u, a.values.Wrap(err)
	}
	u.groups = u.Groups[:len(u.parts)]
	if tombstones.Keys != nil {
		u.applyTombstones(u.Groups[len(u.parts)], tombstones.Order)
	}
	if len(b.Due) > 0 {
		u.woken = lo.LastOrEmpty(u.Groups)
	}
	if a.spec.Expire > 0 {
		u.resetExpired(u.before[a.Layout.Slot(table.ExpiresField)], b.Now)
	}
	return u, nil
}

// add returns the keys' state after their rows.
func (a *aggregate) add(u update) ([]*batch.Column, error) {
	start := u.before
	if u.reset != nil {
		var err error
		start, err = batch.DecodeRows(a.Layout.State, col.NullWhere(u.Values, u.reset))
		if err != nil {
			return nil, a.values.Wrap(err)
		}
	}
	if err := a.accs.Load(start); err != nil {
		return nil, err
	}
	if err := a.accs.AddParts(u.parts, u.groups); err != nil {
		return nil, err
	}
	return a.accs.State()
}

// spill keeps the values of large groups out of their state.
func (a *aggregate) spill(u update, after []*batch.Column) error {
	if a.members == nil {
		return nil
	}
	for g, reset := range u.reset {
		if !reset {
			continue
		}
		if err := a.members.Clear(members.Group{Entry: u.Keys.Bytes(g)}); err != nil {
			return err
		}
	}
	return a.members.Spill(after, func(g int) members.Group { return members.Group{Entry: u.Keys.Bytes(g)} })
}

// recycleInput ends the use of a batch's parts.
func (a *aggregate) recycleInput(b *operator.Batch) {
	forgets := a.spec.Grouping.Forgets()
	for _, part := range b.Parts {
		if !part.Owned {
			continue
		}
		batch.Recycle(part.Keys, part.Hashes)
		if forgets {
			batch.Recycle(part.Rows.Columns()...)
		}
	}
	b.Parts = nil
}

func (a *aggregate) write(b *operator.Batch, u update, values *batch.Column, after []*batch.Column) error {
	if err := a.values.Write(b.Work, values); err != nil {
		return err
	}
	return a.NotifyRows(b, u.Touched, values, u.before, after)
}
