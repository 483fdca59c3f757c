package format_test

import (
	"testing"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/batch/format/internal/formattest"
)

func TestShortNamesInAHeader(t *testing.T) {
	f := format.CSVFields([]format.Field{{Name: "q", Type: batch.Int}, {Name: "order.id", Type: batch.Int}})
	checkFiles(t, f, map[string]string{
		"Q, q ,Order.id\n700,2,1\n": `{"q":2,"order.id":1}`,
		"Q,order.id\n700,1\n":       `stop: the header on line 1 has no column "q"; the columns seen are "Q"…`,
		"Q,order.ID\n700,1\n":       `stop: the header on line 1 has no column "q", "order.id"; the columns seen are "Q", "order.ID"; a name of one or two letters matches only exactly, so if you mean "Q", spell it so`,
		"q,order.ID\n2,1\n":         `stop: the header on line 1 has no column "order.id"…`,
	})
	checkFiles(t, f.(batch.Revised).AsOf(1), map[string]string{"Q,order.ID\n2,1\n": `{"q":2,"order.id":1}`})
	checkFiles(t, format.CSV[struct{ ID, Q int }](), map[string]string{"id,q,Q\n1,2,3\n": `{"ID":1,"Q":3}`})
}

func TestCSVCallsUnmarshalMethodsAndTakesUnits(t *testing.T) {
	type row struct {
		Country *formattest.Country
		Status  formattest.Status
		Month   formattest.Month
		Size    formattest.Size `csv:"box"`
		Day     time.Time       `gale:",unit=days"`
	}
	const nulls = `"Month":null,"Size.Width":null,"Size.Height":null,"Day":null}`
	checkOutcomes(t, format.CSV[row](format.Columns("country", "status", "month", "box", "day")), map[string]string{
		"no, PAID ,03/2026,3x4,20484": `{"Country":"NO","Status":1,"Month":"2026-03-01T00:00:00Z","Size.Width":3,"Size.Height":4,"Day":"2026-01-31T00:00:00Z"}`,
		",20,,,":                      `{"Country":null,"Status":2,` + nulls,
		"na,NA,NA,NULL,":              `{"Country":"NA","Status":2,` + nulls,
		"no,7,,,":                     `!column "Status": found "7", but UnmarshalJSON of formattest.Status failed: 7 is no status`,
		"!!,NEW,,,":                   "!panicked: a bug",
	})
}
