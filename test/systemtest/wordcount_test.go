//go:build linux

package systemtest

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/core/cluster/client"
	"github.com/galestream/gale/test/devtest"
)

// devRig is a rig on "gale dev".
func devRig(t *testing.T) (*rig, *devtest.Cluster) {
	dev := devtest.Start(t)
	r := &rig{T: t, dir: t.TempDir(), config: lo.Must(cluster.LoadConfig(dev.Config))}
	r.dial()
	t.Cleanup(func() {
		if t.Failed() {
			for _, topology := range devtest.Lines[devtest.Topology](t, dev.Run("list").Stdout) {
				t.Logf("%+v:\n%s", topology, dev.Run("logs", topology.Name, "--tail", "30").Stdout)
			}
		}
	})
	return r, dev
}

// text returns a file of words, and their counts.
func (r *rig) text() (path string, counts map[string]int64) {
	var text strings.Builder
	random, counts := rand.New(rand.NewPCG(3, 4)), map[string]int64{}
	for range 40_000 {
		word := fmt.Sprint("wörd", random.IntN(1+random.IntN(300)))
		counts[word]++
		text.WriteString(word + []string{" ", " ", "  ", "\t", "\n"}[random.IntN(5)])
	}
	return r.write(r.in("text"), []byte(text.String())), counts
}

var printedCount = regexp.MustCompile(`(?m)(wörd\d+)\t(\d+)$`)

// printed adds up the counts in a program's output.
func printed(output string) map[string]int64 {
	counts := map[string]int64{}
	for _, match := range printedCount.FindAllStringSubmatch(output, -1) {
		counts[match[1]] += lo.Must(strconv.ParseInt(match[2], 10, 64))
	}
	return counts
}

// executors waits until a finished topology has so many workers, and returns how many executors each has of each component.
func (r *rig) executors(name string, workers int) (counts []map[string]int) {
	r.Helper()
	r.until(func() error {
		var report struct {
			Workers    []struct{ PID int }
			Components []struct {
				ID        string
				Executors []struct{ Worker int }
			}
		}
		now, err := r.Topology(r.Context(), name)
		err = cmp.Or(err, r.ask(name, "/api/topology", &report))
		counts = lo.Times(len(report.Workers), func(int) map[string]int { return map[string]int{} })
		for _, component := range report.Components {
			for _, executor := range component.Executors {
				counts[executor.Worker][component.ID]++
			}
		}
		ready := now.Status == client.Finished && len(now.Workers) == workers && len(counts) == workers
		return cmp.Or(err, lo.Validate(ready, "%s should have finished on %d workers, and is %+v, running on %v", name, workers, now, report.Workers))
	})
	return counts
}

func TestWordCounts(t *testing.T) {
	takeTurn(t)
	r, dev := devRig(t)
	path, want := r.text()

	dev.Must("submit", "--workers", "2", "core", program(t, "examples/corewordcount"), "--", path)
	for _, executors := range r.executors("core", 2) {
		r.equal("a worker's executors", lo.PickByKeys(executors, []string{"lines", "split", "count"}), map[string]int{"lines": 1, "split": 1, "count": 2})
	}
	r.until(func() error { return differs(printed(r.logs("core", client.LogOptions{})), want) })

	counted := func(name string, workers int) {
		t.Helper()
		for _, executors := range r.executors(name, workers) {
			r.equal("a worker has some of the table", executors["table:counts"] > 0, true)
		}
		type row struct {
			Word  string
			Count int64
		}
		rows := devtest.Lines[row](t, dev.Must("query", name, "counts").Stdout)
		r.equal("rows", len(rows), len(want))
		r.must(differs(lo.SliceToMap(rows, func(r row) (string, int64) { return r.Word, r.Count }), want))
	}
	for workers := 1; workers <= 3; workers++ {
		name := fmt.Sprint("words", workers)
		r.step("submit %s", name)
		dev.Must("submit", "--workers", fmt.Sprint(workers), name, program(t, "examples/wordcount"), "--", path)
		counted(name, workers)
		leader := fmt.Sprint(lo.Must(r.Topology(r.patience(), name)).Workers[0].PID)
		r.until(func() error { return differs(printed(r.logs(name, client.LogOptions{Worker: leader})), want) })
	}
	dev.Must("kill", "words3")
	for _, workers := range []int{2, 3, 1} {
		r.step("rebalance to %d", workers)
		dev.Must("rebalance", "words1", "--workers", fmt.Sprint(workers))
		counted("words1", workers)
	}
}
