//go:build unix

package kv

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"
)

func TestWritesStopBeforeDescriptorsRunOutAndGoOnAfter(t *testing.T) {
	db := open(t)
	write := func() error {
		w := db.Writer()
		w.Set([]byte("key"), nil)
		return w.Flush()
	}
	var limit unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 40, Max: limit.Max}))
	err := write()
	must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit))
	if !errors.Is(err, ErrNoSpace) {
		t.Errorf("got %v", err)
	}
	must(t, write())
}
