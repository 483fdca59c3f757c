package protocol

import (
	"bytes"
	"cmp"

	"github.com/samber/lo"
)

// Frontier is how far an operator has come in firing its timers in event time. All of
// the operator's tasks share it, so rows leave the operator in one order whatever the
// parallelism and the size of a step.
//
// Timers fire by time, and within one instant by their ties, which are bytes that the
// operator chooses, such as the key. With room for two timers in a step, and the
// watermark at 30:
//
//	timers    10/a  10/b  20/a  20/b  20/c  40/a
//	step 1    ----------                           {Through: 19}
//	step 2                ----------               {Through: 19, Tie: "c"}
//	step 3                            ----         {Through: 30}
//
// Through is the watermark that the operator passes downstream.
type Frontier struct {
	// Every timer up to Through has fired.
	Through int64 `json:"through"`
	// So have those of the next instant whose ties sort before Tie.
	Tie []byte `json:"tie,omitempty"`
}

// Compare orders frontiers from earlier to later.
func (f Frontier) Compare(g Frontier) int {
	return cmp.Or(cmp.Compare(f.Through, g.Through), bytes.Compare(f.Tie, g.Tie))
}

// Min returns the earlier of two frontiers.
func (f Frontier) Min(g Frontier) Frontier {
	if g.Compare(f) < 0 {
		return g
	}
	return f
}

// Max returns the later of two frontiers.
func (f Frontier) Max(g Frontier) Frontier {
	if g.Compare(f) > 0 {
		return g
	}
	return f
}

// Splits reports whether the frontier lies among the timers of an instant.
func (f Frontier) Splits() bool { return len(f.Tie) > 0 }

// For returns the time up to which the timers with a tie have fired.
func (f Frontier) For(tie []byte) int64 {
	if bytes.Compare(tie, f.Tie) < 0 {
		return f.Through + 1
	}
	return f.Through
}

// Frontier returns that of an operator which goes by some streams' watermark.
func (t Time) Frontier(operator string, streams ...string) Frontier {
	return lo.ValueOr(t.Behind, operator, Frontier{Through: t.Watermark(streams...)})
}

// noteProgress adds what a task says of its timers.
func (t *Time) noteProgress(p Prepared) {
	t.More = t.More || p.More
	if len(p.Behind) > 0 {
		t.Behind = lo.Assign(t.Behind, p.Behind)
	}
}
