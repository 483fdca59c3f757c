package protocol

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// ErrWrongSchema stops a job when none of a new stream's first records could be used, or had a field that is needed.
var ErrWrongSchema = errors.New("the input does not fit the pipeline")

// maxTrialBytes ends a trial early, because its batches wait in memory.
const maxTrialBytes = 256 << 20

// Trial is a new stream's search for its first good record. Until it finds one,
// batches are held back, so that nothing of a stream with the wrong schema commits.
type Trial struct {
	Passed bool `json:"passed"`
	// Failed counts the records that failed before the first good one.
	Failed int `json:"failed"`
}

// Sample says how one run of records began. With these the verdict follows the
// order of the input, however it was cut into batches and spread over tasks.
type Sample struct {
	// Reader and Seq give the run's place in its batch.
	Reader, Seq int
	// Failed counts the records that failed before the first good one.
	Failed int
	Good   bool
	// Cause describes the first failure.
	Cause  string
	Fields []FieldSample `json:",omitempty"`
}

// trial is a Trial in progress.
type trial struct {
	Trial
	stream string
	limit  int
	cause  string
	bytes  int
}

// judge takes in the next batch, whose runs are in the order of the input.
func (t *trial) judge(samples []Sample, bytes int) error {
	if t.Passed {
		return nil
	}
	for _, sample := range samples {
		t.Failed += sample.Failed
		t.cause = cmp.Or(t.cause, sample.Cause)
		if t.Failed >= t.limit {
			return t.verdict(fmt.Sprintf("the first %d records all failed", t.limit))
		}
		if sample.Good {
			t.Passed = true
			return nil
		}
	}
	t.bytes += bytes
	if t.bytes > maxTrialBytes && t.holds() {
		return t.verdict(fmt.Sprintf("the first %d records all failed", t.Failed))
	}
	return nil
}

// holds reports whether this run has seen failures and nothing else.
func (t *trial) holds() bool { return !t.Passed && t.cause != "" }

func (t *trial) verdict(what string) error {
	return fmt.Errorf("%w: in stream %s %s, starting with %s", ErrWrongSchema, t.stream, what, t.cause)
}

func (m *machine) startTrials() {
	m.trials = nil
	byStream := map[string]*trial{}
	for _, reader := range m.config.Readers {
		t := byStream[reader.Stream]
		if t == nil {
			t = &trial{Trial: m.last.Streams[reader.Stream].Trial, stream: reader.Stream, limit: m.config.TrialRecords}
			t.Passed = t.Passed || t.limit == 0
			byStream[reader.Stream] = t
		}
		m.trials = append(m.trials, t)
	}
}

// try puts a whole batch through its streams' trials.
func (m *machine) try(f *flight) error {
	var all []Sample
	for _, d := range f.decoded {
		all = append(all, d.Samples...)
	}
	slices.SortFunc(all, func(a, b Sample) int {
		return cmp.Or(cmp.Compare(a.Reader, b.Reader), cmp.Compare(a.Seq, b.Seq))
	})
	samples, bytes := map[*trial][]Sample{}, map[*trial]int{}
	for _, sample := range all {
		samples[m.trials[sample.Reader]] = append(samples[m.trials[sample.Reader]], sample)
	}
	for reader, read := range f.reads {
		bytes[m.trials[reader]] += read.Bytes
	}
	f.trials = map[string]Trial{}
	for _, t := range m.trials {
		if _, done := f.trials[t.stream]; done {
			continue
		}
		if err := t.judge(samples[t], bytes[t]); err != nil {
			return err
		}
		f.trials[t.stream] = t.Trial
	}
	return m.tryFields(f, all)
}

// onTrial reports whether any trial needs the Samples of a reader.
func (m *machine) onTrial(reader int) bool {
	return !m.trials[reader].Passed || slices.ContainsFunc(m.fields, func(t *fieldTrial) bool {
		return !t.passed && slices.Contains(t.readers, reader)
	})
}

// awaited reports whether a trial that holds batches back needs more of a reader's records.
func (m *machine) awaited(reader int) bool {
	return m.trials[reader].holds() || slices.ContainsFunc(m.fields, func(t *fieldTrial) bool {
		return m.holdsFor(t) && slices.Contains(t.readers, reader)
	})
}

// held reports whether a trial keeps the batches from committing. A stream that
// has caught up with an endless input has nothing to wait for: one broken
// record on a quiet topic is just a dead letter.
func (m *machine) held() bool {
	for reader, r := range m.readers {
		if m.awaited(reader) && (r.ready || r.more || !m.allJudged()) {
			return true
		}
		if m.trials[reader].holds() && m.config.Readers[reader].Bounded {
			return true
		}
	}
	return slices.ContainsFunc(m.fields, func(t *fieldTrial) bool { return m.holdsFor(t) && t.bounded })
}

// stuck reports whether nothing can happen until a trial has more records.
func (m *machine) stuck() bool {
	return len(m.flights) > 0 && m.flights[0].phase == judged && m.allJudged()
}

// verdictAtEnd returns the verdict on a stream or a field whose input has ended before it passed its trial.
func (m *machine) verdictAtEnd() error {
	if m.stuck() {
		if err := m.exhausted(); err != nil {
			return err
		}
	}
	return m.fieldNeverSeen()
}

// exhausted returns the verdict on a stream that has ended without a good record.
func (m *machine) exhausted() error {
	unread := map[*trial]bool{}
	for reader, t := range m.trials {
		unread[t] = unread[t] || !m.readers[reader].ended
	}
	for _, t := range m.trials {
		if t.holds() && !unread[t] {
			return t.verdict(fmt.Sprintf("every record failed (%d in all)", t.Failed))
		}
	}
	return nil
}
