package file_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

func TestOverwritten(t *testing.T) {
	const small = "a\nb\nc\n"
	large := preamble + numbered("line", 1, 1000)
	for name, test := range map[string]struct{ before, after, cause string }{
		"emptied":              {small, "", "cut short"},
		"cut short":            {small, "a\nb\n", "cut short"},
		"cut short, same head": {large, preamble, "cut short"},
		"same size":            {small, "a\nx\nc\n", "replaced"},
		"longer":               {small, "x\ny\nz\nw\n", "replaced"},
		"only the head":        {large, "P" + large[1:] + "more\n", "replaced"},
		"only the tail":        {large, strings.Replace(large, "line999", "LINE999", 1), "replaced"},
		"a line put in":        {large, preamble + "new\n" + numbered("line", 1, 1000), "replaced"},
		"gzip, same head":      {zipped(large), zipped(preamble + numbered("LINE", 1, 2000)), "replaced"},
		"gzip, shorter":        {zipped(large), zipped(preamble), "cut short"},
	} {
		for way, put := range map[string]func(*job, string, string){"in place": (*job).write, "by rename": (*job).replace} {
			eachMode(t, name+"/"+way, "*.log", func(j *job, between func()) {
				j.write("app.log", test.before)
				j.age("app.log", -1)
				j.must(j.drain(quiet))
				counted := j.texts()
				between()
				put(j, "app.log", test.after)
				j.expectRefusal(j.path("app.log"), test.cause, "restore it")
				put(j, "app.log", test.before)
				j.expect(counted...)
			})
		}
	}
	eachMode(t, "edited, with a backup kept", "app.log", func(j *job, between func()) {
		j.write("app.log", small)
		j.expect(small)
		between()
		j.move("app.log", "app.log.bak")
		j.glance()
		j.write("app.log", "A\nb\nc\n")
		j.expectRefusal(j.path("app.log"), "edited")
	})
	scenario(t, "lines that were seen and not read are cut off", "app.log", false, func(j *job) {
		j.write("app.log", large)
		j.take(3)
		j.stop()
		j.write("app.log", preamble)
		j.expectRefusal(j.path("app.log"), "cut short")
	})
	for _, follow := range []bool{false, true} {
		scenario(t, fmt.Sprint("between two blocks, follow ", follow), "app.log", follow, func(j *job) {
			j.write("app.log", numbered("old", 1, 100000))
			j.take(1)
			j.write("app.log", numbered("new", 1, 100000))
			j.limit.Rows = 1000
			j.expectRefusal(j.path("app.log"), "replaced")
			j.compare(numbered("old", 1, len(j.lines)))
		})
	}
}

func TestSameFile(t *testing.T) {
	const before, after = "a\nb\n", "a\nb\nc\n"
	for name, change := range map[string]func(*job){
		"grows":              func(j *job) { j.add("a.log", "c\n") },
		"saved by rename":    func(j *job) { j.replace("a.log", after) },
		"saved in place":     func(j *job) { j.write("a.log", ""); j.glance(); j.write("a.log", after) },
		"saved with backup":  func(j *job) { j.move("a.log", "a.log~"); j.glance(); j.write("a.log", after) },
		"saved with a mark":  func(j *job) { j.write("a.log", mark+after) },
		"saved as UTF-16":    func(j *job) { j.write("a.log", wide(mark+after, false)) },
		"renamed":            func(j *job) { j.add("a.log", "c\n"); j.move("a.log", "b.log") },
		"copied and deleted": func(j *job) { j.write("b.log", after); j.remove("a.log") },
		"moved out and back": func(j *job) { j.move("a.log", "x"); j.glance(); j.add("x", "c\n"); j.move("x", "a.log") },
		"moved, copied back": func(j *job) { j.move("a.log", "x"); j.glance(); j.write("a.log", after) },
		"deleted, copied back much later": func(j *job) {
			j.write("other.log", "")
			j.remove("a.log")
			j.expect(before)
			j.write("a.log", after)
		},
		"linked": func(j *job) {
			j.must(os.Link(j.path("a.log"), j.path("0.log")))
			j.must(os.Symlink("a.log", j.path("z.log")))
			j.add("a.log", "c\n")
			j.expect(after)
			j.remove("a.log")
		},
	} {
		eachMode(t, name, "*.log", func(j *job, between func()) {
			j.write("a.log", before)
			j.expect(before)
			between()
			change(j)
			j.expect(after)
			if j.lines[2].number != 3 {
				j.t.Fatalf("c is line %d", j.lines[2].number)
			}
			j.stop()
			j.expect(after)
		})
	}
	eachMode(t, "a link moves to the next file", "current", func(j *job, between func()) {
		j.write("days/monday", before)
		j.must(os.Symlink("days/monday", j.path("current")))
		j.expect(before)
		between()
		j.add("days/monday", "c\n")
		j.write("days/tuesday", "d\n")
		j.remove("current")
		j.must(os.Symlink("days/tuesday", j.path("current")))
		j.expect("a b c d")
	})
	scenario(t, "a folder of look-alikes is restored in another order", "*", false, func(j *job) {
		var want []string
		for i := range 20 {
			want = append(want, preamble+numbered("line", 1, i))
			j.write(fmt.Sprint(i), want[i])
		}
		j.take(5000)
		j.stop()
		for i := range 20 {
			j.remove(fmt.Sprint(i))
		}
		for i := 19; i >= 0; i-- {
			j.write(fmt.Sprint(i), want[i])
		}
		j.expect(want...)
	})
}

