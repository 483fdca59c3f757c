package format_test

import (
	"testing"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
)

func TestTimesAsLanguagesPrintThem(t *testing.T) {
	const want = `{"t":"2026-04-05T08:15:00Z"}`
	at := time.Date(2026, time.April, 5, 8, 15, 0, 0, time.UTC)
	cases := map[string]string{}
	for _, text := range []string{
		at.String(), at.In(time.FixedZone("CEST", 2*3600)).String() + " m=+0.000012", at.In(time.FixedZone("+0545", 345*60)).String(),
		at.Format(time.UnixDate), at.Format(time.ANSIC), at.In(time.FixedZone("", -3*3600)).Format(time.RubyDate),
		"2026-04-05T10:15+02:00[Europe/Paris]", "2026-04-05T08:15:00Z[UTC]", "Sun Apr 05 10:15:00 GMT+02:00 2026",
		"Sun Apr 05 2026 10:15:00 GMT+0200 (Central European Summer Time)", "05/Apr/2026:10:15:00 +0200", "05-Apr-26:08:15:00",
	} {
		cases[`{"t":"`+text+`"}`] = want
	}
	// These lack the year or the offset. The first two are not in the year 2008.
	for _, text := range []string{"Apr  5 08:15:00", "5 Apr 08:15:00", "Sun Apr 05 10:15:00 CEST 2026", "2026-04-05T10:15:00[Europe/Paris]"} {
		cases[`{"t":"`+text+`"}`] = "!want a time"
	}
	checkOutcomes(t, format.JSONFields(format.Field{Name: "t", Type: batch.Time}), cases)
}
