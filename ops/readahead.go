package ops

import "github.com/galestream/gale/batch"

// readAhead turns rows into Go values a block at a time, which costs less than one at a time.
type readAhead[T any] struct {
	reader *batch.Reader[T]
	values [blockRows]T
	errs   [blockRows]error
}

const blockRows = 64

// each is eachRun over the values of in's rows. A row that cannot be read is rejected.
func (a *readAhead[T]) each(in *batch.Batch, do func(row *int, run []T) error, undo func(row int)) ([]batch.Refusal, error) {
	return eachRun(in.Len(), func(row *int) error {
		first := *row % blockRows
		size := min(blockRows, in.Len()-(*row-first))
		if first == 0 {
			a.reader.ReadRows(in, *row, a.values[:size], a.errs[:size])
		}
		end := first
		for end < size && a.errs[end] == nil {
			end++
		}
		if end == first {
			return Reject(a.errs[first])
		}
		return do(row, a.values[first:end])
	}, undo)
}
