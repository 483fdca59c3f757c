package patterns_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/coretest"
	"github.com/galestream/gale/core/patterns"
	"github.com/galestream/gale/test/clustertest"
)

// runSpread feeds words to a topology on three workers, and returns what "last" emitted.
func runSpread(t *testing.T, b *core.Builder, text string, config core.Config) []any {
	words := strings.Fields(text)
	b.Spout("words", func() core.Spout {
		return core.SpoutFunc(func(out *core.SpoutCollector) error {
			if len(words) == 0 {
				return io.EOF
			}
			word := words[0]
			words = words[1:]
			return out.Track(word).Emit(word)
		})
	}).Output("word")
	out := coretest.Capture(b, "last")
	cluster, topology := clustertest.New(t, 3), lo.Must(b.Build())
	config.OnError = func(e *core.TaskError) { t.Error(e) }
	for _, job := range lo.Map([]string{"a", "b", "c"}, func(slot string, _ int) *core.Job { return cluster.Start(slot, topology, config) }) {
		expect(t, "result", []any{job.Wait(), job.Stats()["words"].Failed}, "[<nil> 0]")
	}
	return lo.Flatten(out.Values())
}

func TestPatternsOnACluster(t *testing.T) {
	simulate(t, "rankings need no codec", func(t *testing.T) {
		b := core.NewBuilder("ranks")
		b.Bolt("counts", patterns.RollingCount[string]{Field: "word", Window: time.Minute, Slots: 2}.New).
			From("words", core.Fields("word")).Output("word", "count").Executors(3)
		b.Bolt("ranks", patterns.Rank[string]{N: 2}.New).From("counts", core.Fields("word")).Output("ranking").Executors(3)
		b.Bolt("last", patterns.MergeRanks[string]{N: 2}.New).From("ranks", core.Global()).Output("ranking")
		expect(t, "ranking", lo.LastOrEmpty(runSpread(t, b, "a b c d b c e c", core.Config{})), "[{c 3} {b 2}]")
	})
	simulate(t, "a window lets go for a stalled spout", func(t *testing.T) {
		b := core.NewBuilder("windows")
		b.Bolt("last", patterns.CountWindows{Size: 3, Func: list}.New).From("words", core.Global()).Output("window")
		expect(t, "windows", runSpread(t, b, "a b c", core.Config{MaxSpoutPending: 2}), "[partial[a b] partial[c]]")
	})
}
