package spool

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/task"
)

type row struct {
	// Serial counts the rows as they are sent.
	Serial int
	Rank   int
	Text   *string
}

var schema = lo.Must(batch.SchemaOf[row]())

// rig has a spool, and what came out of it.
type rig struct {
	*spool
	dir    string
	frames []*batch.Batch
	// held is what the spool has accounted for, and peak the most that it has been. budget is what fits.
	held, peak, budget int
}

func newRig(t *testing.T, bounds Bounds) *rig {
	r := &rig{dir: t.TempDir(), budget: 1 << 30}
	store := lo.Must(state.Open(r.dir, state.Options{}))
	account := func(bytes int) bool {
		r.held += bytes
		r.peak = max(r.peak, r.held)
		return r.held <= r.budget
	}
	r.spool = newSpool(store, schema, bounds, account, func(frame *batch.Batch) error {
		r.frames = append(r.frames, frame)
		return nil
	})
	t.Cleanup(func() {
		r.close()
		if left := lo.Must(filepath.Glob(filepath.Join(r.dir, "*", "*.scratch"))); len(left) > 0 {
			t.Errorf("the spool left %v", left)
		}
		lo.Must0(store.Close())
	})
	return r
}

func (r *rig) rows() (rows []row) {
	for _, frame := range r.frames {
		rows = append(rows, lo.Must(col.Structs[row](frame))...)
	}
	return rows
}

func partOf(rows []row, ordered bool) task.Part {
	w := lo.Must(batch.NewWriter[row](""))
	for i := range rows {
		lo.Must0(w.Write(&rows[i]))
	}
	p := task.Part{Rows: w.Finish()}
	if ordered {
		p.Order = col.Build(len(rows), func(dst []byte, i int) []byte { return task.AppendCount(dst, rows[i].Rank) })
	}
	return p
}

// send adds rows in parts of up to so many.
func (r *rig) send(rows []row, most int, ordered bool) {
	random := rand.New(rand.NewPCG(3, 4))
	for len(rows) > 0 {
		n := min(1+random.IntN(most), len(rows))
		lo.Must0(r.add(partOf(rows[:n], ordered)))
		rows = rows[n:]
	}
}

// randomRows have so many ranks, and now and then a null or a long text.
func randomRows(n, ranks int) []row {
	random := rand.New(rand.NewPCG(1, 2))
	rows := make([]row, n)
	for i := range rows {
		rows[i] = row{Serial: i, Rank: random.IntN(ranks)}
		switch random.IntN(40) {
		case 0:
		case 1:
			rows[i].Text = new(strings.Repeat("x", 300))
		default:
			rows[i].Text = new(fmt.Sprint(i))
		}
	}
	return rows
}

func (r *rig) check(t *testing.T, want []row) {
	t.Helper()
	same := func(a, b row) bool {
		return a.Serial == b.Serial && a.Rank == b.Rank && (a.Text == nil) == (b.Text == nil) && lo.FromPtr(a.Text) == lo.FromPtr(b.Text)
	}
	if got := r.rows(); !slices.EqualFunc(got, want, same) {
		t.Errorf("got %d rows that are not the %d wanted, or not in their order", len(got), len(want))
	}
	for _, frame := range r.frames {
		if size := lo.SumBy(frame.Columns(), (*batch.Column).Size); frame.Len() == 0 || frame.Len() > 1 && size > r.bounds.Frame {
			t.Fatalf("a frame of %d rows has %d bytes, past %d", frame.Len(), size, r.bounds.Frame)
		}
	}
	if r.held != 0 {
		t.Errorf("%d bytes are still accounted for", r.held)
	}
}

func byRank(rows []row) []row {
	return slices.SortedStableFunc(slices.Values(rows), func(a, b row) int { return cmp.Compare(a.Rank, b.Rank) })
}

func TestOrderIsTheSameAtAnyBound(t *testing.T) {
	for _, c := range []struct {
		name             string
		bounds           Bounds
		rows, ranks      int
		spills, inPasses bool
	}{
		{"in memory", Bounds{Frame: 2000, Memory: 1 << 20}, 2000, 100, false, false},
		{"one merge", Bounds{Frame: 4000, Memory: 32_000}, 3000, 1 << 20, true, false},
		{"one merge of ties", Bounds{Frame: 4000, Memory: 32_000}, 3000, 3, true, false},
		{"several passes", Bounds{Frame: 1, Memory: 8}, 150, 20, true, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, c.bounds)
			rows := randomRows(c.rows, c.ranks)
			r.send(rows, 30, true)
			runs := r.spilled.list
			if spills, inPasses := len(runs) > 0, r.spilled.fanIn(runs) < len(runs); spills != c.spills || inPasses != c.inPasses {
				t.Errorf("there are %d runs, of which a merge takes %d", len(runs), r.spilled.fanIn(runs))
			}
			lo.Must0(r.finish())
			r.check(t, byRank(rows))
			// One part may be larger than the bound.
			if most := max(c.bounds.Memory, 4000); r.peak > most {
				t.Errorf("it held %d bytes, past %d", r.peak, most)
			}
		})
	}
}

func TestRowsWithoutAnOrderGoStraightOut(t *testing.T) {
	r := newRig(t, Bounds{Frame: 4000, Memory: 32_000})
	rows := randomRows(3000, 100)
	r.send(rows, 30, false)
	if early := len(r.rows()); early < 2800 || r.spilled.file != nil || r.peak > r.bounds.Frame {
		t.Errorf("%d rows left before the end, after %d runs, and it held %d bytes", early, len(r.spilled.list), r.peak)
	}
	lo.Must0(r.finish())
	r.check(t, rows)
}

func TestASmallBatchIsOneFrameAndIsNotCopied(t *testing.T) {
	r := newRig(t, Bounds{Frame: 4000, Memory: 32_000})
	p := partOf(byRank(randomRows(20, 100)), true)
	lo.Must0(errors.Join(r.add(p), r.finish()))
	if len(r.frames) != 1 || r.frames[0].Column(0) != p.Rows.Column(0) {
		t.Errorf("got %d frames, or a copy", len(r.frames))
	}
}

func TestAFullBudgetMakesItSpillEarly(t *testing.T) {
	r := newRig(t, Bounds{Frame: 4000, Memory: 1 << 20})
	r.budget = 10_000
	rows := randomRows(2000, 100)
	r.send(rows, 30, true)
	if r.peak > r.budget+r.bounds.Frame {
		t.Errorf("it held %d bytes of a budget of %d", r.peak, r.budget)
	}
	lo.Must0(r.finish())
	r.check(t, byRank(rows))
}

func TestAnErrorEndsAMerge(t *testing.T) {
	r := newRig(t, Bounds{Frame: 1000, Memory: 8000})
	r.send(randomRows(1000, 100), 30, true)
	full := errors.New("full")
	r.out.emit = func(*batch.Batch) error { return full }
	if err := r.finish(); !errors.Is(err, full) || r.held != 0 {
		t.Errorf("got %v, with %d bytes accounted for", err, r.held)
	}
}
