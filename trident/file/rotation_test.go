package file_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

// eachMode runs f with a job that is bounded, one that follows and is stopped by
// between, and one that follows throughout.
func eachMode(t *testing.T, name, pattern string, f func(j *job, between func())) {
	t.Helper()
	scenario(t, name+"/bounded", pattern, false, func(j *job) { f(j, j.stop) })
	scenario(t, name+"/stopped", pattern, true, func(j *job) { f(j, j.stop) })
	scenario(t, name+"/running", pattern, true, func(j *job) { f(j, func() {}) })
}

// preamble is longer than a position's head.
var preamble = numbered("preamble", 1, 500)

func TestRotation(t *testing.T) {
	compress := func(j *job, from, to string) {
		z := zipped(j.content(from))
		j.write(to, "")
		j.glance()
		j.add(to, z[:len(z)/2])
		j.glance()
		j.add(to, z[len(z)/2:])
		j.glance()
		j.remove(from)
	}
	schemes := map[string]func(j *job, old string){
		"rename":             func(j *job, old string) { j.move("app.log", old) },
		"rename, with a gap": func(j *job, old string) { j.move("app.log", old); j.glance() },
		"link and unlink": func(j *job, old string) {
			j.must(os.Link(j.path("app.log"), j.path(old)))
			j.glance()
			j.remove("app.log")
		},
		"copy-truncate": func(j *job, old string) {
			text := j.content("app.log")
			j.write(old, text[:2])
			j.glance()
			j.add(old, text[2:])
			j.glance()
		},
		"rename and gzip":         func(j *job, old string) { j.move("app.log", old); compress(j, old, old+".gz") },
		"rename and gzip at once": func(j *job, old string) { j.write(old+".gz", zipped(j.content("app.log"))); j.remove("app.log") },
		"gzip and truncate":       func(j *job, old string) { j.write(old+".gz", zipped(j.content("app.log"))); j.glance() },
	}
	for name, rotate := range schemes {
		for _, pattern := range []string{"app.log", "app*"} {
			for old, head := range map[string]string{"app.log.%d": "", "app-2026-01-0%d.log": preamble} {
				eachMode(t, fmt.Sprint(name, "/", pattern, "/", old), pattern, func(j *job, between func()) {
					want := head + "start\n"
					j.write("app.log", want)
					for i := range 2 {
						j.expect(want)
						between()
						late, next := fmt.Sprint("late", i, "\n"), head+fmt.Sprint("next", i, "\n")
						j.add("app.log", late)
						rotate(j, fmt.Sprintf(old, i))
						j.write("app.log", next)
						want += late + next
					}
					j.expect(want)
					j.stop()
					j.expect(want)
				})
			}
		}
	}
}

