package multilang_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// watchExit returns a function that waits for the end of a process that runs now.
func watchExit(t *testing.T, pid int) (wait func()) {
	t.Helper()
	fd, err := unix.PidfdOpen(pid, 0)
	if errors.Is(err, unix.ENOSYS) {
		t.Skip("this kernel has no pidfd")
	} else if err != nil {
		t.Fatal(err)
	}
	return func() {
		t.Helper()
		defer unix.Close(fd)
		n, err := 0, error(unix.EINTR)
		for errors.Is(err, unix.EINTR) {
			n, err = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(patience.Milliseconds()))
		}
		if n != 1 {
			t.Errorf("process %d lives on (%v)", pid, err)
		}
	}
}

func TestSuspendedBoltIsNoticed(t *testing.T) {
	t.Parallel()
	r, c := newRig(t), self("obey")
	c.Timeout = shortTimeout
	r.config.MaxSpoutPending = 2
	r.bolt(c, rows("hold", "pid", "hold", "fine")...)
	r.start()
	pid := int(receive(t, r.emitted).(int64))
	equal(t, receive(t, r.verdicts), "ack 1")
	exited := watchExit(t, pid)
	if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	r.wantError("counts as hung")
	exited()
	if err := r.job.Wait(); err != nil {
		t.Fatal(err)
	}
	equal(t, all(r.verdicts), []string{"fail 0", "fail 2", "ack 3"}, anyOrder)
}

func TestAbortLeavesNothing(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	r := newRig(t)
	r.bolt(self("obey"), rows("spawn", "hang")...)
	r.start()
	grandchild := watchExit(t, int(receive(t, r.emitted).(int64)))
	child := watchExit(t, int(receive(t, r.emitted).(int64)))
	r.job.Abort(nil)
	receive(t, r.job.Done())
	child()
	grandchild()
	wantEmpty(t, temp)
	r.wantNoErrors()
}

func TestGracefulEndLeavesNothing(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	r := newRig(t)
	r.bolt(self("obey"), rows("pid")...)
	r.run()
	equal(t, syscall.Kill(int(receive(t, r.emitted).(int64)), 0), error(syscall.ESRCH))
	wantEmpty(t, temp)
}

func TestChildDiesWithItsParent(t *testing.T) {
	c := self("parent")
	parent := exec.CommandContext(t.Context(), c.Args[0])
	parent.Env = append(append(os.Environ(), c.Env...), "TMPDIR="+t.TempDir())
	out, err := parent.StdoutPipe()
	if err == nil {
		err = parent.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	var pid int
	if _, err := fmt.Fscan(out, &pid); err != nil {
		t.Fatal(err)
	}
	exited := watchExit(t, pid)
	if err := parent.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = parent.Wait() // it was killed
	exited()
}
