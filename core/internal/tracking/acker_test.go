package tracking

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/samber/lo"
)

// Each line of a script is an event and, after "->", the verdicts it must give.
//
//	start ROOT XOR SPOUT | ack ROOT XOR | fail ROOT XOR | reset ROOT | tick N | holds N
//
// XOR values are binary, with one bit for each edge.
var ackerScripts = map[string]string{
	"a chain is complete when its last tuple is acked": `
		start 1 001 7
		ack 1 011
		ack 1 110
		ack 1 100 -> 7:1 acked
		holds 0`,
	"a tuple with no receivers is complete at once": `
		start 1 0 7 -> 7:1 acked
		holds 0`,
	"a child may be acked before its parent": `
		start 1 01 7
		ack 1 10
		ack 1 11 -> 7:1 acked`,
	"acks may come before the notice": `
		ack 1 10
		ack 1 11
		start 1 01 7 -> 7:1 acked
		holds 0`,
	"a fail may come before the notice": `
		fail 1 1
		start 1 1 7 -> 7:1 failed
		holds 0`,
	"a tree fails at once, and only once": `
		start 1 111 7
		fail 1 001 -> 7:1 failed
		fail 1 010
		holds 1
		ack 1 100
		holds 0`,
	"a failed tree does not time out too": `
		start 1 11 7
		fail 1 01 -> 7:1 failed
		tick 5
		holds 0`,
	"trees are apart": `
		start 1 1 7
		start 2 1 8
		ack 2 1 -> 8:2 acked
		fail 1 1 -> 7:1 failed`,
	"a tree times out after four whole periods, whatever is acked": `
		start 2 1 7
		start 1 11 8
		tick 2
		start 3 1 7
		ack 1 01
		tick 2
		tick 1 -> 8:1 timed out, 7:2 timed out
		tick 1
		tick 1 -> 7:3 timed out`,
	"a reset starts the timeout again": `
		start 1 1 7
		tick 4
		reset 1
		tick 4
		tick 1 -> 7:1 timed out`,
	"the timeout runs from the notice": `
		ack 1 01
		tick 3
		start 1 11 7
		tick 4
		ack 1 10 -> 7:1 acked`,
	"events after the timeout give no verdict and are forgotten": `
		start 1 11 7
		tick 5 -> 7:1 timed out
		reset 1
		holds 0
		ack 1 01
		fail 1 10
		tick 5
		holds 0`,
}

func TestAcker(t *testing.T) {
	for name, script := range ackerScripts {
		t.Run(name, func(t *testing.T) {
			a := new(Acker)
			for line := range strings.Lines(strings.TrimSpace(script)) {
				event, want, _ := strings.Cut(strings.TrimSpace(line), " -> ")
				got := lo.Map(playAckerEvent(t, a, event), func(v Verdict, _ int) string {
					return fmt.Sprintf("%d:%d %s", v.Spout, v.Root, []string{Acked: "acked", Failed: "failed", TimedOut: "timed out"}[v.End])
				})
				if strings.Join(got, ", ") != want {
					t.Fatalf("%s: got %q, want %q", event, got, want)
				}
			}
		})
	}
}

func playAckerEvent(t *testing.T, a *Acker, event string) (verdicts []Verdict) {
	t.Helper()
	words := append(strings.Fields(event), "0", "0")
	n := lo.Must(strconv.Atoi(words[1]))
	switch words[0] {
	case "tick":
		for range n {
			verdicts = append(verdicts, a.Tick()...)
		}
	case "holds":
		if a.trees.len != n {
			t.Fatalf("%s: it holds %d", event, a.trees.len)
		}
	default:
		kind, known := map[string]EventKind{"start": EventStart, "ack": EventAck, "fail": EventFail, "reset": EventReset}[words[0]]
		if !known {
			t.Fatalf("unknown event %q", event)
		}
		if v, ok := a.Apply(Event{kind, RootID(n), lo.Must(strconv.ParseUint(words[2], 2, 64)), lo.Must(strconv.Atoi(words[3]))}); ok {
			verdicts = append(verdicts, v)
		}
	}
	return verdicts
}
