package shim

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/galestream/gale/core/cluster/internal/process"
)

func read(t *testing.T, folder string, tail int) string {
	t.Helper()
	var text strings.Builder
	if err := CopyLog(t.Context(), &text, folder, tail, false); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestALogKeepsItsEnd(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 30 {
		w := &logWriter{folder: t.TempDir(), limit: 1 + random.Int64N(100_000)}
		var all strings.Builder
		for range random.IntN(40) {
			piece := strings.Repeat("x", random.IntN(2)*random.IntN(min(int(w.limit)*2, 20_000))) + strings.Repeat("\n", random.IntN(3))
			fmt.Fprint(io.MultiWriter(w, &all), piece)
		}
		w.file.Close()
		kept := read(t, w.folder, 0)
		if !strings.HasSuffix(all.String(), kept) || len(kept) > 2*int(w.limit) || len(kept) < min(all.Len(), int(w.limit)) {
			t.Fatalf("kept %d bytes of %d with the limit %d", len(kept), all.Len(), w.limit)
		}
		lines := slices.Collect(strings.Lines(kept))
		for tail := 1; tail <= len(lines)+1; tail++ {
			if got, want := read(t, w.folder, tail), strings.Join(lines[max(len(lines)-tail, 0):], ""); got != want {
				t.Fatalf("the last %d of %d lines have %d bytes, want %d", tail, len(lines), len(got), len(want))
			}
		}
	}
}

func TestFollowingCrossesRotations(t *testing.T) {
	w := &logWriter{folder: t.TempDir(), limit: 10}
	defer func() { w.file.Close() }()
	ctx, cancel := context.WithCancel(t.Context())
	log, sink := io.Pipe()
	go func() { sink.CloseWithError(CopyLog(ctx, sink, w.folder, 0, true)) }()
	lines := bufio.NewScanner(log)
	for n := 100; n < 112; n += 3 {
		for i := range 3 {
			fmt.Fprintln(w, n+i)
		}
		for i := range 3 {
			if !lines.Scan() || lines.Text() != fmt.Sprint(n+i) {
				t.Fatalf("read %q, want %d", lines.Text(), n+i)
			}
		}
	}
	cancel()
	if lines.Scan() {
		t.Errorf("read %q after the end", lines.Text())
	}
}

func TestAProcessIsNotKnownByItsIDAlone(t *testing.T) {
	if !process.Supported {
		t.Skip("workers cannot be kept here")
	}
	folder := t.TempDir()
	for born, alive := range map[string]bool{process.Birth(os.Getpid()): true, "earlier": false, "": false} {
		if err := writeRun(folder, Run{PID: os.Getpid(), Birth: born}); err != nil {
			t.Fatal(err)
		}
		if run := Look(folder); run.Alive != alive {
			t.Errorf("%+v, want alive to be %v", run, alive)
		}
	}
}
