package file_test

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
)

const mark = "\uFEFF"

func TestSavedForms(t *testing.T) {
	const clean = "één\n\n𝄞 \u0a0a\nlast\n"
	want := []string{"één", "", "𝄞 \u0a0a", "last"}
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	forms := map[string]string{
		"LF":                   clean,
		"CRLF":                 crlf,
		"mixed ends":           strings.Replace(clean, "\n", "\r\n", 2),
		"byte-order mark":      mark + crlf,
		"UTF-16 little-endian": wide(mark+crlf, false),
		"UTF-16 big-endian":    wide(mark+clean, true),
		"gzip":                 zipped(clean),
		"gzip with a mark":     zipped(mark + crlf),
		"gzip of UTF-16":       zipped(wide(mark+crlf, false)),
		"gzip members":         zipped(clean[:3]) + zipped("") + zipped(clean[3:]),
		"gzip with padding":    zipped(clean) + strings.Repeat("\x00", 40),
	}
	check := func(j *job) {
		j.t.Helper()
		if !slices.Equal(j.texts(), want) {
			j.t.Fatalf("got %q, want %q", j.texts(), want)
		}
		for i, l := range j.lines {
			if l.number != int64(i+1) || l.partition != j.path("in") {
				j.t.Fatalf("line %d is %+v", i+1, l)
			}
		}
	}
	for name, content := range forms {
		scenario(t, name, "in", false, func(j *job) {
			j.write("in", content)
			j.must(j.source().Check(j.t.Context()))
			j.must(j.drain(quiet))
			check(j)
		})
		scenario(t, name+", resumed at each line", "in", false, func(j *job) {
			j.write("in", content)
			for range want {
				j.crash()
				j.take(1)
				j.stop()
			}
			j.must(j.drain(quiet))
			check(j)
		})
		for _, restart := range []bool{false, true} {
			scenario(t, fmt.Sprintf("%s, followed byte by byte, restart %v", name, restart), "in", true, func(j *job) {
				j.write("in", "")
				for i := range len(content) {
					j.add("in", content[i:i+1])
					j.must(j.drain(60 * time.Millisecond))
					if restart {
						j.stop()
					}
				}
				check(j)
			})
		}
	}
}

func TestEdgesOfFiles(t *testing.T) {
	for content, want := range map[string][]string{
		"":                       {},
		mark:                     {},
		wide(mark, false):        {},
		zipped(""):               {},
		"\n":                     {""},
		zipped("\n"):             {""},
		"a":                      {"a"},
		"a\r":                    {"a"},
		"a\nb":                   {"a", "b"},
		zipped("a\nb"):           {"a", "b"},
		wide(mark+"a\nb", false): {"a", "b"},
		"a\rb\nc\rd":             {"a\rb", "c\rd"},
		"\xe9\x00\xff\n":         {"\xe9\x00\xff"},
		"BZh9 is text\nPK\n":     {"BZh9 is text", "PK"},
	} {
		scenario(t, fmt.Sprintf("%.20q", content), "in", false, func(j *job) {
			j.write("in", content)
			for range 2 {
				j.must(j.drain(quiet))
				if !slices.Equal(j.texts(), want) {
					j.t.Fatalf("got %q, want %q", j.texts(), want)
				}
			}
		})
	}
}

func TestUnreadableForms(t *testing.T) {
	tar := strings.Repeat("\x00", 257) + "ustar\x0000"
	for name, test := range map[string]struct{ content, cause string }{
		"bare CR":            {"a\rb\rc\r", "carriage return"},
		"bare CR, long line": {strings.Repeat("a", 1<<20) + "\rb", "carriage return"},
		"bare CR, huge file": {strings.Repeat("abc\r", 5<<20), "carriage return"},
		"zip":                {"PK\x03\x04\x14\x00", "zip archive"},
		"tar.gz":             {zipped(tar), "tar archive"},
		"gz.gz":              {zipped(zipped("a\n")), "compressed twice"},
		"UTF-32":             {"\xff\xfe\x00\x00a\x00\x00\x00", "UTF-32"},
		"gzip, then text":    {zipped("a\n") + "and some plain text\n", "damaged gzip"},
	} {
		for _, follow := range []bool{false, true} {
			scenario(t, fmt.Sprintf("%s, follow %v", name, follow), "in", follow, func(j *job) {
				j.write("in", test.content)
				j.expectRefusal(j.path("in"), test.cause)
				j.compare()
			})
		}
	}
}

