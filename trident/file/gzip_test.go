package file_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"
)

func TestGzipCutOff(t *testing.T) {
	small, text := zipped("a\nb\n"), numbered("line", 1, 30000)
	for n := 1; n < len(small); n++ {
		scenario(t, fmt.Sprint("at byte ", n), "in", false, func(j *job) {
			j.write("in", small[:n])
			wantRefusal(j.t, j.source().Check(j.t.Context()), j.path("in"), "cut off")
			j.expectRefusal(j.path("in"), "cut off")
		})
	}
	whole := zipped(text)
	for _, follow := range []bool{false, true} {
		scenario(t, fmt.Sprint("late, then completed, follow ", follow), "in", false, func(j *job) {
			j.write("in", whole[:len(whole)/2])
			j.limit.Rows = 100
			j.expectRefusal(j.path("in"), "cut off")
			j.follow = follow
			if follow {
				j.must(j.drain(quiet))
			}
			j.add("in", whole[len(whole)/2:])
			j.expect(text)
		})
	}
}

func TestGzipDamaged(t *testing.T) {
	text := numbered("line", 1, 100000)
	var stored bytes.Buffer
	z, _ := gzip.NewWriterLevel(&stored, gzip.NoCompression)
	if _, err := io.WriteString(z, text); err != nil || z.Close() != nil {
		t.Fatal(err)
	}
	// Only the checksum at the end gives this damage away.
	bad := strings.Replace(stored.String(), "line5000\n", "lime5000\n", 1)

	scenario(t, "mended before the damage was counted", "in", false, func(j *job) {
		j.write("in", bad)
		j.take(2000)
		j.expectRefusal(j.path("in"), "damaged gzip")
		j.write("in", zipped(text))
		j.expect(text)
	})
	scenario(t, "mended too late", "in", false, func(j *job) {
		j.write("in", bad)
		j.take(20000)
		j.expectRefusal(j.path("in"), "damaged gzip")
		j.write("in", zipped(text))
		j.expectRefusal(j.path("in"), "replaced")
	})
	scenario(t, "removed before any of it was counted", "*", false, func(j *job) {
		j.write("a", "a\nb\n")
		j.write("b", bad)
		j.take(1)
		j.expectRefusal(j.path("b"), "damaged gzip")
		j.remove("b")
		j.expect("a b")
	})
}

func TestGzipGrows(t *testing.T) {
	eachMode(t, "by members", "in", func(j *job, between func()) {
		j.write("in", zipped("a\n"))
		j.expect("a")
		between()
		j.add("in", zipped("b\n")+zipped("c\n"))
		j.expect("a b c")
	})
	scenario(t, "by flushes", "in", true, func(j *job) {
		var b bytes.Buffer
		z := gzip.NewWriter(&b)
		for i := 1; i <= 5; i++ {
			_, err := io.WriteString(z, numbered("line", i, i))
			j.must(err)
			j.must(z.Flush())
			j.add("in", string(b.Next(b.Len())))
			j.must(j.drain(time.Second))
			j.compare(numbered("line", 1, i))
		}
	})
}
