package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/test/clustertest"
)

func fileOf(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "text")
	lo.Must0(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestCountWords(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	for name, c := range map[string]struct{ text, want string }{
		"empty":            {"", ""},
		"mark and CRLF":    {"\uFEFFthe man said\r\n\r\n the man\ton the moon", "the\t3\nman\t2\nmoon\t1\non\t1\nsaid\t1\n"},
		"UTF-16":           {"\xff\xfeb\x00 \x00a\x00\n\x00b\x00", "b\t2\na\t1\n"},
		"Unicode spaces":   {"a\u00a0a\u2003a", "a\t3\n"},
		"a very long line": {strings.Repeat("to be ", 50_000) + long, "be\t50000\nto\t50000\n" + long + "\t1\n"},
	} {
		var out strings.Builder
		if err := countWords(t.Context(), fileOf(t, c.text), core.Config{}, &out); err != nil || out.String() != c.want {
			t.Errorf("%s: got %.80q, %v; want %.80q", name, out.String(), err, c.want)
		}
	}
}

func TestBadInputPrintsNoCounts(t *testing.T) {
	for want, path := range map[string]string{
		"line 2 is not UTF-8": fileOf(t, "tea\ncaf\xe9\n\xff\n"),
		"read ":               t.TempDir(),
		"missing.txt":         filepath.Join(t.TempDir(), "missing.txt"),
	} {
		var out strings.Builder
		if err := countWords(t.Context(), path, core.Config{}, &out); err == nil || !strings.Contains(err.Error(), want) || out.Len() > 0 {
			t.Errorf("got %q, %v; want only an error with %q", out.String(), err, want)
		}
	}
}

func TestPipeIsReadOnce(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a pipe has no path there")
	}
	r, w := lo.Must2(os.Pipe())
	defer r.Close()
	go func() {
		defer w.Close()
		fmt.Fprint(w, strings.Repeat("to be or\nnot to be\n", 10_000))
	}()
	var out strings.Builder
	if err := countWords(t.Context(), fmt.Sprint("/dev/fd/", r.Fd()), core.Config{}, &out); err != nil || out.String() != "be\t20000\nto\t20000\nnot\t10000\nor\t10000\n" {
		t.Errorf("got %q, %v", out.String(), err)
	}
}

// onEmits is a log that calls a function at each emit, under Config.Debug.
type onEmits func()

func (f onEmits) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "msg=emit") {
		f()
	}
	return len(line), nil
}

// The first epoch is drained in the midst of the file, and the second has other workers.
func TestWorkersPrintEachWordOnce(t *testing.T) {
	words := strings.Fields("a b c d e f g h i j k l")
	path := fileOf(t, strings.Repeat(strings.Join(words, " ")+"\n", 1000))
	want := lo.Map(words, func(word string, _ int) string { return word + "\t1000\n" })
	for _, c := range []struct{ first, then int }{{2, 3}, {3, 1}, {2, 9}} {
		cluster := clustertest.New(t, c.first)
		cluster.SetSettings(provider.Settings{Debug: true, QueueSize: 8})
		resize := sync.OnceFunc(func() {
			cluster.SetSettings(provider.Settings{})
			cluster.Resize(c.then)
		})
		ctx, cancel := context.WithCancel(t.Context())
		outs := make([]strings.Builder, max(c.first, c.then))
		var workers sync.WaitGroup
		for i := range outs {
			config := core.Config{Cluster: cluster.Slot(fmt.Sprint(i)), Logger: slog.New(slog.NewTextHandler(onEmits(resize), nil))}
			workers.Go(func() {
				if err := countWords(ctx, path, config, &outs[i]); err != nil {
					t.Error(err)
					cancel()
				}
			})
		}
		workers.Wait()
		cancel()
		var got []string
		for i := range outs {
			got = slices.AppendSeq(got, strings.Lines(outs[i].String()))
		}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			t.Errorf("from %d workers to %d: got %q", c.first, c.then, got)
		}
	}
}
