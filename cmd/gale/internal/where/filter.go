package where

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/ops"
)

// noNumber is what a comparison gives, beside -1, 0 and 1, for a value that cannot be ordered.
const noNumber = 2

// maxQuoted bounds how much of a value a dead letter's cause repeats.
const maxQuoted = 40

// FitsDecimal reports whether the value is a number that a decimal column of the largest scale holds.
func (c Condition) FitsDecimal() bool {
	_, err := c.decimal()
	return c.Kind == Number && err == nil
}

func (c Condition) decimal() (batch.Decimal, error) {
	d, err := batch.ParseDecimal(c.value)
	if err != nil {
		return d, err
	}
	return d.Rescale(batch.MaxScale)
}

// Filter keeps the rows that pass. The column is a time for a condition of that kind, and otherwise
// text. If the condition [Condition.FitsDecimal], it may also be a decimal of the largest scale.
func (c Condition) Filter(column string) ops.Function {
	return func(in batch.Schema) (ops.Step, error) {
		i, err := in.Index(column)
		if err != nil {
			return ops.Step{}, err
		}
		return ops.Step{Name: "--where " + c.String(), Reads: []int{i}, Requires: true, Forgets: true, NewRunner: func() ops.Runner {
			return c.runner(c.comparison(in[i].Type))
		}}, nil
	}
}

// A comparison sets the order of each of a column's rows. What it gives for a null is not looked at.
type comparison func(column *batch.Column, orders []int8)

func (c Condition) runner(compare comparison) ops.Runner {
	passing := operators[c.operator]
	var orders []int8
	var rows []int32
	return func(_ context.Context, in *batch.Batch) (ops.Output, error) {
		column := in.Column(0)
		orders = slices.Grow(orders[:0], in.Len())[:in.Len()]
		rows = slices.Grow(rows[:0], in.Len())[:in.Len()]
		compare(column, orders)
		var rejected []batch.Refusal
		kept := 0
		for row, order := range orders {
			if column.IsNull(row) {
				continue
			}
			if order == noNumber {
				rejected = append(rejected, batch.Refusal{Index: row, Cause: c.notANumber(column.Text(row))})
			}
			// Every row is written and only some are counted, so there is no branch to guess.
			rows[kept] = int32(row)
			kept += passing.count(order)
		}
		return ops.Output{Rows: rows[:kept], Rejected: rejected}, nil
	}
}

var paddedBase64 = regexp.MustCompile(`^([A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=$`)

func (c Condition) notANumber(found string) error {
	if c.MayBeBase64 && paddedBase64.MatchString(found) {
		return fmt.Errorf("field %q: found %.*q, which is a decimal in base64, and without its schema nothing gives its scale; "+
			"have the converter write schemas, or set decimal.handling.mode=string", c.Field, maxQuoted, found)
	}
	return fmt.Errorf("field %q: found %.*q, want a number to compare with %s", c.Field, maxQuoted, found, c.value)
}

func (c Condition) comparison(column batch.Type) comparison {
	value := []byte(c.value)
	switch {
	case c.Kind == Time:
		return c.compareTimes
	case column.Kind == batch.KindDecimal:
		return c.compareDecimals
	case c.Kind == Number:
		return c.compareNumbers
	case c.Kind == Boolean:
		return matching(func(text []byte) bool { return bytes.EqualFold(text, value) })
	case c.Kind == Pattern && regexp.QuoteMeta(c.value) == c.value:
		return matching(func(text []byte) bool { return bytes.Contains(text, value) })
	case c.Kind == Pattern:
		return matching(c.pattern.Match)
	}
	return func(column *batch.Column, orders []int8) {
		for row := range orders {
			orders[row] = int8(bytes.Compare(column.Bytes(row), value))
		}
	}
}

func (c Condition) compareTimes(column *batch.Column, orders []int8) {
	for row, nanos := range column.Ints() {
		orders[row] = int8(cmp.Compare(nanos, c.nanos))
	}
}

func (c Condition) compareDecimals(column *batch.Column, orders []int8) {
	d, _ := c.decimal() // the caller has asked FitsDecimal
	value := d.Unscaled()
	for row, v := range column.Decimals() {
		orders[row] = int8(v.Cmp(value))
	}
}

// compareNumbers reads the text itself, so that no number is too long or too large to be compared exactly.
func (c Condition) compareNumbers(column *batch.Column, orders []int8) {
	value, _ := parseNumber([]byte(c.value))
	// What is no number is surely not equal to one, but neither less nor greater.
	otherwise := int8(1)
	if c.NeedsNumber() {
		otherwise = noNumber
	}
	for row := range orders {
		orders[row] = otherwise
		if n, ok := parseNumber(column.Bytes(row)); ok {
			orders[row] = int8(n.compare(value))
		} else if c.MayBeBase64 && paddedBase64.Match(column.Bytes(row)) {
			orders[row] = noNumber
		}
	}
}

func matching(matches func(text []byte) bool) comparison {
	return func(column *batch.Column, orders []int8) {
		for row := range orders {
			orders[row] = 1
			if matches(column.Bytes(row)) {
				orders[row] = 0
			}
		}
	}
}
