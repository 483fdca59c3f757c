package format_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
)

// readTime reads text as a JSON string and as a CSV cell, which must agree.
func readTime(t *testing.T, text string, order format.DateOrder) (time.Time, bool) {
	t.Helper()
	fields := []format.Field{{Name: "t", Type: batch.Time, DateOrder: order}}
	read := func(f batch.Format, record string) (time.Time, bool) {
		c := decode(t, f, recordsOf(record)).Rows.Column(0)
		if c.Len() == 0 || c.IsNull(0) {
			return time.Time{}, false
		}
		return time.Unix(0, c.Ints()[0]).UTC(), true
	}
	got, ok := read(format.JSONFields(fields...), `{"t":`+string(lo.Must(json.Marshal(text)))+`}`)
	cell, _ := read(format.CSVFields(fields, format.Columns("t")), `"`+strings.ReplaceAll(text, `"`, `""`)+`"`)
	if text == strings.TrimSpace(text) && !cell.Equal(got) {
		t.Fatalf("%q is %v in JSON, and %v in CSV", text, got, cell)
	}
	return got, ok
}

// strictTime leaves out a leap second, which package time refuses, and the offsets past a day, which it takes.
var strictTime = regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d:\d\d:[^6].(\.\d+)?(Z|[-+]([01]\d|2[0-3]):[0-5]\d)$`)

// FuzzTime reads any text. What has the shape of RFC 3339 must get the answer of package time.
func FuzzTime(f *testing.F) {
	for _, seed := range []string{
		"2026-01-31T12:00:00.5+01:00", "2024-02-29T23:59:59.9999999999Z", "2100-02-29T00:00:00Z", "1678-01-01T00:00:00+00:01", "20260131T1200Z",
		"Saturday, April 25th, 2026 at 9:05 PM GMT+01:00", "25.04.26", "1767225600000",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, ok := readTime(t, text, 0)
		if !strictTime.MatchString(text) {
			return
		}
		want, err := time.Parse(time.RFC3339Nano, text)
		if year := want.UTC().Year(); ok != (err == nil && year >= 1678 && year <= 2261) || ok && !got.Equal(want) {
			t.Fatalf("%q: got %v, want %v, %v", text, got, want, err)
		}
	})
}

// FuzzTimeSpellings has package time write an instant, and read it back, in each of the usual ways.
func FuzzTimeSpellings(f *testing.F) {
	f.Add(int64(1_777_151_100_123_456_789), int16(330))
	f.Add(int64(-1), int16(-720))
	f.Add(int64(951_782_400e9), int16(0))
	f.Fuzz(func(t *testing.T, nanos int64, offsetMinutes int16) {
		at := time.Unix(0, nanos).In(time.FixedZone("", int(offsetMinutes)%(24*60)*60))
		if at.Year() <= 1678 || at.Year() >= 2261 {
			return
		}
		for order, layouts := range map[format.DateOrder][]string{
			0: {
				time.RFC3339Nano, time.DateTime, time.DateOnly, time.RFC1123Z, "2006-01-02 15:04:05.000 -0700", "20060102T150405Z0700", "2006/1/2 15:04",
				"02/Jan/2006:15:04:05 -0700", "Monday, January 2, 2006 3:04 PM", "2 Jan 2006 3pm",
			},
			format.DayFirst:   {"02/01/2006 15:04:05", "2.1.2006", "02-01-06"},
			format.MonthFirst: {"1/2/2006 3:04:05 PM", "01-02-06 15:04"},
		} {
			for _, layout := range layouts {
				text := at.Format(layout)
				if got, _ := readTime(t, text, order); !got.Equal(lo.Must(time.Parse(layout, text))) {
					t.Fatalf("%q was read as %v", text, got)
				}
			}
		}
	})
}
