package main

import (
	"context"
	"errors"
	"io"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/galestream/gale/bench/peers/internal/workload"
	"github.com/galestream/gale/test/kafkatest"
)

func TestGaleGivesTheRightResults(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the harness needs /proc")
	}
	log.SetOutput(io.Discard)
	work := t.TempDir()
	b, err := newBench(options{work: work, results: filepath.Join(work, "results.jsonl"), rounds: 1, scale: 0.005,
		workloads: "words,core-words,sum-1k,sum-10m-zipf,yahoo,q5,q8,orders,latency", engines: "gale*",
		warm: 100 * time.Millisecond, timed: 100 * time.Millisecond, load: time.Hour, patience: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	if b.broker, err = connect(kafkatest.New(t).Addr, os.Getpid()); err != nil {
		t.Fatal(err)
	}
	// This broker has no files to link.
	b.broker.makeCopies = func(ctx context.Context, in input) (err error) {
		for first := cores; first < in.partitions() && err == nil; first += cores {
			err = b.broker.produce(ctx, in, first)
		}
		return err
	}
	closeAtEnd(t, b.close)
	// The second pass finds every run done.
	if err := errors.Join(b.runAll(t.Context()), b.runAll(t.Context())); err != nil {
		t.Fatal(err)
	}
	saved, err := readResults(b.results, b.scale)
	if err != nil || len(saved) != 10 {
		t.Fatalf("%d results, %v", len(saved), err)
	}
	for _, r := range saved {
		if r.Status != ok && r.Status != short || r.Rows == 0 {
			t.Errorf("%s, %s: %s", r.Workload, r.Engine, r.summary())
		}
	}

	// The same job must fail against another input's count.
	other := b.tasks[2]
	topic, err := b.topic(t.Context(), other.input)
	if err := errors.Join(err, os.RemoveAll(filepath.Join(b.scratch(), "state"))); err != nil {
		t.Fatal(err)
	}
	c, err := b.start(t.Context(), other, engineNamed("gale"), source{topic: topic})
	if err != nil {
		t.Fatal(err)
	}
	closeAtEnd(t, c.close)
	if _, err := c.await("commit"); err != nil {
		t.Fatal(err)
	}
	other.input.Generator = workload.Visits{Keys: 999}
	if err := c.finish(other.input, &result{}); !errors.Is(err, errWrong) {
		t.Errorf("against the wrong count: %v", err)
	}
}

func closeAtEnd(t *testing.T, closer func() error) {
	t.Cleanup(func() {
		if err := closer(); err != nil {
			t.Error(err)
		}
	})
}
