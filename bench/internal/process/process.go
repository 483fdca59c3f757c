// Package process builds programs and measures them as whole processes.
package process

import (
	"cmp"
	"slices"
	"time"
)

// Cost is what one run took.
type Cost struct{ Wall, CPU time.Duration }

// Spread returns the fastest, the median and the slowest of some runs, by wall time.
func Spread(runs []Cost) (fastest, median, slowest Cost) {
	runs = slices.SortedFunc(slices.Values(runs), func(a, b Cost) int { return cmp.Compare(a.Wall, b.Wall) })
	return runs[0], runs[len(runs)/2], runs[len(runs)-1]
}