func TestRotationDetails(t *testing.T) {
	for _, pattern := range []string{"app.log", "app.log*"} {
		eachMode(t, "the writer is slow to move on/"+pattern, pattern, func(j *job, between func()) {
			j.write("app.log", "a\n")
			j.expect("a")
			between()
			j.move("app.log", "app.log.1")
			j.write("app.log", "b\n")
			j.expect("a b")
			between()
			j.add("app.log.1", "c\n")
			j.expect("a b c")
		})
		eachMode(t, "every generation is the same/"+pattern, pattern, func(j *job, between func()) {
			j.write("app.log", "x\ny\n")
			j.expect("x y")
			between()
			j.move("app.log", "app.log.1")
			j.write("app.log", "x\ny\n")
			j.expect("x y x y")
		})
		eachMode(t, "the old file was empty when last seen/"+pattern, pattern, func(j *job, between func()) {
			j.write("app.log", "")
			j.expect()
			between()
			j.add("app.log", "a\n")
			j.move("app.log", "app.log.1")
			j.write("app.log", "b\n")
			j.expect("a b")
		})
		eachMode(t, "the old file ends in half a line/"+pattern, pattern, func(j *job, between func()) {
			j.write("app.log", "a\n")
			j.expect("a")
			between()
			j.add("app.log", "half")
			j.move("app.log", "app.log.1")
			j.write("app.log", "b\n")
			j.must(j.drain(writerDone))
			j.compare("a half b")
		})
		eachMode(t, "generations shift, are compressed late and expire/"+pattern, pattern, func(j *job, between func()) {
			j.write("app.log", "g1\n")
			for i := 1; i <= 5; i++ {
				j.expect(numbered("g", 1, i))
				between()
				if i > 2 {
					j.move("app.log.2.gz", "app.log.3.gz")
				}
				if i > 1 {
					j.write("app.log.2.gz", zipped(j.content("app.log.1")))
				}
				j.move("app.log", "app.log.1")
				j.write("app.log", numbered("g", i+1, i+1))
			}
			j.expect(numbered("g", 1, 6))
		})
		eachMode(t, "copy-truncate misses lines that were counted/"+pattern, pattern, func(j *job, between func()) {
			j.write("app.log", preamble+"a\nb\nc\n")
			j.expect(preamble, "a b c")
			between()
			j.write("app.log.1", preamble+"a\nb")
			j.write("app.log", "d\n")
			j.expect(preamble, "a b c d")
			j.stop()
			j.expect(preamble, "a b c d")
		})
	}
	eachMode(t, "twice, outside the pattern", "app.log", func(j *job, between func()) {
		j.write("app.log", "a\n")
		j.write("app.log.3", "from-before-the-job\n")
		j.age("app.log.3", -1)
		j.expect("a")
		between()
		j.move("app.log", "app.log.2")
		j.write("app.log.1", "b\n")
		j.age("app.log.1", 1)
		j.write("app.log", "c\n")
		j.expectRefusal(j.path("app.log.1"), "before any of it was read", "append its lines")
		j.add("app.log", j.content("app.log.1"))
		j.remove("app.log.1")
		j.expect("a b c")
	})
	scenario(t, "a copy is being made as an older generation moves", "app.log", true, func(j *job) {
		j.write("app.log", "a\n")
		j.expect("a")
		j.move("app.log", "app.log.1")
		j.write("app.log", preamble+"b\n")
		j.expect("a", preamble, "b")
		j.move("app.log.1", "app.log.2")
		j.write("app.log.1", preamble)
		j.age("app.log.1", 1)
		j.expect("a", preamble, "b")
		j.add("app.log.1", "b\n")
		j.write("app.log", "c\n")
		j.expect("a", preamble, "b c")
	})
	scenario(t, "an empty file is filled and copied out while stopped", "app.log", false, func(j *job) {
		j.write("app.log", "")
		j.expect()
		j.write("app.log.1", "a\n")
		j.age("app.log.1", 1)
		j.expectRefusal(j.path("app.log.1"), "before any of it was read")
	})
	scenario(t, "the compressor stalls", "app*", true, func(j *job) {
		text := numbered("line", 1, 30000)
		j.write("app.log", text)
		j.expect(text)
		z := zipped(text)
		j.write("app.log.gz", z[:len(z)/2])
		j.expect(text)
		j.add("app.log.gz", z[len(z)/2:])
		j.remove("app.log")
		j.expect(text)
	})
	scenario(t, "copy-truncate in the middle of a bounded run", "app.log", false, func(j *job) {
		text := numbered("line", 1, 100000)
		j.write("app.log", text)
		j.take(10)
		j.write("app.log.1", text)
		j.write("app.log", strings.ToUpper(text))
		j.expect(text)
		j.expect(text, strings.ToUpper(text))
	})
}

// A crash comes after each number of commits in turn.
func TestCrashAroundLeavingTheFolder(t *testing.T) {
	for name, leave := range map[string]func(*job){
		"moved":   func(j *job) { j.move("logs/app.log", "old/app.log") },
		"deleted": func(j *job) { j.remove("logs/app.log") },
	} {
		for commits := range 6 {
			scenario(t, fmt.Sprint(name, "/", commits), "logs/app.log", true, func(j *job) {
				j.write("logs/app.log", "a\nb\n")
				j.expect("a b")
				j.add("logs/app.log", "c\nd\ne\n")
				leave(j)
				j.limit.Rows = 1
				for i := range commits {
					if i == 1 {
						j.write("logs/app.log", "f\n")
					}
					_ = j.step(time.Second)
				}
				if commits <= 1 {
					j.write("logs/app.log", "f\n")
				}
				_, _, _ = j.read(time.Second)
				j.stop()
				err := j.drain(quiet)
				if err != nil && commits < 3 {
					wantRefusal(j.t, err, j.path("logs/app.log"))
					return
				}
				j.must(err)
				j.compare("a b c d e f")
			})
		}
	}
}

func TestLeavingWhileFollowed(t *testing.T) {
	for _, to := range []string{"logs/app.old", "logs/other", "elsewhere/app.log"} {
		scenario(t, to, "logs/*.log", true, func(j *job) {
			j.write("logs/app.log", "a\nb\n")
			j.expect("a b")
			j.stop()
			j.expect("a b")
			j.add("logs/app.log", "c\n")
			j.move("logs/app.log", to)
			j.write("logs/app.log", "d\n")
			j.glance()
			j.add(to, "e\n")
			j.expect("a b c d e")
		})
	}
	scenario(t, "deleted, ending in half a line", "*.log", true, func(j *job) {
		j.write("app.log", "a\nb\nc")
		j.take(1)
		j.remove("app.log")
		j.expect("a b")
		j.must(j.drain(writerDone))
		j.expect("a b c")
		j.stop()
		j.expect("a b c")
	})
}
