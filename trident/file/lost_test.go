package file_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/galestream/gale/trident/file"
)

func TestSkipLost(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*job)
		then   string
	}{
		"deleted":  {func(j *job) { j.remove("a.log") }, ""},
		"replaced": {func(j *job) { j.replace("a.log", "x\ny\nz\n") }, "x y z"},
		"cut":      {func(j *job) { j.write("a.log", "a\n") }, "a"},
		"emptied":  {func(j *job) { j.write("a.log", "") }, ""},
		"rotated unseen": {func(j *job) {
			j.move("a.log", "a.log.2")
			j.write("a.log.1", "unseen\n")
			j.age("a.log.1", 1)
			j.write("a.log", "x\n")
		}, "c x"},
	} {
		for _, follow := range []bool{false, true} {
			scenario(t, fmt.Sprint(name, ", follow ", follow), "*.log", follow, func(j *job) {
				j.write("a.log", "a\nb\nc\n")
				j.write("b.log", "other\n")
				j.take(2)
				j.stop()
				test.change(j)
				if err := j.drain(quiet); !errors.Is(err, file.ErrLost) {
					j.t.Fatalf("got %v", err)
				}
				j.skipLost = true
				j.expect("a b other", test.then)
				if log := j.log.String(); strings.Count(log, "giving up") != 1 || !strings.Contains(log, j.path("a.log")) {
					j.t.Fatalf("want one warning that names the file, got:\n%s", log)
				}
				j.stop()
				j.skipLost = false
				j.add("a.log", "new\n")
				j.expect("a b other new", test.then)
			})
		}
	}
	scenario(t, "a file that comes back resumes", "*.log", false, func(j *job) {
		j.skipLost = true
		j.write("a.log", "a\nb\n")
		j.write("b.log", "")
		j.take(1)
		j.stop()
		j.remove("a.log")
		j.expect("a")
		j.write("a.log", "a\nb\n")
		j.expect("a b")
	})
	scenario(t, "a rewrite is waited for, and a replacement is followed", "a.log", true, func(j *job) {
		j.skipLost = true
		j.write("a.log", "a\nb\n")
		j.expect("a b")
		j.write("a.log", "a\n")
		j.glance()
		j.add("a.log", "b\nc\n")
		j.expect("a b c")
		j.write("a.log", "x\n")
		j.expect("a b c x")
	})
}
