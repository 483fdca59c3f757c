// Package process builds programs and measures them as whole processes.
package process

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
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

// Run runs a program to its end, with its standard output in a file.
func Run(output, program string, args ...string) (_ Cost, err error) {
	out, err := os.Create(output)
	if err != nil {
		return Cost{}, err
	}
	defer func() { err = errors.Join(err, out.Close()) }()
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr = out, &stderr
	began := time.Now()
	if err := cmd.Run(); err != nil {
		return Cost{}, fmt.Errorf("%s: %w\n%s", program, err, &stderr)
	}
	return Cost{Wall: time.Since(began), CPU: cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()}, nil
}

// Spread returns the fastest, the median and the slowest of some runs, by wall time.
func Spread(runs []Cost) (fastest, median, slowest Cost) {
	runs = slices.SortedFunc(slices.Values(runs), func(a, b Cost) int { return cmp.Compare(a.Wall, b.Wall) })
	return runs[0], runs[len(runs)/2], runs[len(runs)-1]
}
