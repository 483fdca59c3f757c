package coordinator_test

import (
	"testing"

	"github.com/galestream/gale/coordinator"
)

func TestSplitUndoesWithinAndNothingElse(t *testing.T) {
	whole := coordinator.Marker{Incarnation: "a.b", Txid: 7}
	for _, rows := range []int{0, 1, 250} {
		if got, gotRows := whole.Within(rows).Split(); got != whole || gotRows != rows {
			t.Errorf("within %d rows: got %v and %d", rows, got, gotRows)
		}
	}
	for _, incarnation := range []string{"", "a+", "a+0", "a+-1", "a+07", "a++7", "a+x", "a+1+2"} {
		marker := coordinator.Marker{Incarnation: incarnation, Txid: 7}
		if got, rows := marker.Split(); got != marker || rows != 0 {
			t.Errorf("%q: got %v and %d", incarnation, got, rows)
		}
	}
}
