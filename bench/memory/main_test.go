package main

import (
	"errors"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/galestream/gale/bench/internal/digest"
	"github.com/galestream/gale/bench/internal/process"
)

func TestMain(m *testing.M) {
	if isChild() {
		childMain()
		return
	}
	m.Run()
}

func smallSettings(t *testing.T) settings {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the benchmark needs /proc")
	}
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return settings{scale: 0.002, limitMiB: 2048, capMiB: 2048, program: program}
}

func measureNamed(t *testing.T, s settings, patterns string) (table string, err error) {
	t.Helper()
	chosen, err := choose(patterns)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	err = measureAll(t.Context(), s, chosen, t.TempDir(), &out)
	return out.String(), err
}

// Two workloads are left out. One waits for a partition to turn idle, and the other builds gale.
func TestWorkloadsGiveTheRightResults(t *testing.T) {
	table, err := measureNamed(t, smallSettings(t), "backfill-files,backfill-timers,expiry,hot-join,sliding,sketches,long-keys,zstd")
	if err != nil || strings.Count(table, "| right |") != 9 {
		t.Errorf("%v\n%s", err, table)
	}
}

func TestAJobPastTheCapIsKilled(t *testing.T) {
	s := smallSettings(t)
	s.scale = 0.5
	s.capMiB = 1
	table, err := measureNamed(t, s, "hot-join")
	if !errors.Is(err, process.ErrCapped) || !strings.Contains(table, "killed at the cap of 1 MiB") {
		t.Errorf("%v\n%s", err, table)
	}
}

func TestAnotherAnswerIsNoticed(t *testing.T) {
	tr := &trial{settings: smallSettings(t), dir: t.TempDir(), out: io.Discard}
	if err := os.WriteFile(tr.path("users.jsonl"), []byte(`{"user":"a"}`+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	twice := digest.Digest{}
	twice.Add(0, "a", 2, 0)
	if err := tr.measureJob(t.Context(), "test", jobSpec{Job: "long-keys"}, hasDigest(twice)); !errors.Is(err, errWrong) {
		t.Errorf("got %v", err)
	}
}
