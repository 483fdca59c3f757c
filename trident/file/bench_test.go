package file_test

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
)

// readAll makes one run from the start, and checks that it has the given number of lines.
func readAll(j *job, rows, want int) {
	j.must(j.open())
	defer j.stop()
	got := 0
	emit := func(r *batch.Records) {
		got += len(r.Items)
		r.Release()
	}
	for j.reader.Wait(j.t.Context()) == nil {
		_, err := j.reader.Read(j.t.Context(), coordinator.Limit{Rows: rows, Bytes: 32 << 20}, emit)
		j.must(err)
	}
	if got != want {
		j.t.Fatalf("read %d lines, want %d", got, want)
	}
}

func BenchmarkLines(b *testing.B) {
	const lines = 300_000
	j := newJob(b, "", false)
	text := numbered(strings.Repeat("x", 93), 1, lines)
	j.write("plain", text)
	j.write("zipped", zipped(text))
	measure := func(name string, f func(*job)) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			b.ReportAllocs()
			for b.Loop() {
				f(&job{t: b, dir: j.dir, pattern: "plain"})
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*lines), "ns/line")
		})
	}
	measure("bufio.Scanner", func(j *job) {
		f, err := os.Open(j.path("plain"))
		j.must(err)
		got, scanner := 0, bufio.NewScanner(f)
		scanner.Buffer(make([]byte, 256<<10), batch.MaxRecordSize)
		for scanner.Scan() {
			got++
		}
		j.must(f.Close())
		if got != lines {
			j.t.Fatalf("scanned %d lines", got)
		}
	})
	for _, rows := range []int{100_000, 10, 1} {
		measure(fmt.Sprint("rows=", rows), func(j *job) { readAll(j, rows, lines) })
	}
	measure("gzip", func(j *job) {
		j.pattern = "zipped"
		readAll(j, 100_000, lines)
	})
}

// The time for each file should not depend on how many there are.
func BenchmarkFiles(b *testing.B) {
	for _, files := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			j := newJob(b, "*", false)
			for i := range files {
				j.write(fmt.Sprintf("part-%05d.log", i), "line\n")
			}
			for b.Loop() {
				readAll(j, 10, files)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*files), "ns/file")
		})
	}
}
