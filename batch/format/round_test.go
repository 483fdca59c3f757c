package format_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
)

func TestATagRoundsADecimalAsTheCauseAdvises(t *testing.T) {
	type strict struct {
		Cost batch.Decimal `json:"c"`
	}
	type rounded struct {
		Cost batch.Decimal `json:"c" gale:",round"`
	}
	records := recordsOf(`{"c":0.30000000000000004}`, `{"c":-0.0000000015}`)

	decoded := lo.Must(format.JSON[strict]().NewDecoder([]int{0}).Decode(records))
	if len(decoded.Refused) != 2 || !strings.Contains(decoded.Refused[0].Cause.Error(), `add ",round"`) {
		t.Errorf("without the option: %v", decoded.Refused)
	}

	decoded = lo.Must(format.JSON[rounded]().NewDecoder([]int{0}).Decode(records))
	got := lo.Times(decoded.Rows.Len(), func(row int) string {
		return string(lo.Must(format.JSONEncoder().AppendRow(nil, decoded.Rows, row)))
	})
	if want := []string{`{"c":0.3}`, `{"c":-0.000000002}`}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}

	_, err := batch.SchemaOf[struct {
		Cost float64 `gale:",round"`
	}]()
	if err == nil || !strings.Contains(err.Error(), "only a batch.Decimal") {
		t.Errorf("on a float: %v", err)
	}
}
