package trident_test

import (
	"testing"

	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/trident"
)

func BenchmarkGet(b *testing.B) {
	lines, want := events(1000, 1000)
	topology, users := byUser(memlog.New("log", 1).Spread(lines...).Bounded())
	job, err := topology.Run(b.Context(), trident.Config{Temporary: true})
	if err != nil {
		b.Fatal(err)
	}
	defer job.Close()
	b.ReportAllocs()
	for b.Loop() {
		if got, _, err := trident.Get[total](b.Context(), users, "u7"); err != nil || got != want["u7"] {
			b.Fatal(got, err)
		}
	}
}
