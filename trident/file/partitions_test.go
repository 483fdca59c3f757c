package file_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

// expectListed compares the partitions with words such as "a.log:behind" and "b.log:3s", in whole seconds.
func (j *job) expectListed(want string) {
	j.t.Helper()
	j.must(j.open())
	got := lo.Map(j.reader.(coordinator.Lister).Partitions(), func(p coordinator.Partition, _ int) string {
		name := strings.TrimPrefix(p.Name, j.dir+string(filepath.Separator))
		if p.Behind && p.Quiet == 0 {
			return name + ":behind"
		}
		return fmt.Sprint(name, ":", p.Quiet.Round(time.Second), lo.Ternary(p.Behind, ":behind", ""))
	})
	slices.Sort(got)
	equal(j.t, strings.Join(got, " "), want)
}

func TestPartitions(t *testing.T) {
	scenario(t, "bounded", "*", false, func(j *job) {
		j.write("a", "1\n2\n")
		j.write("b", zipped("3\n4"))
		j.write("c", "")
		j.expectListed("a:behind b:behind c:0s")
		j.take(1)
		j.expectListed("a:behind b:behind c:0s")
		j.take(1)
		j.expectListed("a:0s b:behind c:0s")
		j.stop()
		j.expectListed("a:0s b:behind c:0s")
		j.take(2)
		j.expectListed("a:0s b:0s c:0s")
	})
	scenario(t, "followed", "*", true, func(j *job) {
		j.write("a", "1\nhalf")
		j.write("b", zipped("2\n"))
		j.expectListed("a:behind b:behind")
		j.expect("1 2")
		j.expectListed("a:4s b:4s")
		time.Sleep(time.Minute)
		j.expectListed("a:4s b:4s")

		j.add("a", "\n3\n")
		j.write("c", "4\n")
		j.take(1)
		j.expectListed("a:0s b:1m4s c:behind")
		j.expect("1 2 half 3 4")
		j.expectListed("a:4s b:1m8s c:4s")
		j.remove("b")
		j.must(j.drain(writerDone))
		equal(j.t, len(j.reader.(coordinator.Lister).Partitions()), 2)
	})
	scenario(t, "half a line at the opening", "a", true, func(j *job) {
		j.write("a", "1\nhalf")
		j.expect("1")
		j.stop()
		j.expectListed("a:0s")
	})
	scenario(t, "a held copy", "a.log*", true, func(j *job) {
		j.write("a.log", "1\n")
		j.expect("1")
		j.write("a.log.1", "1\n")
		j.must(j.drain(time.Second))
		j.expectListed("a.log.1:behind a.log:5s")
	})
	scenario(t, "a rotated file", "a.log", true, func(j *job) {
		j.write("a.log", "1\n2\n")
		j.take(1)
		j.move("a.log", "a.log.1")
		j.write("a.log", "3\n")
		j.stop()
		j.expectListed("a.log.1:behind a.log:behind")
		j.expect("1 2 3")
		equal(j.t, j.lines[1].partition, j.path("a.log.1"))
	})
	scenario(t, "out of reach", "in/a", true, func(j *job) {
		j.write("in/a", "1\n")
		j.expect("1")
		j.move("in", "away")
		j.must(j.drain(800 * time.Millisecond))
		j.expectListed(filepath.Join("in", "a:4s"))
	})
}

func TestWaitsThatAreAlwaysCancelled(t *testing.T) {
	scenario(t, "still find a new file", "*", true, func(j *job) {
		j.write("a", "1\n")
		j.expect("1")
		j.write("b", zipped("2\n"))
		ctx, cancel := context.WithCancel(j.t.Context())
		cancel()
		for range 10 {
			time.Sleep(time.Millisecond)
			if err := j.reader.Wait(ctx); err == nil {
				j.expect("1 2")
				return
			} else if !errors.Is(err, context.Canceled) {
				j.t.Fatal(err)
			}
		}
		j.t.Fatal("no Wait found the file")
	})
}