func TestDistinctFiles(t *testing.T) {
	for _, twin := range []string{"b.log", "a.log.1", "a-2.log"} {
		eachMode(t, "same content/"+twin, "*", func(j *job, between func()) {
			j.write("a.log", "x\ny\n")
			j.write("c.log", "x\ny\n")
			j.expect("x y x y")
			between()
			j.write(twin, "x\ny\n")
			j.expect("x y x y x y")
			between()
			j.add("c.log", "z\n")
			j.expect("x y x y x y z")
		})
	}
	eachMode(t, "plain and gzipped", "*", func(j *job, _ func()) {
		j.write("a.log", "x\n")
		j.write("a.log.gz", zipped("x\n"))
		j.expect("x x")
	})
	eachMode(t, "same head as a deleted file", "*", func(j *job, between func()) {
		j.write("a.log", preamble+"a\n")
		j.expect(preamble, "a")
		between()
		j.remove("a.log")
		j.write("b.log", preamble+"b\n")
		j.expect(preamble, "a", preamble, "b")
	})
	scenario(t, "a new file under a name deleted earlier", "*", true, func(j *job) {
		j.write("a.log", "a\n")
		j.expect("a")
		j.remove("a.log")
		j.glance()
		j.write("a.log", "b\n")
		j.expect("a b")
	})
}

func TestDeleted(t *testing.T) {
	for name, code := range map[string]func(string) string{"plain": strings.Clone, "gzip": zipped} {
		for _, follow := range []bool{false, true} {
			start := func(j *job, lines int) {
				j.write("a.log", code("a\nb\n"))
				j.write("b.log", "c\n")
				j.take(lines)
				j.stop()
				j.remove("a.log")
			}
			scenario(t, fmt.Sprint(name, ", fully read, follow ", follow), "*", follow, func(j *job) {
				start(j, 2)
				j.expect("a b c")
			})
			scenario(t, fmt.Sprint(name, ", partly read, follow ", follow), "*", follow, func(j *job) {
				start(j, 1)
				j.expectRefusal(j.path("a.log"), "is gone", "after line 1", "put it back")
				j.write("a.log", code("a\nb\n"))
				j.expect("a b c")
			})
		}
	}
	scenario(t, "before its turn in a bounded run", "*", false, func(j *job) {
		for i := range 50 {
			j.write(fmt.Sprintf("%02d", i), numbered("f", i, i))
		}
		j.take(1)
		j.remove("49")
		wantRefusal(j.t, j.drain(quiet), j.path("49"), "is gone")
		j.expect(numbered("f", 0, 48))
	})
	scenario(t, "with its folder", "logs/*", true, func(j *job) {
		j.write("logs/a", "a\n")
		j.expect("a")
		j.move("logs", "unmounted")
		j.expectRefusal(j.path("logs"), "does not exist")
		j.move("unmounted", "logs")
		j.expect("a")
	})
	for name, clear := range map[string]func(*job, string){
		"deleted":    (*job).remove,
		"filed away": func(j *job, name string) { j.move(name, name+".done") },
	} {
		scenario(t, "positions of files that are "+name+" do not pile up", "*.log", true, func(j *job) {
			for i := range 150 {
				j.write(fmt.Sprint(i, ".log"), numbered("f", i, i))
			}
			j.expect(numbered("f", 0, 149))
			for i := range 150 {
				clear(j, fmt.Sprint(i, ".log"))
			}
			j.glance()
			time.Sleep(time.Hour)
			j.expect(numbered("f", 0, 149))
			if len(j.positions) > 100 {
				j.t.Fatalf("%d positions are left", len(j.positions))
			}
		})
	}
}
