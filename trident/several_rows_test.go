package trident_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

func TestEachRowOfARecordHasItsPlaceAndItsOwnDeadLetter(t *testing.T) {
	type sale struct{ Amount int }
	type total struct{ Sum, Last int }
	h := tridenttest.New(t)
	in := tridenttest.NewInput[sale](h, 1)
	topology := trident.New("sales")
	totals := topology.Stream("sales", in.Source(), format.JSON[sale]()).
		Each(ops.Row(func(_ context.Context, s sale, emit func(struct{ Checked bool })) error {
			if s.Amount < 0 {
				return ops.Reject(errors.New("a refund"))
			}
			emit(struct{ Checked bool }{true})
			return nil
		})).
		Shuffle().PersistentAggregate("totals", ops.Sum("Amount"), ops.Last("Amount"))
	h.Start(topology)
	in.FeedRaw(0, `[{"amount":1},{"amount":-1},{"amount":2}]`, `[]`, `[{"amount":100},{"amount":"x"}]`, `{"amount":3}`, "{\"amount\":5}\n{\"amount\":4}")

	letters := lo.Map(h.DeadLetters(), func(l trident.DeadLetter, _ int) string { return fmt.Sprintf("%d %s", l.Offset, l.Value) })
	want := []any{[]total{{Sum: 15, Last: 4}}, []string{`2 [{"amount":100},{"amount":"x"}]`, `0 {"amount":-1}`}, int64(1), int64(8)}
	if diff := cmp.Diff(want, []any{tridenttest.Rows[total](h, totals), letters, h.Job().Stats().Skipped, h.Job().Stats().Records}); diff != "" {
		t.Error(diff)
	}
}
