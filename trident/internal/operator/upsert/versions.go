package upsert

import (
	"context"
	"errors"
	"fmt"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/rowchange"
	"github.com/galestream/gale/ops"
)

// The names of the columns that have a record's own time, and the time from which its change holds.
const (
	StampColumn = "#stamp"
	SinceColumn = "#since"
)

// Since returns a function that adds SinceColumn to a table's changes. It is the named
// column, or else the record's stamp: for a delete, which has no columns, and if the name is empty.
func Since(name string) ops.Function {
	return func(in batch.Schema) (ops.Step, error) {
		if name == "" {
			name = StampColumn
		}
		step := ops.Step{
			Name: "Versions", KeepsAll: true, Adds: batch.Schema{{Name: SinceColumn, Type: batch.Time}},
			NewRunner: func() ops.Runner { return since },
		}
		for _, read := range []string{rowchange.Column, StampColumn, name} {
			i, err := in.Index(read)
			if err != nil {
				return step, fmt.Errorf("the table has no column %q to time its Versions by", read)
			}
			step.Reads = append(step.Reads, i)
		}
		if typ := in[step.Reads[2]].Type; typ != batch.Time {
			return step, fmt.Errorf("column %q is of type %v; a version's time needs a time.Time", name, typ)
		}
		return step, nil
	}
}

func since(_ context.Context, in *batch.Batch) (out ops.Output, _ error) {
	changes, stamps, own := in.Column(0), in.Column(1), in.Column(2)
	times := batch.NewBuilder(batch.Time)
	for row := range in.Len() {
		from := own
		if rowchange.Change(changes.Bytes(row)).Deletes() {
			from = stamps
		}
		if from.IsNull(row) {
			out.Rejected = append(out.Rejected, batch.Refusal{Index: row, Cause: errNoTime(from == stamps, in.Schema()[2].Name)})
			continue
		}
		times.AppendInt(from.Ints()[row])
		out.Rows = append(out.Rows, int32(row))
	}
	out.Columns = []*batch.Column{times.Finish()}
	return out, nil
}

func errNoTime(byStamp bool, column string) error {
	if byStamp || column == StampColumn {
		return errors.New("its source gives the record no time, so the table has the change but its Versions do not")
	}
	return fmt.Errorf("%s is null, so the table has the row but its Versions do not", column)
}
