package format

import (
	"fmt"
	"maps"
	"slices"

	"golang.org/x/text/currency"

	"github.com/galestream/gale/batch"
)

// signCodes has the code that a sign stands for. Any other sign, and a dollar with letters such
// as US$, is a currency of its own: a column that has both $ and US$ has two kinds of dollar.
var signCodes = map[string]string{
	"$": "USD", "＄": "USD", "€": "EUR", "£": "GBP", "￡": "GBP", "¥": "JPY", "￥": "JPY", "₹": "INR", "₩": "KRW", "R$": "BRL",
	"₽": "RUB", "₺": "TRY", "₪": "ILS", "₫": "VND", "₴": "UAH", "₦": "NGN", "₱": "PHP", "฿": "THB",
}

const codeLength = 3

// startsWithCode reports whether text starts with an ISO 4217 code, in capitals.
func startsWithCode(text []byte) bool {
	if len(text) < codeLength || !isCapital(text[0]) || !isCapital(text[1]) || !isCapital(text[2]) {
		return false
	}
	_, err := currency.ParseISO(string(text[:codeLength]))
	return err == nil
}

// currencyName returns what all spellings of a currency have in common.
func currencyName(spelling []byte) string {
	if code, ok := signCodes[string(spelling)]; ok {
		return code
	}
	return string(spelling)
}

// isCurrency is currencyName(spelling) == name, and allocates nothing.
func isCurrency(spelling []byte, name string) bool {
	return string(spelling) == name || signCodes[string(spelling)] == name
}

// namedCurrencies returns, for each field, the currency that the options name, or "".
func namedCurrencies(options map[string]string, fields []Field) ([]string, error) {
	names := make([]string, len(fields))
	// The name for all columns sorts first, so that one for a single column replaces it.
	for _, column := range slices.Sorted(maps.Keys(options)) {
		name := options[column]
		if name != AnyCurrency {
			var n number
			if !n.readAffixes([]byte(name), nil, 0) || n.currency == nil || n.negative {
				return names, fmt.Errorf("%q is no currency; give a sign such as €, a code such as EUR, or %s", name, AnyCurrency)
			}
			name = currencyName(n.currency)
		}
		found := column == ""
		for i, field := range fields {
			if column == "" || column == field.Name || column == field.Path {
				names[i] = name
				found = true
			}
		}
		if !found {
			return names, fmt.Errorf("a currency is named for %q, which is not one of the fields", column)
		}
	}
	return names, nil
}

// learnCurrency finds the first currency that the sample has in a column.
func (l *csvLayout) learnCurrency(place int) batch.Currency {
	for line, r := range l.rows() {
		if n, ok := readNumber(r.trimmed(place)); ok && n.currency != nil {
			return batch.Currency{Name: currencyName(n.currency), Offset: line}
		}
	}
	return batch.Currency{}
}

// checkCurrency refuses an amount that goes against the option or the start of the file. It notes
// any other for the job, which alone sees all the files and partitions of a stream.
func (d *csvDecoder) checkCurrency(l *csvLayout, field int, spelling []byte) error {
	switch named := d.currencies[field]; {
	case named == AnyCurrency:
		return nil
	case named != "":
		if !isCurrency(spelling, named) {
			return spellingError{fmt.Errorf("but the options call for the currency %s", named)}
		}
	default:
		if first := l.currencies[field](); first.Name != "" && !isCurrency(spelling, first.Name) {
			return spellingError{fmt.Errorf("but line %d has the currency %s, and a column keeps to one; convert the amount, or, "+
				"if keys keep the currencies apart, start with new state and format.Currency(format.AnyCurrency) (--currency any)",
				first.Offset, first.Name)}
		}
	}
	c := &d.columns[field]
	known := slices.ContainsFunc(d.seen, func(seen batch.Currency) bool { return seen.Column == c.Name && isCurrency(spelling, seen.Name) })
	if c.out != nil && !known {
		d.seen = append(d.seen, batch.Currency{Column: c.Name, Name: currencyName(spelling), Partition: d.partition, Offset: d.line})
	}
	return nil
}
