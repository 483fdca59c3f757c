package changes_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

type deletable struct {
	Deleted bool `gale:"_deleted"`
}

func (s *shop) wantRefusal(t *testing.T) {
	t.Helper()
	job, err := s.topology.Start(t.Context(), s.Config)
	if err == nil {
		_ = job.Close()
	}
	if !errors.Is(err, trident.ErrMismatch) {
		t.Errorf("got %v, want ErrMismatch", err)
	}
}

// runOnce feeds an order to the job as it is, and begins another topology.
func (s *shop) runOnce() {
	s.Start(s.topology)
	s.feed(order{ID: 1, Shop: "acme"})
	s.Stop()
	s.rebuild()
}

func TestStepThatHasMissedChangesIsRefused(t *testing.T) {
	keepsAll, on := ops.Filter("shop", func(string) bool { return true }), trident.On("id", "id")
	for name, add := range map[string]func(s *shop){
		"aggregate":        func(s *shop) { s.orders.Changes().PersistentAggregate("later", ops.Count()).AllowGaps() },
		"function":         func(s *shop) { s.orders.Changes().Each(keepsAll) },
		"join":             func(s *shop) { s.orders.Join("later", s.orders, trident.InnerJoin, on) },
		"ranking":          func(s *shop) { s.orders.Changes().GroupBy("shop").TopN("later", 1, "amount") },
		"ranking of table": func(s *shop) { s.orders.TopN("later", 1, "amount", trident.Per("shop")) },
		"sink":             func(s *shop) { s.orders.Changes().To("later", tridenttest.NewOutput[deletable]().Sink()) },
		"join as of": func(s *shop) {
			s.topology.Stream("new", tridenttest.NewInput[order](s.Harness, 1).Source(), format.JSON[order]()).EventTime("at", 0).
				Join("later", s.orders.Versions("at", 0), trident.LeftJoin, on, trident.AsOf())
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t)
			s.runOnce()
			add(s)
			s.wantRefusal(t)
		})
	}
}

func TestAnotherColumnUnderTheSameNameIsRefused(t *testing.T) {
	s := newShop(t)
	countBy := func(column string) {
		s.orders.Changes().GroupBy("shop").PersistentAggregate("ids", ops.Min("id"), ops.Max("id")).
			Changes().Rename(column, "key").GroupBy("key").PersistentAggregate("counts", ops.Count())
	}
	countBy("min")
	s.runOnce()
	countBy("max")
	s.wantRefusal(t)
}

func TestRankingInGroupsOfDaysGoesOnUnderAnotherNameOfItsResult(t *testing.T) {
	s := newShop(t)
	rank := func(result string) *trident.Table {
		return s.orders.Changes().EventTime("at", trident.NeverLate).GroupBy("shop", "id").Window(ops.Days("Europe/Paris")).
			PersistentAggregate("days", ops.Sum("amount").As(result)).TopN("best", 1, result, trident.Per("shop"))
	}
	rank("sum")
	s.runOnce()
	best := rank("revenue")
	s.Start(s.topology)
	s.feed(order{ID: 2, Shop: "acme", Amount: 5})
	type day struct {
		ID    int
		Start time.Time `gale:"window_start"`
	}
	wantRows(t, s.Harness, best, day{2, dawn.Add(-time.Hour)})
}

func TestTableIsNotDroppedUnderASinkOfItsChanges(t *testing.T) {
	s := newShop(t)
	s.orders.Changes().To("copy", tridenttest.NewOutput[deletable]().Sink())
	s.runOnce()
	if _, err := inspect(t, s.Harness).DropTables("orders"); err == nil || !strings.Contains(err.Error(), "drop the sink first") {
		t.Errorf("got %v, want a refusal", err)
	}
}
