package stage

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
)

// Operator is one of the steps that are fused into a bolt. It is a description,
// shared by all the bolt's tasks.
type Operator interface {
	// start returns one task's instance.
	start() operator
}

type operator interface {
	// push takes in some rows of a batch. Rows of several batches may alternate.
	push(w *work, r rows) error
	// finish is called when the batch has no more rows.
	finish(w *work) error
	// keeps reports whether anything may still have the memory of a column after push.
	keeps(id int) bool
}

// fork gives the same rows to several operators.
type fork []operator

func startAll(operators []Operator) fork {
	f := make(fork, len(operators))
	for i, o := range operators {
		f[i] = o.start()
	}
	return f
}

func (f fork) push(w *work, r rows) error {
	if r.n == 0 {
		return nil
	}
	if len(f) == 0 {
		w.passed(r)
	}
	for _, o := range f {
		if err := o.push(w, r); err != nil {
			return err
		}
	}
	return nil
}

func (f fork) finish(w *work) error {
	for _, o := range f {
		if err := o.finish(w); err != nil {
			return err
		}
	}
	return nil
}

func (f fork) keeps(id int) bool {
	return slices.ContainsFunc(f, func(o operator) bool { return o.keeps(id) })
}

// recycle ends the use of some columns, which the caller has made and pushed.
func (f fork) recycle(r rows, made Columns) {
	for _, c := range made {
		if !f.keeps(c.ID) {
			batch.Recycle(r.columns[c.ID])
		}
	}
}

// Each runs a function.
type Each struct {
	Step ops.Step
	// Name is the step's name and its place in the user's source.
	Name string
	// Keeps has the input columns that later operators need.
	Reads, Keeps, Adds Columns
	// Order is set if it is among Keeps.
	Order Column
	Next  []Operator
}

func (e *Each) start() operator {
	return &each{Each: e, run: e.Step.NewRunner(), fork: startAll(e.Next)}
}

type each struct {
	*Each
	fork
	run     ops.Runner
	origins []int32
}

func (e *each) push(w *work, in rows) error {
	result, err := e.run(w.ctx, in.batch(e.Reads))
	if err != nil {
		return fmt.Errorf("%s: %w", e.Name, err)
	}
	for _, refusal := range result.Rejected {
		w.reject(e.Name, int(in.origins[refusal.Index]), refusal.Cause)
	}
	for start := 0; start < len(result.Rows); {
		n := e.sliceLength(in, result.Rows[start:])
		out, adds := in.gather(e.Keeps, result.Rows[start:start+n], &e.origins), result.Columns
		copied := len(e.Keeps) > 0 && out.columns[e.Keeps[0].ID] != in.columns[e.Keeps[0].ID]
		if n < len(result.Rows) {
			adds = batch.New(e.Step.Adds, adds, len(result.Rows)).Gather(lo.RangeFrom(int32(start), n)).Columns()
		}
		out.add(e.Adds, adds)
		if order := out.columns[e.Order.ID]; order != nil && e.Step.Repeats {
			out.columns[e.Order.ID] = orderColumn(n, func(dst []byte, row int) []byte { return appendCount(append(dst, order.Bytes(row)...), start+row) })
		}
		if err := e.fork.push(w, out); err != nil {
			return err
		}
		if copied {
			e.recycle(out, e.Keeps)
		}
		if e.Step.Forgets {
			e.recycle(out, e.Adds)
		}
		start += n
	}
	return nil
}

func (e *each) keeps(id int) bool {
	return !e.Step.Forgets && e.Reads.has(id) || e.Keeps.has(id) && e.fork.keeps(id)
}

// maxCopied bounds the text that is copied at once when a row becomes many.
// Without it, splitting a long line would hold one copy of the line for each word.
const maxCopied = 4 << 20

// sliceLength returns how many of the picked rows to pass on together.
func (e *each) sliceLength(in rows, picked []int32) int {
	n := len(picked)
	for _, c := range in.values(e.Keeps) {
		if c.Type() != batch.String && c.Type() != batch.Bytes {
			continue
		}
		size := 0
		for i, row := range picked[:n] {
			if size += len(c.Bytes(int(row))); size > maxCopied {
				n = i + 1
				break
			}
		}
	}
	return n
}
