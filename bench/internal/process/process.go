// Package process builds programs and measures them as whole processes.
package process

import (
	"cmp"
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"time"
)

// Build compiles a main package into dir and returns the program's path.
func Build(dir, pkg string) (string, error) {
	program := filepath.Join(dir, path.Base(pkg))
	if out, err := exec.Command("go", "build", "-o", program, pkg).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", pkg, err, out)
	}
	return program, nil
}

// Cost is what one run took.
type Cost struct{ Wall, CPU time.Duration }

// Spread returns the fastest, the median and the slowest of some runs, by wall time.
func Spread(runs []Cost) (fastest, median, slowest Cost) {
	runs = slices.SortedFunc(slices.Values(runs), func(a, b Cost) int { return cmp.Compare(a.Wall, b.Wall) })
	return runs[0], runs[len(runs)/2], runs[len(runs)-1]
}
