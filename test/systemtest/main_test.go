//go:build linux

package systemtest

import (
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/samber/lo"
	"golang.org/x/sys/unix"

	"github.com/galestream/gale/test/devtest"
	"github.com/galestream/gale/test/testenv"
)

// roleVariable tells the copies of this program apart.
const roleVariable = "SYSTEMTEST_ROLE"

// TestMain runs the tests under a warden. Workers outlive their supervisors by design, and
// no clean-up runs in a test that times out or is interrupted, so somebody else must end them.
func TestMain(m *testing.M) {
	testenv.Prepare()
	// takeTurn limits the tests instead.
	lo.Must0(flag.Set("test.parallel", "32"))
	flag.Parse()
	switch role := os.Getenv(roleVariable); {
	case os.Getenv("GALE_TEST_SYSTEM") == "":
		fmt.Println("the system tests run with GALE_TEST_SYSTEM=1")
	case role == "":
		warden := self("warden", os.Args[1:]...)
		warden.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of the reach of Ctrl-C
		lo.Must(warden.StdinPipe())                             // which closes however this process ends
		_ = warden.Run()                                        // the exit code says it all
		os.Exit(warden.ProcessState.ExitCode())
	case role == "warden":
		os.Exit(ward())
	case role == "holder":
		_, _ = io.Copy(io.Discard, os.Stdin) // it only keeps a namespace alive
	default:
		os.Exit(devtest.Main(m))
	}
}

// turns limits the clusters that run at once. Each takes a little processor time for as long
// as it is up, so with too many of them a small machine does nothing else.
var turns = make(chan struct{}, max(3, runtime.GOMAXPROCS(0)))

// takeTurn is t.Parallel for most tests. The few that sit through many leases call t.Parallel
// itself, so that they start first, and the others run while they wait.
func takeTurn(t *testing.T) {
	t.Parallel()
	turns <- struct{}{}
	t.Cleanup(func() { <-turns })
}

func self(role string, args ...string) *exec.Cmd {
	cmd := exec.Command(lo.Must(os.Executable()), args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), roleVariable+"="+role), os.Stdout, os.Stderr
	return cmd
}

// ward runs the tests and adopts their orphans. When the tests or its own parent have
// ended, it kills what is left of its descendants and removes their files.
func ward() int {
	lo.Must0(unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	scratch := lo.Must(os.MkdirTemp("", "gale-system-"))
	defer os.RemoveAll(scratch) //nolint:errcheck // the tests' result matters more
	tests := self("tests", os.Args[1:]...)
	tests.Env = append(tests.Env, "TMPDIR="+scratch, "GOTMPDIR="+scratch, "GALE_TEST_TMPDIR="+scratch)
	lo.Must0(tests.Start())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		_ = tests.Process.Kill() // they may have ended
	}()

	code, over := 1, false
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, 0, nil); {
		case err == syscall.ECHILD:
			return code
		case pid == tests.Process.Pid && !over:
			code, over = status.ExitStatus(), true
		}
		if over {
			for _, pid := range children(os.Getpid()) {
				_ = syscall.Kill(pid, syscall.SIGKILL) // no other process has the id until it is waited for
			}
		}
	}
}

func children(parent int) (pids []int) {
	for _, path := range lo.Must(filepath.Glob("/proc/[0-9]*/stat")) {
		stat, _ := os.ReadFile(path) // a process that has gone is nobody's child
		// The state and the parent follow the program's name, which may hold anything.
		fields := strings.Fields(string(stat)[strings.LastIndexByte(string(stat), ')')+1:])
		if len(fields) > 1 && fields[1] == strconv.Itoa(parent) {
			pids = append(pids, lo.Must(strconv.Atoi(filepath.Base(filepath.Dir(path)))))
		}
	}
	return pids
}
