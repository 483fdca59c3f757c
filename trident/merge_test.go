package trident_test

import (
	"testing"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

type soldItem struct {
	Shop, SKU string
	Units     int64
}

// mergeSales merges one sale, which is read as a T and passed through steps, into another.
func mergeSales[T any](steps func(*trident.Stream) *trident.Stream) (*trident.Topology, *trident.Table) {
	topology := trident.New("test")
	first := memlog.New("first", 1).Spread(`{"shop":"north","sku":"p1","units":1}`)
	second := memlog.New("second", 1).Spread(`{"shop":"north","store":"north","sku":"p1","item":"p1","units":2,"n":2}`)
	other := topology.Stream("second", second.Bounded(), format.JSON[T]())
	if steps != nil {
		other = steps(other)
	}
	merged := topology.Stream("first", first.Bounded(), format.JSON[soldItem]()).Merge(other)
	return topology, merged.GroupBy("shop", "sku").PersistentAggregate("sold", ops.Sum("units").As("units"))
}

func TestMergeMatchesColumnsByName(t *testing.T) {
	check := func(topology *trident.Topology, table *trident.Table) {
		t.Helper()
		run(t, topology, trident.Config{})
		equal(t, rows[soldItem](t, table), []soldItem{{"north", "p1", 3}})
	}
	check(mergeSales[struct {
		SKU, Shop string
		Units     int64
	}](nil))
	check(mergeSales[struct {
		UNITS     int64
		Sku, SHOP string
	}](nil))
	// Other names go by position, also beside one that is in its place.
	check(mergeSales[struct {
		Store, Item string
		N           int64
	}](nil))
	check(mergeSales[struct {
		Store, SKU string
		N          int64
	}](nil))

	type crossed struct {
		SKU, Store string
		Units      int64
	}
	topology, _ := mergeSales[crossed](nil)
	contains(t, topology.Err(), `merge_test.go`, `"SKU" is in different places`, "Rename", "Project")
	check(mergeSales[crossed](func(s *trident.Stream) *trident.Stream { return s.Rename("store", "shop") }))
	check(mergeSales[crossed](func(s *trident.Stream) *trident.Stream { return s.Project("store", "sku", "units") }))

	// By position the types would fit, and by name they do not.
	topology, _ = mergeSales[struct {
		Shop, Units string
		SKU         int64
	}](nil)
	contains(t, topology.Err(), "cannot merge", "make them alike")
}
