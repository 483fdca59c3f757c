package trident_test

import (
	"fmt"
	"testing"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

func TestAShortFieldWithoutATagKeepsToOneKey(t *testing.T) {
	const lower, upper = `{"pair":"x","ap":2}`, `{"pair":"x","AP":700}`
	const want = `field "AP": some records have it as "ap" and some as "AP"; a Go field's name cannot say which it means, so give the field a tag`
	untagged := format.JSON[struct {
		Pair string
		AP   *int
	}]()
	tagged := format.JSON[struct {
		Pair string
		AP   *int `gale:"AP" json:"ap"`
	}]()
	summing := func(source coordinator.Source, f batch.Format) (*trident.Topology, *trident.Table) {
		topology := trident.New("trades")
		return topology, topology.Stream("trades", source, f).GroupBy("pair").PersistentAggregate("sums", ops.Sum("AP").As("total"))
	}

	for _, parallelism := range []int{1, 4} {
		topology, _ := summing(memlog.New("a", 2).Append(0, lower).Append(1, upper).Bounded(), untagged)
		_, err := topology.Run(t.Context(), trident.Config{Temporary: true, Parallelism: parallelism})
		contains(t, err, want)
	}

	// No task sees both keys when they come in two runs.
	config := trident.Config{Dir: t.TempDir()}
	topology, _ := summing(memlog.New("a", 1).Append(0, lower).Bounded(), untagged)
	closeJob(t, run(t, topology, config))
	topology, _ = summing(memlog.New("a", 1).Append(0, lower, upper).Bounded(), untagged)
	_, err := topology.Run(t.Context(), config)
	contains(t, err, want)

	topology, sums := summing(memlog.New("a", 1).Append(0, lower, upper, lower).Bounded(), tagged)
	defer closeJob(t, run(t, topology, config))
	contains(t, fmt.Sprint(rows[struct{ Total int }](t, sums)), "[{4}]")
}
