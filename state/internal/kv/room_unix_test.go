//go:build unix

package kv

import (
	"errors"
	"io/fs"
	"os"
	"testing"
	"testing/synctest"
	"time"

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

func TestDeletingAFileNeedsNoRoomButNoWriteMayBeInDoubt(t *testing.T) {
	db := open(t)
	key := []byte("key")
	createAndDelete := func() error {
		must(t, os.WriteFile(db.pathOf(key), nil, 0o600))
		w := db.Writer()
		must(t, w.DeleteFile(key))
		return w.Flush()
	}
	db.store.(*badgerStore).room.surveyed = time.Now().Add(time.Hour)
	db.store.(*badgerStore).room.margin = unlimited
	must(t, createAndDelete())
	if _, err := os.Stat(db.pathOf(key)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the file is still there: %v", err)
	}

	failure := db.Fail(errors.New("in doubt"))
	if err := createAndDelete(); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
	_, err := os.Stat(db.pathOf(key))
	must(t, err)
}

func TestASurveyHoldsForASecondOrSoManyBytes(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		surveys := 0
		guard := roomGuard{dir: dir, tableBytes: func() int64 {
			surveys++
			return 0
		}}
		admit := func(bytes int64, wantSurveys int) {
			t.Helper()
			must(t, guard.admit(bytes, 0))
			if surveys != wantSurveys {
				t.Errorf("there were %d surveys, want %d", surveys, wantSurveys)
			}
		}
		admit(1, 1)
		admit(surveyBytes-1, 1)
		admit(1, 2)
		time.Sleep(surveyInterval - 1)
		admit(1, 2)
		time.Sleep(time.Nanosecond)
		admit(1, 3)
	})
}

func TestTheDiskIsAskedBetweenSurveysToo(t *testing.T) {
	guard := roomGuard{dir: t.TempDir(), surveyed: time.Now().Add(time.Hour), margin: unlimited}
	if err := guard.admit(1, 0); !errors.Is(err, ErrNoSpace) {
		t.Errorf("got %v", err)
	}
}
