package main

import (
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/samber/lo"
)

func TestOutputIsComparedWithTheGenerator(t *testing.T) {
	dir := t.TempDir()
	want, err := generate(dir, 4, 2000, 10)
	if err != nil {
		t.Fatal(err)
	}
	if err := runJob(dir, 4); err != nil {
		t.Fatal(err)
	}
	if err := check(dir, want); err != nil {
		t.Fatal(err)
	}
	want["user-0000003"] = totals{}
	if check(dir, want) == nil {
		t.Error("a wrong total passed")
	}
}

var spun int

func spin() {
	for i := range 300_000_000 {
		spun += i
	}
}

func TestTimeGoesToTheGoroutineThatSpentIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trace")
	_, err := record(path, func() error {
		var group sync.WaitGroup
		group.Go(spin)
		group.Wait()
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	all, err := attribute(path)
	if err != nil {
		t.Fatal(err)
	}
	busiest := lo.MaxBy(all, func(a, b *goroutine) bool { return a.samples > b.samples })
	if !strings.HasSuffix(busiest.root, ".spin") || 2*busiest.samples < samplesOf(all) || busiest.running == 0 {
		t.Errorf("the busiest is %+v, of %d samples", busiest, samplesOf(all))
	}
}
