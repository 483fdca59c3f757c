package times

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/galestream/gale/batch/format/internal/lex"
	"github.com/galestream/gale/batch/format/internal/locale"
)

// date is a time as people write one, such as "3 Apr 2026" or "04/25/2026 1:05 PM".
type date struct {
	// first and second are the day and the month, in the order that fixed gives if it is set.
	first, second, year int
	fixed               locale.Order
	dotted, shortYear   bool
	seconds, nanos      int
	zoned               bool
}

var (
	monthNames = []string{"january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november", "december"}
	dayNames   = []string{"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}
	ordinals   = []string{"st", "nd", "rd", "th"}
)

// IsDate reports whether text has the shape of a date as people write one.
func IsDate(text []byte) bool {
	_, ok := readDate(text)
	return ok
}

// ImpliedOrder returns the only order in which text is such a date, or zero.
func ImpliedOrder(text []byte) locale.Order {
	if d, ok := readDate(text); ok {
		return d.implies()
	}
	return 0
}

// readDate reports whether text has the shape of a date, and perhaps a time of day.
func readDate(text []byte) (d date, ok bool) {
	r := timeReader{text: text}
	if r.name(dayNames) > 0 {
		r.skip(",. ")
	}
	a, aDigits := r.part()
	gap := r.skip("/-., ")
	b, bDigits := r.part()
	secondGap := r.skip("/-., ")
	sameGap := bytes.Equal(secondGap, gap)
	third := r.at
	c, cDigits := r.part()
	if cDigits <= 2 && aDigits <= 2 && bytes.HasSuffix(secondGap, []byte(" ")) && r.take(':') {
		return readYearLast(text, third) // that was an hour
	}
	switch {
	case aDigits == 4 && cDigits > 0 && cDigits <= 2 && bDigits <= 2 && sameGap:
		d = date{year: a, first: b, second: c, fixed: locale.MonthFirst}
	case aDigits > 2 || bDigits > 2 || cDigits != 2 && cDigits != 4 || aDigits+bDigits == 0:
		return d, false
	case aDigits == 0:
		d = date{year: c, first: a, second: b, fixed: locale.MonthFirst, shortYear: cDigits == 2}
	case bDigits == 0:
		d = date{year: c, first: a, second: b, fixed: locale.DayFirst, shortYear: cDigits == 2}
	case !sameGap || len(gap) == 0 || gap[0] == ',' || gap[0] == ' ':
		return d, false
	default:
		d = date{year: c, first: a, second: b, dotted: gap[0] == '.', shortYear: cDigits == 2}
	}
	if d.shortYear { // as POSIX has it
		d.year = 1969 + (d.year+31)%100
	}
	if r.at < len(text) {
		r.bad = len(r.skip("T,: ")) == 0 || r.bad
		if r.word("at") {
			r.skip(" ")
		}
		d.seconds, d.nanos = r.wallClock()
		d.zoned = r.zoned
	}
	return d, !r.bad && r.at == len(text) && d.first > 0 && d.second > 0 && min(d.first, d.second) <= 12 && max(d.first, d.second) <= 31
}

// readYearLast is for "Mon Mar 02 09:15:00 UTC 2026", whose time of day begins at an offset.
func readYearLast(text []byte, clock int) (d date, ok bool) {
	year := len(text) - len("2026")
	if year <= clock || text[year-1] != ' ' || !lex.AllDigits(text[year:]) {
		return d, false
	}
	return readDate(slices.Concat(text[:clock], text[year:], []byte(" "), text[clock:year-1]))
}

// implies returns the order that a date in digits shows, if any. With dots, the
// day is first by custom. Otherwise a short year shows nothing: it may be first itself.
func (d date) implies() locale.Order {
	switch {
	case d.fixed != 0 || d.shortYear && !d.dotted:
		return 0
	case d.second > 12:
		return locale.MonthFirst
	case d.first > 12 || d.dotted:
		return locale.DayFirst
	default:
		return 0
	}
}

// resolve takes the order from the date's own form, an option, its column's locale, or its numbers.
func (d date) resolve(option locale.Order, learnt func() locale.Locale) (Written, error) {
	order, inferred := cmp.Or(d.fixed, option), locale.Locale{}
	if order == 0 && learnt != nil {
		inferred = learnt()
	}
	order = cmp.Or(order, inferred.Order, d.implies())
	if order == 0 && d.shortYear {
		return Written{}, locale.Ambiguity("the day, the month or the year may be first", locale.SettleOrder)
	} else if order == 0 && d.first != d.second {
		return Written{}, locale.Ambiguity("the day or the month may be first", locale.SettleOrder)
	}
	day, month, name := d.first, d.second, "the day first"
	if order == locale.MonthFirst {
		day, month, name = month, day, "the month first"
	}
	if month > 12 && d.fixed == 0 {
		return Written{}, locale.Conflict(name, inferred.Line, locale.SettleOrder)
	}
	t, err := civilTime(d.year, month, day, d.seconds, d.nanos)
	return Written{Time: t, local: !d.zoned}, err
}

// part reads a number, or the name of a month, which has no digits.
func (r *timeReader) part() (n, digits int) {
	if month := r.name(monthNames); month > 0 {
		return month, 0
	}
	n, digits = r.digits()
	if letters := r.letters(); lex.IsAnyOf(letters, ordinals) {
		r.at += len(letters)
	}
	return n, digits
}

func (r *timeReader) digits() (n, digits int) {
	for ; r.atDigit() && digits < 5; digits++ {
		n = n*10 + int(r.text[r.at]-'0')
		r.at++
	}
	r.bad = r.bad || digits == 0
	return n, digits
}

func (r *timeReader) letters() []byte {
	end := r.at
	for end < len(r.text) && lex.IsCapital(r.text[end]&^0x20) {
		end++
	}
	return r.text[r.at:end]
}

// name reads three or more letters of one of the names, and returns its place from 1.
func (r *timeReader) name(names []string) int {
	letters := r.letters()
	for i := 0; i < len(names) && len(letters) >= 3; i++ {
		if r.word(names[i][:min(len(letters), len(names[i]))]) {
			return i + 1
		}
	}
	return 0
}

func (r *timeReader) word(word string) bool {
	found := lex.SameWord(r.letters(), word)
	if found {
		r.at += len(word)
	}
	return found
}

func (r *timeReader) skip(set string) []byte {
	rest := r.text[r.at:]
	n := len(rest) - len(bytes.TrimLeft(rest, set))
	r.at += n
	return rest[:n]
}

// wallClock reads a time of day on either clock, and a zone. It returns seconds from midnight UTC.
func (r *timeReader) wallClock() (seconds, nanos int) {
	hour, digits := r.digits()
	minutes := r.take(':')
	if minutes {
		seconds, nanos = r.pastTheHour()
	}
	r.skip(" \u00a0\u202f")
	if pm := r.word("pm"); pm || r.word("am") {
		r.bad = r.bad || hour < 1 || hour > 12
		hour %= 12
		if pm {
			hour += 12
		}
		r.skip(" ")
	} else if !minutes {
		r.bad = true
	}
	r.bad = r.bad || digits > 2 || hour > 23
	if r.word("gmt") || r.word("utc") {
		r.zoned = true
		r.skip(" ")
	}
	return hour*3600 + seconds - r.zone(), nanos
}
