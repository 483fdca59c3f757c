// Package epoch has the one rule by which every format reads a number as a time.
//
// With no unit given, a number must be seconds, milliseconds, microseconds or
// nanoseconds of a time from 2001 to 2261. The four ranges do not overlap, so the
// number's size tells its unit. Smaller numbers are as likely to be dates or counts
// of days, and are refused.
package epoch

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/galestream/gale/batch/internal/exact"
)

// Unit says what a number counts. The zero Unit leaves that to the number's size.
type Unit byte

// The units. All but Date count from 1970.
const (
	Seconds Unit = iota + 1
	Milliseconds
	Microseconds
	Nanoseconds
	Days
	Date // as in 20260302, which hours, minutes and seconds may follow
)

var (
	spellings = []string{Seconds: "s", Milliseconds: "ms", Microseconds: "us", Nanoseconds: "ns", Days: "days", Date: "date"}
	meanings  = []string{
		Seconds: "seconds since 1970", Milliseconds: "milliseconds since 1970", Microseconds: "microseconds since 1970",
		Nanoseconds: "nanoseconds since 1970", Days: "whole days since 1970", Date: "a date such as 20260302 or 20260302120000",
	}
)

const choices = "s, ms, us, ns or days, all since 1970, or date, as in 20260302 or 20260302120000"

// ParseUnit reads a unit as a tag or a flag spells it.
func ParseUnit(text string) (Unit, error) {
	i := slices.Index(spellings, text)
	if i <= 0 {
		return 0, fmt.Errorf("%q is not a unit of time; use %s", text, choices)
	}
	return Unit(i), nil
}

// The starts of the years 1678, 2001 and 2262, in seconds.
const (
	earliest = -9214560000
	recent   = 978307200
	end      = 9214646400
)

// scales has each unit's length, and the range of a time column in that unit.
var scales = [...]struct{ nanos, earliest, end int64 }{
	Seconds:      {1e9, earliest, end},
	Milliseconds: {1e6, earliest * 1e3, end * 1e3},
	Microseconds: {1e3, earliest * 1e6, end * 1e6},
	Nanoseconds:  {1, earliest * 1e9, end * 1e9},
	Days:         {86400e9, earliest / 86400, end / 86400},
}

// ErrNoUnit is for a number whose size does not tell its unit. Like the other errors
// here but exact.ErrSyntax, its text follows the number in a cause.
var ErrNoUnit = errors.New(`which is not seconds, ms, µs or ns of a time from 2001 to 2261; ` +
	`give its unit in the field's tag, as in gale:",unit=ms", or with --time-unit: ` + choices)

// Plain is Whole for the usual numbers, and is small enough to be inlined. It reports whether n was one.
func (u Unit) Plain(n uint64) (nanos int64, ok bool) {
	return int64(n) * 1e6, n-recent*1e3 < (end-recent)*1e3 && (u == 0 || u == Milliseconds)
}

// Whole returns the nanoseconds since 1970 that an integer stands for.
func (u Unit) Whole(n int64) (nanos int64, err error) { return u.nanos(n, 0) }

// Parse is Whole for a number in text, which may have a sign, a fraction and an exponent.
// Digits past the nanosecond are dropped. Other text gives exact.ErrSyntax.
func (u Unit) Parse(text []byte) (nanos int64, err error) {
	const places = 9
	if whole, ok := parseDigits(text); ok {
		return u.nanos(whole, 0)
	}
	number, err := exact.Parse(text)
	if err != nil {
		return 0, err
	}
	whole, billionths, fits := number.Split(places)
	if !fits {
		return 0, u.misfit()
	}
	return u.nanos(whole, billionths)
}

// parseDigits is the quick way for an integer with no sign.
func parseDigits(text []byte) (int64, bool) {
	if len(text) == 0 || len(text) > len("9223372036854775807") {
		return 0, false
	}
	var n uint64
	for _, c := range text {
		if c-'0' > 9 {
			return 0, false
		}
		n = n*10 + uint64(c-'0')
	}
	return int64(n), n <= math.MaxInt64
}

// nanos converts whole + billionths/1e9 units, where billionths is not negative.
func (u Unit) nanos(whole, billionths int64) (int64, error) {
	if u == 0 {
		u = unitOf(whole)
	}
	if u == 0 || u >= Days && billionths != 0 {
		return 0, u.misfit()
	}
	if u == Date {
		return dateNanos(whole)
	}
	scale := &scales[u]
	if whole < scale.earliest || whole >= scale.end {
		return 0, u.misfit()
	}
	return whole*scale.nanos + billionths*scale.nanos/1e9, nil
}

func unitOf(n int64) Unit {
	switch {
	case recent <= n && n < end:
		return Seconds
	case recent*1e3 <= n && n < end*1e3:
		return Milliseconds
	case recent*1e6 <= n && n < end*1e6:
		return Microseconds
	case recent*1e9 <= n && n < end*1e9:
		return Nanoseconds
	default:
		return 0
	}
}

// dateNanos reads yyyymmdd, yyyymmddhh, yyyymmddhhmm or yyyymmddhhmmss.
func dateNanos(n int64) (int64, error) {
	const first, last = 1678_01_01_00_00_00, 2261_12_31_23_59_59
	for missing := 0; missing < 3 && 0 < n && n < first; missing++ {
		n *= 100
	}
	if n < first || n > last {
		return 0, Date.misfit()
	}
	month, day := time.Month(n/1e8%100), int(n/1e6%100)
	hour, minute, second := int(n/1e4%100), int(n/100%100), int(n%100)
	t := time.Date(int(n/1e10), month, day, hour, minute, second, 0, time.UTC)
	if t.Month() != month || t.Day() != day || hour > 23 || minute > 59 || second > 59 {
		return 0, Date.misfit()
	}
	return t.UnixNano(), nil
}

func (u Unit) misfit() error {
	if u == 0 {
		return ErrNoUnit
	}
	return fmt.Errorf("but the unit %q calls for %s, in the years 1678 to 2261", spellings[u], meanings[u])
}
