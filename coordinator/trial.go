package coordinator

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

// Run says how one run of records began. With these the verdict follows the
// order of the input, however it was cut into batches and spread over tasks.
type Run struct {
	// Reader and Seq give the run's place in its batch.
	Reader, Seq int
	// Failed counts the records that failed before the first good one.
	Failed int
	Good   bool
	// Cause describes the first failure.
	Cause  string
	Fields []FieldRun `json:",omitempty"`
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
func (t *trial) judge(runs []Run, bytes int) error {
	if t.Passed {
		return nil
	}
	for _, run := range runs {
		t.Failed += run.Failed
		t.cause = cmp.Or(t.cause, run.Cause)
		if t.Failed >= t.limit {
			return t.verdict(fmt.Sprintf("the first %d records all failed", t.limit))
		}
		if run.Good {
			t.Passed = true
			return nil
		}
	}
	if t.bytes += bytes; t.bytes > maxTrialBytes && t.holds() {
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
	var all []Run
	for _, d := range f.decoded {
		all = append(all, d.Runs...)
	}
	slices.SortFunc(all, func(a, b Run) int {
		return cmp.Or(cmp.Compare(a.Reader, b.Reader), cmp.Compare(a.Seq, b.Seq))
	})
	runs, bytes := map[*trial][]Run{}, map[*trial]int{}
	for _, run := range all {
		runs[m.trials[run.Reader]] = append(runs[m.trials[run.Reader]], run)
	}
	for reader, read := range f.reads {
		bytes[m.trials[reader]] += read.Bytes
	}
	f.trials = map[string]Trial{}
	for _, t := range m.trials {
		if _, done := f.trials[t.stream]; done {
			continue
		}
		if err := t.judge(runs[t], bytes[t]); err != nil {
			return err
		}
		f.trials[t.stream] = t.Trial
	}
	return m.tryFields(f, all)
}

// onTrial reports whether any trial needs the Runs of a reader.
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