func TestLastLineWithoutEnd(t *testing.T) {
	pieceCodings := map[string]func(text string, first bool) string{
		"plain": func(text string, _ bool) string { return text },
		"gzip":  func(text string, _ bool) string { return zipped(text) },
		"UTF-16": func(text string, first bool) string {
			if first {
				text = mark + text
			}
			return wide(text, false)
		},
	}
	for name, code := range pieceCodings {
		for _, pieces := range [][]string{{"\nc\n"}, {"\r\nc"}, {"\r", "\n", "c\n"}} {
			scenario(t, fmt.Sprintf("%s, then %q", name, pieces), "in", false, func(j *job) {
				j.write("in", code("a\nb", true))
				for _, piece := range pieces {
					j.expect("a b")
					j.add("in", code(piece, false))
				}
				j.expect("a b c")
				if j.lines[2].number != 3 {
					j.t.Fatalf("c is line %d", j.lines[2].number)
				}
			})
		}
		scenario(t, name+", continued", "in", false, func(j *job) {
			j.write("in", code("a\nb", true))
			j.expect("a b")
			j.add("in", code("x\nc\n", false))
			j.expectRefusal("line 2 of "+j.path("in"), "no line end", "start over")
			j.write("in", code("a\nb\nx\nc\n", true))
			j.expect("a b x c")
		})
		scenario(t, name+", followed", "in", true, func(j *job) {
			j.write("in", code("a\nb", true))
			j.expect("a")
			j.stop()
			j.add("in", code("c", false))
			j.expect("a")
			j.add("in", code("d\n", false))
			j.expect("a bcd")
		})
	}
	scenario(t, "taken back by its writer", "in", true, func(j *job) {
		j.write("in", "a\nhalf")
		j.expect("a")
		j.write("in", "a\nb\n")
		j.expect("a b")
	})
	scenario(t, "finished after a bounded run began", "in", false, func(j *job) {
		j.write("in", "a\nha")
		j.must(j.open())
		j.add("in", "lf\n")
		j.expect("a")
		j.expect("a half")
	})
}

func TestLongLines(t *testing.T) {
	const most = batch.MaxRecordSize
	x := strings.Repeat("x", most+1)
	for name, test := range map[string]struct {
		line    string
		refused bool
	}{
		"past a block":       {x[:700<<10] + "\n", false},
		"at the limit":       {x[:most] + "\r\n", false},
		"one past the limit": {x + "\n", true},
		"far past the limit": {x + x + "\r\n", true},
	} {
		scenario(t, name, "in", false, func(j *job) {
			j.write("in", "a\n"+test.line+"b\n")
			j.take(2)
			j.stop()
			j.must(j.drain(quiet))
			if len(j.lines) != 3 || j.lines[2].text != "b" || j.lines[2].number != 3 {
				j.t.Fatalf("got %.20q", j.texts())
			}
			got, want := j.lines[1], strings.TrimRight(test.line, "\r\n")
			if test.refused {
				want = want[:1<<10]
			}
			if got.text != want || (got.refused != nil) != test.refused {
				j.t.Fatalf("line 2 has %d bytes and the refusal %v", len(got.text), got.refused)
			}
		})
	}
	scenario(t, "still growing", "in", true, func(j *job) {
		j.write("in", x+"yy")
		j.expect(x[:1<<10])
		j.stop()
		j.add("in", "zz\nb\n")
		j.expect(x[:1<<10], "b")
	})
	scenario(t, "memory", "in", false, func(j *job) {
		if testing.Short() {
			j.t.Skip("short runs are for the race detector, under which growing a slice allocates twice")
		}
		j.write("in", strings.Repeat(zipped(x[:1<<20]), 256)+zipped("\nb\n"))
		if got := allocated(func() { j.expect(x[:1<<10], "b") }); got > 4*most {
			j.t.Fatalf("a line of 256 MiB took %d MiB", got>>20)
		}
	})
}

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestLimits(t *testing.T) {
	text := numbered(strings.Repeat("x", 90), 1, 8000)
	for _, limit := range []coordinator.Limit{{Rows: 1, Bytes: 1 << 30}, {Rows: 1000, Bytes: 1}, {Rows: 77, Bytes: 5000}, roomy} {
		scenario(t, fmt.Sprint(limit), "in", false, func(j *job) {
			j.write("in", text)
			j.limit = limit
			var got []string
			for more := true; more; {
				lines, progress, err := j.read(quiet)
				j.must(err)
				for _, l := range lines {
					got = append(got, l.text)
				}
				more = progress.More
			}
			if !slices.Equal(got, strings.Fields(text)) {
				j.t.Fatalf("got %d lines by the time More was unset", len(got))
			}
			if err := j.reader.Wait(j.t.Context()); err != io.EOF { //nolint:errorlint // The contract names io.EOF itself.
				j.t.Fatalf("Wait at the end: %v", err)
			}
		})
	}
}

func TestChunksThatAreKept(t *testing.T) {
	keep := func(j *job) (chunks []*batch.Records) {
		j.must(j.open())
		for j.reader.Wait(j.t.Context()) == nil {
			_, err := j.reader.Read(j.t.Context(), j.limit, func(r *batch.Records) { chunks = append(chunks, r) })
			j.must(err)
		}
		j.stop()
		return chunks
	}
	text := numbered(strings.Repeat("x", 90), 1, 20000)
	scenario(t, "are about 256 KiB, and outlive the reader", "in", false, func(j *job) {
		j.write("in", text)
		chunks := keep(j)
		for _, c := range chunks[:len(chunks)-1] {
			if size := len(c.Data) >> 10; size < 250 || size > 256 {
				j.t.Fatalf("a chunk has %d KiB", size)
			}
		}
		j.write("in", strings.ToUpper(text))
		j.must(j.drain(quiet))
		j.lines = unpack(chunks)
		j.compare(text)
	})
	scenario(t, "share a block when tiny", "in", false, func(j *job) {
		j.write("in", text)
		j.limit.Rows = 1
		if each := allocated(func() { keep(j) }) / 20000; each > 2<<10 {
			j.t.Fatalf("a chunk of one line took %d bytes", each)
		}
	})
	scenario(t, "fit a small file", "*", false, func(j *job) {
		for i := range 200 {
			j.write(fmt.Sprint(i), "a\n")
		}
		if each := allocated(func() { keep(j) }) / 200; each > 16<<10 {
			j.t.Fatalf("a file of one line took %d bytes", each)
		}
	})
}
