package stage

import (
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
)

// These bound what one run of records gives to the list of the fields seen.
const (
	maxSampled      = 20
	maxSampledBytes = 1 << 20
)

// countLacking adds to the task's answer the records that lacked each field in use.
func (d *Decode) countLacking(w *work, decoded *batch.Decoded) {
	for fill, field := range d.Fields[:min(len(d.Fields), len(decoded.Lacking))] {
		rows := decoded.Lacking[fill]
		// Two columns may read one field.
		if len(rows) == 0 || slices.Index(d.Fields, field) < fill {
			continue
		}
		if w.decoded.Lacking == nil {
			w.decoded.Stream, w.decoded.Lacking = d.Stream, map[string]int{}
		}
		w.decoded.Lacking[field] += len(rows)
	}
}

// sample is a run of records on trial, with what its probes have found.
type sample struct {
	records *batch.Records
	decoded *batch.Decoded
	fields  []protocol.FieldSample
}

// lacks reports whether the record at an origin lacked a column's field.
func (s *sample) lacks(fill int, origin int32) bool {
	if fill >= len(s.decoded.Lacking) {
		return false
	}
	row, _ := slices.BinarySearch(s.decoded.Origins, origin)
	_, found := slices.BinarySearch(s.decoded.Lacking[fill], int32(row))
	return found
}

// Probe looks, in a decoding task, for a field among the rows that go on to a step. It works
// only while its stream is on trial, and passes nothing on.
type Probe struct {
	// Check is an index in the coordinator's Config.Fields, and Fill one in Decode.Fills.
	Check, Fill int
	Format      batch.Sparse
}

func (p *Probe) start() operator { return p }

func (p *Probe) push(w *work, r rows) error {
	s := w.sample
	if s == nil {
		return nil
	}
	run := protocol.FieldSample{Check: p.Check, Lacking: r.n}
	first := slices.IndexFunc(r.origins, func(origin int32) bool { return !s.lacks(p.Fill, origin) })
	if first >= 0 {
		run.Lacking, run.Found = first, true
	}
	size := 0
	for _, origin := range r.origins[:min(run.Lacking, maxSampled)] {
		record := s.records.Value(int(origin))
		run.Seen = lo.Union(run.Seen, p.Format.FieldsOf(record))
		size += len(record)
		if size > maxSampledBytes || len(run.Seen) >= protocol.MaxFieldsSeen {
			break
		}
	}
	s.fields = append(s.fields, run)
	return nil
}

func (*Probe) finish(*work) error { return nil }

func (*Probe) keeps(int) bool { return false }
