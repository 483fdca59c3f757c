// Package testenv keeps a package's tests from waiting for the disk, and for each other.
// Call [Prepare] from TestMain, after any branch that makes the test binary a child process:
//
//	func TestMain(m *testing.M) {
//		testenv.Prepare()
//		goleak.VerifyTestMain(m)
//	}
package testenv

import (
	"cmp"
	"flag"
	"os"
	"runtime"
	"strconv"

	"github.com/samber/lo"
)

// leastParallel is how many parallel tests run at once on a small machine. Go's own
// default is one for each core, which suits tests that compute. These mostly wait.
const leastParallel = 8

// Prepare raises the default of -parallel, and puts temporary folders on a file system in
// memory if there is one: under $GALE_TEST_TMPDIR, or else /dev/shm. A sync costs nothing
// there, and a killed process leaves the same files as on a disk. Tests of power cuts, or
// of what a particular file system does, need a disk.
func Prepare() {
	lo.Must0(flag.Set("test.parallel", strconv.Itoa(max(leastParallel, runtime.GOMAXPROCS(0)))))
	dir := cmp.Or(os.Getenv("GALE_TEST_TMPDIR"), "/dev/shm")
	if usable(dir) {
		lo.Must0(os.Setenv("TMPDIR", dir))
		// testing.T.TempDir prefers this one.
		lo.Must0(os.Setenv("GOTMPDIR", dir))
	}
}
