package core_test

import (
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/core"
)

// Each tuple carries the names of the roots above it, so the bolts know which
// roots they doom without asking the acker.
func TestRandomTreesEndInOneAnswer(t *testing.T) {
	acks, fails := 0, 0
	for seed := range uint64(80) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			lo.Ternary(seed%4 == 0, simulated, alone)(t, func(t *testing.T, b *core.Builder) {
				const roots = 15
				r := rand.New(rand.NewPCG(seed, 0))
				var answers journal
				var doomed sync.Map
				spoutTasks := 1 + r.IntN(3)
				b.Spout("c0", spout{answers: &answers, next: func(s *spout, out *core.SpoutCollector) error {
					if s.calls > roots {
						return io.EOF
					}
					root := fmt.Sprint(s.task.Index(), "-", s.calls)
					return out.Track(root).Emit(root, []string{root})
				}}.factory).Executors(1+r.IntN(2)).Tasks(spoutTasks).Output("path", "roots")
				for i := 1; i <= 4; i++ {
					d := b.Bolt(fmt.Sprint("c", i), unruly(t, seed, &answers, &doomed).factory).
						Executors(1+r.IntN(2)).Tasks(1+r.IntN(3)).QueueSize(1+r.IntN(8)).Output("path", "roots")
					for _, source := range r.Perm(i)[:min(i, 1+r.IntN(2))] {
						d.From(fmt.Sprint("c", source), []core.Grouping{core.Shuffle(), core.Fields("path"), core.All(), core.Global()}[r.IntN(4)])
					}
				}
				run(t, b, core.Config{Ackers: 1 + r.IntN(3), MaxSpoutPending: r.IntN(6)})

				var want []string
				for i := range spoutTasks * roots {
					root := fmt.Sprint(i/roots, "-", i%roots+1)
					if _, ok := doomed.Load(root); ok {
						want, fails = append(want, "fail "+root), fails+1
					} else {
						want, acks = append(want, "ack "+root), acks+1
					}
				}
				answers.expectUnordered(t, want...)
			})
		})
	}
	if acks < fails/10 || fails < acks/10 {
		t.Errorf("%d acks and %d fails: one outcome is hardly tested", acks, fails)
	}
}

// unruly is a bolt that fails, loses, joins and multiplies tuples at random.
// It checks that no root is acked while one of its tuples is still about.
func unruly(t *testing.T, seed uint64, answers *journal, doomed *sync.Map) bolt {
	doom := func(tuples ...core.Tuple) {
		for _, root := range rootsOf(tuples) {
			doomed.Store(root, true)
		}
	}
	flush := func(b *bolt, path string, children int) error {
		for i := range children {
			lo.Must0(b.out.Anchor(b.held...).Emit(fmt.Sprint(path, "/", b.task.ID(), ".", i), rootsOf(b.held)))
		}
		for _, in := range b.held {
			b.out.Ack(in)
		}
		b.held = nil
		return nil
	}
	return bolt{
		execute: func(b *bolt, in core.Tuple) error {
			path := in.Field("path").(string)
			h := fnv.New64a()
			lo.Must(fmt.Fprint(h, path, b.task.ID()))
			r := rand.New(rand.NewPCG(seed, h.Sum64()))
			<-time.After(time.Duration(r.IntN(100)) * time.Microsecond)
			for _, root := range in.Field("roots").([]string) {
				if slices.Contains(answers.read(), "ack "+root) {
					t.Errorf("root %s was acked before %v", root, in)
				}
			}
			switch n := r.IntN(100); {
			case n == 0:
				doom(in)
				b.out.Fail(in)
			case n == 1:
				doom(in)
				return errors.New("refused")
			case n == 2:
				doom(in) // by the timeout
			case n == 3:
				doom(append(b.held, in)...)
				panic("broken")
			case n < 30:
				b.held = append(b.held, in)
				task := b.task
				time.AfterFunc(time.Millisecond, func() { task.Send(task.ID(), "flush") })
			default:
				b.held = append(b.held, in)
				return flush(b, path, r.IntN(3))
			}
			return nil
		},
		receive: func(b *bolt, _ any) error {
			if len(b.held) == 0 {
				return nil
			}
			return flush(b, b.held[0].Field("path").(string), 1)
		},
	}
}

func rootsOf(tuples []core.Tuple) []string {
	return lo.Uniq(lo.FlatMap(tuples, func(in core.Tuple, _ int) []string { return in.Field("roots").([]string) }))
}
