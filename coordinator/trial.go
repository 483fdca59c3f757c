package coordinator

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// ErrWrongSchema stops a new job none of whose first records could be used.
var ErrWrongSchema = errors.New("the input does not fit the pipeline")

// maxTrialBytes ends a trial early, because its batches wait in memory.
const maxTrialBytes = 256 << 20

// Trial is a new job's search for its first good record. Until it finds one, its
// batches are held back, so that a job with the wrong schema commits nothing.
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
	Cause string
}

// trial is a Trial in progress.
type trial struct {
	Trial
	limit int
	cause string
	bytes int
}

// judge takes in the next batch.
func (t *trial) judge(runs []Run, bytes int) error {
	if t.Passed {
		return nil
	}
	slices.SortFunc(runs, func(a, b Run) int {
		return cmp.Or(cmp.Compare(a.Reader, b.Reader), cmp.Compare(a.Seq, b.Seq))
	})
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
	return fmt.Errorf("%w: %s, starting with %s", ErrWrongSchema, what, t.cause)
}
