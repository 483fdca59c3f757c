package file_test

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestPipe(t *testing.T) {
	j := newJob(t, "pipe", false)
	j.must(syscall.Mkfifo(j.path("pipe"), 0o600))
	wantRefusal(t, j.source().Check(t.Context()), j.path("pipe"), "pipe", "after a crash")
}

func TestNoPermission(t *testing.T) {
	for pattern, locked := range map[string]string{"d/a.log": "d/a.log", "*/*.log": "d"} {
		j := newJob(t, pattern, false)
		j.write("d/a.log", "a\n")
		j.must(os.Chmod(j.path(locked), 0))
		result := make(chan error)
		go func() {
			// Root reads anything, so this thread gives up its capabilities, and ends with the goroutine.
			runtime.LockOSThread()
			var none [2]unix.CapUserData
			if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
				result <- err
				return
			}
			result <- j.source().Check(t.Context())
		}()
		err := <-result
		j.must(os.Chmod(j.path(locked), 0o700))
		wantRefusal(t, err, j.path(locked), "permission denied")
	}
}

func TestThousandsOfFiles(t *testing.T) {
	const files = 2000
	descriptors := func() int {
		open, err := os.ReadDir("/proc/self/fd")
		if err != nil {
			t.Fatal(err)
		}
		return len(open)
	}
	scenario(t, "", "*.log", true, func(j *job) {
		name := func(i int) string { return fmt.Sprintf("%04d.log", i) }
		for i := range files {
			j.write(name(i), numbered("f", i, i))
		}
		before := descriptors()
		j.take(files / 2)
		j.stop()
		j.take(files / 2)
		size := 0
		for i, l := range j.lines {
			if l.partition != j.path(name(i)) {
				j.t.Fatalf("file %d was %s", i, l.partition)
			}
		}
		for key, position := range j.positions {
			size += len(key) + len(position)
		}
		if open := descriptors() - before; open > 40 || size > 56*files {
			j.t.Fatalf("%d descriptors are open, and positions take %d bytes a file", open, size/files)
		}

		j.add(name(7), "again\n")
		lines, progress, err := j.read(2 * time.Second)
		j.must(err)
		if len(lines) != 1 || len(progress.Moved) != 1 {
			j.t.Fatalf("one new line gave %v and moved %d positions", lines, len(progress.Moved))
		}
		j.stop()
		if descriptors() > before {
			j.t.Fatalf("%d descriptors outlive the reader", descriptors()-before)
		}
	})
}
