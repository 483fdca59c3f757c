package source

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/trident/internal/task"
)

// These bound what one chunk gives to the list of the fields seen.
const (
	maxSampled      = 20
	maxSampledBytes = 1 << 20
)

// sample is a chunk on trial: it tracks what becomes of each record, and what the probes find.
type sample struct {
	*chunk
	outcomes []outcome
	fields   []protocol.FieldSample
}

// outcome is what the trial needs to know of a record.
type outcome struct {
	decoded bool
	// accepted is set when a row of it reached the end of any branch.
	accepted bool
	// cause is that of its first dead letter.
	cause string
}

func newSample(c *chunk) *sample {
	s := &sample{chunk: c, outcomes: make([]outcome, len(c.records.Items))}
	for row, origin := range c.decoded.Origins {
		// A delete has only a key, so it does not show that the input fits.
		if !c.isDelete(row) {
			s.outcomes[origin].decoded = true
		}
	}
	return s
}

func (s *sample) Rejected(origin int, letter task.DeadLetter) {
	if s.outcomes[origin].cause == "" {
		s.outcomes[origin].cause = letter.Where() + ": " + letter.Cause
	}
}

func (s *sample) Accepted(origins []int32) {
	for _, origin := range origins {
		s.outcomes[origin].accepted = true
	}
}

// report finds the first good record. One that the user filtered out is good.
func (s *sample) report(p task.Place) protocol.Sample {
	report := protocol.Sample{Reader: p.Task, Seq: p.Seq, Fields: s.fields}
	for _, o := range s.outcomes {
		if o.cause != "" && !o.accepted {
			report.Failed++
			report.Cause = cmp.Or(report.Cause, o.cause)
		} else if o.decoded {
			report.Good = true
			break
		}
	}
	return report
}

// rowOf returns the row that was made of the record at an origin.
func (s *sample) rowOf(origin int32) int32 {
	origins := s.decoded.Origins
	if int(origin) < len(origins) && origins[origin] == origin && (origin == 0 || origins[origin-1] != origin) {
		return origin // as when every record makes one row
	}
	row, _ := slices.BinarySearch(origins, origin)
	return int32(row)
}

// Probe looks, in a decoding task, for a field among the rows that go on to an operator. It works
// only while its stream is on trial, and passes nothing on.
type Probe struct {
	// Check is an index in the coordinator's Config.Fields, and Fill one in Decode.Fills.
	Check, Fill int
	// Member is the path to the field, if it is inside the column.
	Member []int
	// InOptional is set if the field is inside an optional one. A row without that says nothing of how the field is spelt.
	InOptional bool
	Format     batch.Sparse
}

// Open implements task.Chained.
func (p *Probe) Open() task.Consumer { return probe{p} }

type probe struct{ *Probe }

func (p probe) Push(w *task.Work, r task.Rows) error {
	s, onTrial := w.Origins.(*sample)
	if !onTrial {
		return nil
	}
	column := s.decoded.Rows.Column(p.Fill)
	origins := lo.Filter(r.Origins, func(origin int32, _ int) bool {
		if s.isDelete(int(s.rowOf(origin))) {
			return false
		}
		parent, from, to := parentOf(p.Member, column, s.rowOf(origin))
		for i := from; i < to; i++ {
			if !p.InOptional || !parent.IsNull(int(i)) {
				return true
			}
		}
		return false
	})
	field := protocol.FieldSample{Check: p.Check, Lacking: len(origins)}
	lacking := rowsWithout(s.decoded, p.Fill, p.Member)
	first := slices.IndexFunc(origins, func(origin int32) bool {
		_, lacks := slices.BinarySearch(lacking, s.rowOf(origin))
		return !lacks
	})
	if first >= 0 {
		field.Lacking = first
		field.Found = true
	}
	if refused, ok := lo.Find(s.outcomes, func(o outcome) bool { return !o.decoded && o.cause != "" }); ok {
		field.Refused = refused.cause
	}
	size := 0
	for _, origin := range origins[:min(field.Lacking, maxSampled)] {
		field.Seen = lo.Union(field.Seen, s.fieldsOf(int(origin), p.Format))
		size += len(s.records.Value(int(origin)))
		if size > maxSampledBytes || len(field.Seen) >= protocol.MaxFieldsSeen {
			break
		}
	}
	s.fields = append(s.fields, field)
	return nil
}

func (probe) Flush(*task.Work) error { return nil }

func (probe) Retains(int) bool { return false }
