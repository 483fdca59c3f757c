package core_test

import (
	"io"
	"strings"
	"testing"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/test/clustertest"
)

// BenchmarkSpoutToBolt moves 100-byte tuples under the default settings. Each
// is another string, so the cost of putting it into an interface is included.
func BenchmarkSpoutToBolt(b *testing.B) {
	b.Run("acked/shuffle", func(b *testing.B) { spoutToBolt(b, 1, true, core.Shuffle(), 1) })
	b.Run("unacked/shuffle", func(b *testing.B) { spoutToBolt(b, 1, false, core.Shuffle(), 1) })
	b.Run("acked/fields", func(b *testing.B) { spoutToBolt(b, 1, true, core.Fields("text"), 4) })
	b.Run("unacked/fields", func(b *testing.B) { spoutToBolt(b, 1, false, core.Fields("text"), 4) })
}

// BenchmarkBetweenWorkers is the same with the bolt on another worker. The links
// are in memory, so it shows the cost of encoding and of flow control.
func BenchmarkBetweenWorkers(b *testing.B) {
	b.Run("acked", func(b *testing.B) { spoutToBolt(b, 2, true, core.Shuffle(), 1) })
	b.Run("unacked", func(b *testing.B) { spoutToBolt(b, 2, false, core.Shuffle(), 1) })
}

func spoutToBolt(b *testing.B, workers int, track bool, g core.Grouping, executors int) {
	text := strings.Repeat("abcdefghijklmnopqrstuvw", 10)
	sent := 0
	builder := core.NewBuilder("bench")
	builder.Spout("source", func() core.Spout {
		return core.SpoutFunc(func(out *core.SpoutCollector) error {
			if sent == b.N {
				return io.EOF
			}
			sent++
			if track {
				return out.Track(sent).Emit(text[sent%100:][:100])
			}
			return out.Emit(text[sent%100:][:100])
		})
	}).Output("text")
	builder.BasicBolt("sink", func() core.Bolt {
		return core.BoltFunc(func(in core.Tuple, _ *core.Collector) error {
			if len(in.Value(0).(string)) != 100 {
				b.Error("got", in)
			}
			return nil
		})
	}).Executors(executors).From("source", g)
	topology, err := builder.Build()
	if err != nil {
		b.Fatal(err)
	}

	b.ReportAllocs()
	b.ResetTimer()
	var config core.Config
	if workers > 1 {
		cluster := clustertest.New(b, workers)
		config.Cluster = cluster.Slot("leader")
		cluster.Start("other", topology, core.Config{})
	}
	job, err := topology.Start(b.Context(), config)
	if err != nil {
		b.Fatal(err)
	}
	if err := job.Wait(); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "tuples/s")
	stats := job.Stats()
	if stats["sink"].Executed != int64(b.N) || track && stats["source"].Acked != int64(b.N) {
		b.Fatalf("sent %d, but got %+v", b.N, stats)
	}
}

// BenchmarkChannel is the yardstick: the same values over a plain channel.
func BenchmarkChannel(b *testing.B) {
	text := strings.Repeat("abcdefghijklmnopqrstuvw", 10)
	queue := make(chan []any, 1024)
	go func() {
		defer close(queue)
		for i := range b.N {
			queue <- []any{text[i%100:][:100]}
		}
	}()
	for values := range queue {
		if len(values[0].(string)) != 100 {
			b.Error("got", values)
		}
	}
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "tuples/s")
}

// BenchmarkLoneTuple times one tuple's way to an idle bolt, and a message's way
// back to the idle spout.
func BenchmarkLoneTuple(b *testing.B) {
	builder := core.NewBuilder("bench")
	numbers(builder, spout{
		open: func(s *spout) error { s.task.Send(s.task.ID(), 0); return nil },
		receive: func(n any, out *core.SpoutCollector) error {
			if n == b.N {
				return io.EOF
			}
			return out.Emit(n)
		},
	})
	builder.Bolt("back", executing(func(b *bolt, in core.Tuple) error {
		b.task.Send(in.SourceTask(), in.Value(0).(int)+1)
		return nil
	})).From("numbers", core.Shuffle())
	topology, err := builder.Build()
	if err != nil {
		b.Fatal(err)
	}
	if err := topology.Run(b.Context(), core.Config{}); err != nil {
		b.Fatal(err)
	}
}
