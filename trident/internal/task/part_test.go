package task

import (
	"fmt"
	"testing"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/col"
)

func TestMergeSortsByOrderAndKeepsMarksWithTheirRows(t *testing.T) {
	marked, plain := testPart(), testPart()
	plain.Marks = nil
	plain.Order = batch.BytesColumn([][]byte{{0}, {3}})
	all := Parts{marked, plain}.Merge(marked.Rows.Schema())
	got := fmt.Sprint(all.Rows.Column(0).Ints(), col.Values(all.Marks), all.Keys == nil)
	if want := "[7 8 7 8] [[] [9] [] []] true"; got != want {
		t.Errorf("got %s; want %s", got, want)
	}
}
