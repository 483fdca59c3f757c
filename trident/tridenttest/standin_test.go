package tridenttest_test

import (
	"fmt"
	"io"
	"os"
	"slices"
	"testing"

	"github.com/samber/lo"
)

// standIn is as much of a test as a harness needs, since an example is given none.
type standIn struct {
	testing.TB
	cleanups []func()
}

func inTest(f func(testing.TB)) {
	t := new(standIn)
	f(t)
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
}

func (t *standIn) TempDir() string {
	dir := lo.Must(os.MkdirTemp("", "example"))
	t.Cleanup(func() { lo.Must0(os.RemoveAll(dir)) })
	return dir
}

func (t *standIn) Cleanup(f func()) { t.cleanups = append(t.cleanups, f) }
func (*standIn) Helper()            {}
func (*standIn) Output() io.Writer  { return io.Discard }
func (*standIn) Error(args ...any)  { panic(fmt.Sprint(args...)) }
func (*standIn) Fatal(args ...any)  { panic(fmt.Sprint(args...)) }
