package main

import (
	"strings"
	"testing"
	"time"
)

func TestEveryRunDeliversItsTuples(t *testing.T) {
	var out strings.Builder
	if err := report(&out, settings{tuples: 5000, rounds: 1, lone: 3, idle: time.Millisecond}); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"| core, acking on |", "| computes |", "% of a core"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}

func TestTallyNoticesWrongTuples(t *testing.T) {
	for _, c := range []struct {
		received []int
		right    bool
	}{{[]int{0, 1, 2}, true}, {[]int{0, 1}, false}, {[]int{0, 1, 1}, false}} {
		var got tally
		for _, i := range c.received {
			got.add(payload(i))
		}
		if err := got.check(3); (err == nil) != c.right {
			t.Errorf("%v: %v", c.received, err)
		}
	}
}
