package task

import (
	"slices"

	"github.com/galestream/gale/batch"
)

// Chained describes an operator that runs in the tasks of the one before it. All of those share the description.
type Chained interface {
	// Open returns one task's instance, for one attempt.
	Open() Consumer
}

// Consumer is one task's instance of a chained operator.
type Consumer interface {
	// Push takes in some rows of a batch. Rows of several batches may alternate.
	Push(w *Work, r Rows) error
	// Flush is called when the batch has no more rows.
	Flush(w *Work) error
	// Retains reports whether anything may still have the memory of a column after Push.
	Retains(id int) bool
}

// Fork is a Consumer that gives the same rows to several others.
type Fork []Consumer

// OpenAll returns the instances of some operators.
func OpenAll(operators []Chained) Fork {
	f := make(Fork, len(operators))
	for i, o := range operators {
		f[i] = o.Open()
	}
	return f
}

// Push implements Consumer.
func (f Fork) Push(w *Work, r Rows) error {
	if r.Len() == 0 {
		return nil
	}
	if len(f) == 0 {
		w.Accept(r.Origins)
	}
	for _, c := range f {
		if err := c.Push(w, r); err != nil {
			return err
		}
	}
	return nil
}

// Flush implements Consumer.
func (f Fork) Flush(w *Work) error {
	for _, c := range f {
		if err := c.Flush(w); err != nil {
			return err
		}
	}
	return nil
}

// Retains implements Consumer.
func (f Fork) Retains(id int) bool {
	return slices.ContainsFunc(f, func(c Consumer) bool { return c.Retains(id) })
}

// Recycle ends the use of some columns, which the caller has made and pushed.
func (f Fork) Recycle(r Rows, made Columns) {
	for _, c := range made {
		if !f.Retains(c.ID) {
			batch.Recycle(r.Columns[c.ID])
		}
	}
}