func TestReadWithoutWait(t *testing.T) {
	scenario(t, "finds what is new", "a", true, func(j *job) {
		j.write("a", "1\n")
		j.expect("1")
		var chunks []*batch.Records
		for _, text := range []string{"", "2", "\n", ""} {
			if text != "" {
				j.add("a", text)
			}
			lo.Must(j.reader.Read(j.t.Context(), roomy, func(r *batch.Records) { chunks = append(chunks, r) }))
		}
		equal(j.t, lo.Map(unpack(chunks), func(l line, _ int) string { return l.text }), []string{"2"})
	})
}

type window struct {
	Start time.Time `gale:"window_start"`
	Count int64
}

func stamped(seconds ...int) string {
	var b strings.Builder
	for _, s := range seconds {
		fmt.Fprintf(&b, "{\"time\":%q}\n", time.Unix(int64(s), 0).UTC().Format(time.RFC3339))
	}
	return b.String()
}

// minutes counts rows by minute, and passes on each window as it closes.
func minutes(source coordinator.Source, closed func(start, count int64), opts ...trident.TimeOption) *trident.Topology {
	t := trident.New("minutes")
	t.Stream("in", source, format.JSON[struct{ Time time.Time }]()).EventTime("time", 5*time.Second, opts...).
		GroupBy().Window(ops.Tumbling(time.Minute)).PersistentAggregate("minutes", ops.Count()).
		Closed().To("closed", trident.Deliver(func(_ context.Context, _ string, w window) error {
		closed(w.Start.Unix(), w.Count)
		return nil
	}))
	return t
}

func TestNoFileOfAGlobIsLate(t *testing.T) {
	for name, second := range map[string]func(file, row int) int{
		"interleaved": func(file, row int) int { return row*8 + file },
		"backwards":   func(file, row int) int { return (3-file)*200 + row*5 },
	} {
		dir, want := t.TempDir(), map[int64]int64{}
		for f := range 4 {
			seconds := lo.Times(30, func(row int) int { return second(f, row) })
			for _, s := range seconds {
				want[int64(s/60*60)]++
			}
			text := stamped(seconds...)
			lo.Must0(os.WriteFile(filepath.Join(dir, fmt.Sprint(f)), []byte(lo.Ternary(f%2 == 0, text, zipped(text))), 0o600))
		}
		for _, rows := range []int{1, 7, 30, 1000} {
			t.Run(fmt.Sprint(name, " by ", rows), func(t *testing.T) {
				got := map[int64]int64{}
				topology := minutes(file.Lines(filepath.Join(dir, "*")), func(start, count int64) { got[start] += count })
				job := lo.Must(topology.Run(t.Context(), trident.Config{Temporary: true, BatchRows: rows}))
				defer job.Close()
				equal(t, job.Stats().Late, 0)
				equal(t, got, want)
			})
		}
	}
}

func TestFollowedWindowsClose(t *testing.T) {
	for name, code := range map[string]func(string) string{"plain": func(s string) string { return s }, "gzip": zipped} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, "*", true)
			j.write("busy", code(stamped(1, 2, 70)))
			j.write("empty", "")
			j.write("stalled", code(stamped(3)+`{"time":`))
			closed := make(chan map[int64]int64, 10)
			topology := minutes(j.source(), func(start, count int64) { closed <- map[int64]int64{start: count} }, trident.IdleAfter(100*time.Millisecond))
			job := lo.Must(topology.Start(t.Context(), trident.Config{Temporary: true, BatchRows: 2}))
			defer job.Close()
			got := map[int64]int64{}
			for _, more := range []int{71, 130, 131} {
				if more != 130 {
					select {
					case w := <-closed:
						maps.Copy(got, w)
					case <-time.After(30 * time.Second):
						t.Fatalf("no window closed after %v", got)
					}
				}
				j.add("busy", code(stamped(more)))
			}
			equal(t, got, map[int64]int64{0: 3, 60: 2})
			equal(t, job.Stats().Late, 0)
		})
	}
}
