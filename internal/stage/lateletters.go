package stage

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
)

// The sides of the input of the DeadLetters bolt.
const (
	lettersSide = iota
	draftsSide
	missesSide
)

// draft is the dead letter that a marked row becomes if a step misses it altogether.
// The decoding task writes it, since no later task has the record. It lacks the Step.
type draft struct {
	Mark []byte
	DeadLetter
}

// miss says that a marked row, or one made from it, came too late for a step.
type miss struct {
	Mark []byte
	Step string
	// Partly is set if the row is in some of its sliding windows.
	Partly bool
}

// settleLate counts a batch's late rows, and replaces the drafts and misses among its parts
// with one dead letter for each row that any step missed altogether.
func (w *work) settleLate() error {
	// steps has an entry for each late row: the steps that missed it altogether.
	steps := map[string][]string{}
	for _, part := range onSide(w.parts, missesSide) {
		misses, err := structsOf[miss](part.Rows)
		if err != nil {
			return err
		}
		for _, m := range misses {
			missed := steps[string(m.Mark)]
			if !m.Partly && !slices.Contains(missed, m.Step) {
				missed = append(missed, m.Step)
			}
			steps[string(m.Mark)] = missed
		}
	}
	w.prepared.Late = len(steps)
	w.prepared.PartlyLate = len(steps)

	parts := onSide(w.parts, lettersSide)
	for _, part := range onSide(w.parts, draftsSide) {
		letters, err := finishDrafts(part.Rows, steps)
		if err != nil {
			return err
		}
		if letters.Len() > 0 {
			w.prepared.PartlyLate -= letters.Len()
			parts = append(parts, data{Place: part.Place, Rows: letters})
		}
	}
	w.parts = parts
	return nil
}

// finishDrafts leaves out the rows that never reached a step that would have missed them.
func finishDrafts(rows *batch.Batch, steps map[string][]string) (*batch.Batch, error) {
	drafts, err := structsOf[draft](rows)
	if err != nil {
		return nil, err
	}
	letters := lo.Must(batch.NewWriter[DeadLetter](""))
	for _, d := range drafts {
		missed := steps[string(d.Mark)]
		if len(missed) == 0 {
			continue
		}
		slices.Sort(missed)
		d.Step = strings.Join(missed, ", ")
		lo.Must0(letters.Write(&d.DeadLetter))
	}
	return letters.Finish(), nil
}

func structsOf[T any](rows *batch.Batch) ([]T, error) {
	reader, err := batch.NewReader[T](rows.Schema())
	values := make([]T, rows.Len())
	for row := 0; err == nil && row < len(values); row++ {
		err = reader.Read(rows, row, &values[row])
	}
	return values, err
}
