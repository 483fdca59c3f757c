package patterns_test

import (
	"math"
	"testing"
	"time"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/coretest"
	"github.com/galestream/gale/core/patterns"
)

type joinRun struct {
	*coretest.Run
	left, right *coretest.Feeder
	out         *coretest.Recorder
}

func startJoin(t *testing.T, tasks int, more ...func(b *core.Builder, join string)) joinRun {
	b := core.NewBuilder("join")
	r := joinRun{left: coretest.Feed(b, "left", "id", "v"), right: coretest.Feed(b, "right", "v", "id")}
	b.Bolt("join", patterns.Join{On: []string{"id"}, Expire: 10 * time.Second}.New).
		From("left", core.Fields("id")).From("right", core.Fields("id")).Output("id", "left.v", "right.v").Executors(tasks)
	r.out = coretest.Capture(b, "join")
	for _, declare := range more {
		declare(b, "join")
	}
	r.Run = coretest.Start(t, b, core.Config{Logger: discard})
	return r
}

func TestJoin(t *testing.T) {
	simulate(t, "repeats pair off, and each expires by its own age", func(t *testing.T) {
		r := startJoin(t, 3)
		r.left.Emit(1, "a")
		r.Advance(6 * time.Second)
		r.left.Emit(1, "b")
		r.left.Emit(1, "c")
		r.Advance(4 * time.Second)
		expectFates(t, r.left, "[]", "[1]")
		expectErrors(t, r.Run, "no partner came within Join.Expire for 1")

		r.right.Emit("p", 1)
		r.right.Emit("q", 1)
		r.Advance(time.Minute)
		expect(t, "joined", r.out.Values(), "[[1 b p] [1 c q]]")
		expectFates(t, r.left, "[2 3]", "[1]")
		expectFates(t, r.right, "[1 2]", "[]")
	})
	simulate(t, "the result is anchored to both", func(t *testing.T) {
		r := startJoin(t, 1, failAll)
		r.left.Emit(1, "a")
		r.right.Emit("p", 1)
		r.Settle()
		expectFates(t, r.left, "[]", "[1]")
		expectFates(t, r.right, "[]", "[1]")
	})
	simulate(t, "the end accounts for tuples with no partner", func(t *testing.T) {
		r := startJoin(t, 1)
		r.left.Emit(1, "a")
		r.Advance(time.Second)
		r.left.EmitUntracked(2, "b")
		r.Stop()
		expectFates(t, r.left, "[]", "[1]")
		expectErrors(t, r.Run, "[1 a]", "before the end")
	})
	simulate(t, "keys are equal as for a grouping", func(t *testing.T) {
		r := startJoin(t, 4)
		now := time.Now()
		pairs := [][2]any{
			{int8(7), uint64(7)}, {"k", []byte("k")}, {nil, nil}, {float32(1.5), 1.5}, {0.0, math.Copysign(0, -1)},
			{now, now.In(time.FixedZone("east", 3600))}, {time.Second, int64(time.Second)}, {true, true},
		}
		for _, pair := range pairs {
			r.left.Emit(pair[0], "")
			r.right.Emit("", pair[1])
		}
		r.Settle()
		expect(t, "joined", len(r.out.Take()), "8")
	})
	simulate(t, "a key with a codec", func(t *testing.T) {
		type shop struct{ name string }
		b := core.NewBuilder("codec")
		b.Codec(core.NewCodec("shop", func(s shop) ([]byte, error) { return []byte(s.name), nil }, func(name []byte) (shop, error) { return shop{string(name)}, nil }))
		left, right := coretest.Feed(b, "left", "id"), coretest.Feed(b, "right", "id")
		b.Bolt("join", patterns.Join{On: []string{"id"}}.New).From("left", core.Fields("id")).From("right", core.Fields("id")).Output("id")
		out := coretest.Capture(b, "join")
		run := coretest.Start(t, b, core.Config{})
		left.Emit(shop{"a"})
		right.Emit(shop{"b"})
		right.Emit(shop{"a"})
		run.Settle()
		expect(t, "joined", out.Take(), "[[{a}]]")
	})
	simulate(t, "keys that only print alike differ", func(t *testing.T) {
		r := startJoin(t, 1)
		r.left.Emit(1, "")
		r.right.Emit("", "1")
		r.right.Emit("", 1.0)
		r.Settle()
		expect(t, "joined", r.out.Take(), "[]")
	})
}
