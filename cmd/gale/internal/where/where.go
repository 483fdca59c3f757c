// Package where has the conditions of "gale aggregate --where", such as status>=500.
//
// The value decides how a field is compared with it: as a number, as a time or as text.
package where

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
)

// Kind is what a condition compares its field with.
type Kind int

// The kinds of value.
const (
	Text Kind = iota
	Number
	Time
	// Boolean is true or false, which match in any case, as spreadsheets write them.
	Boolean
	Pattern
)

// outcomes is a set of the ways in which a field can compare with the value.
type outcomes uint8

const (
	less outcomes = 1 << iota
	equal
	greater
)

// count returns 1 if the set has the result of a comparison, which is -1, 0 or 1, and otherwise 0.
func (o outcomes) count(order int8) int { return int(o >> uint8(order+1) & 1) }

// operators has the outcomes that pass each. Text that matches a pattern counts as equal to it, and other text as greater.
var operators = map[string]outcomes{
	"=": equal, "!=": less | greater,
	"<": less, "<=": less | equal,
	">": greater, ">=": greater | equal,
	"~": equal, "!~": less | greater,
}

const operatorList = "=, !=, <, <=, >, >=, ~ or !~"

var (
	// grammar takes the first operator outside the field's quotes. It also takes other languages' operators, to refuse them.
	grammar = regexp.MustCompile(`(?s)^\s*("[^"]*"|'[^']*'|.*?)\s*(!==|===|==|!=|<=|>=|!~|<>|=>|=<|=~|~=|[=<>~])\s*(.*?)\s*$`)
	// A value that begins like one of these was hardly meant as text.
	likeDate   = regexp.MustCompile(`^\d{4}-\d\d-\d\d`)
	likeNumber = regexp.MustCompile(`^[-+.\p{Sc}]*\d`)
	// Nor was one that goes on with a second condition.
	likeTwo = regexp.MustCompile(`(?i)(\s(and|or)\s|&&|\|\||,)\s*[\w.]+\s*(!?[=~]|[<>])`)
)

// Condition is one test of a field. A null passes none.
type Condition struct {
	// Field is the field's name, with dots for a nested one.
	Field string
	Kind  Kind
	// MayBeBase64 is set if the input may spell a decimal so. Such a text is refused, where any other would only not equal a number.
	MayBeBase64 bool

	operator string
	// value has no quotes. A number or a time is in its one canonical spelling.
	value   string
	nanos   int64
	pattern *regexp.Regexp
}

// Parse reads a condition. It leaves a value that begins with a date to parseTime.
func Parse(text string, parseTime func(string) (time.Time, error)) (Condition, error) {
	parts := grammar.FindStringSubmatch(text)
	if parts == nil || parts[1] == "" {
		return Condition{}, fmt.Errorf("want a field, one of %s, and a value; keep the shell from < and > with quotes, as in 'status>=500'", operatorList)
	}
	var c Condition
	c.Field, _ = unquote(parts[1])
	c.operator = parts[2]
	if c.operator == "==" {
		c.operator = "="
	}
	if operators[c.operator] == 0 {
		return Condition{}, fmt.Errorf("%s is no operator; use %s, and put a value that begins with one in quotes", c.operator, operatorList)
	}
	if c.Field == "" {
		return Condition{}, errors.New("the field has no name")
	}
	err := c.setValue(parts[3], parseTime)
	return c, err
}

// unquote takes off one pair of quotes. Nothing between them is an escape.
func unquote(text string) (inside string, quoted bool) {
	if len(text) >= 2 && strings.ContainsAny(text[:1], `"'`) && text[len(text)-1] == text[0] {
		return text[1 : len(text)-1], true
	}
	return text, false
}

func (c *Condition) setValue(written string, parseTime func(string) (time.Time, error)) (err error) {
	value, quoted := unquote(written)
	c.value = value
	n, isNumber := parseNumber([]byte(value))
	switch {
	case written == "":
		return errors.New(`the value is missing; the empty text is ""`)
	case strings.HasSuffix(c.operator, "~"):
		c.Kind = Pattern
		c.pattern, err = regexp.Compile(value)
		return err
	case likeTwo.MatchString(value) && (!quoted || strings.Contains(value, written[:1])):
		return errors.New("give each condition a --where of its own, and choices as a pattern, such as method~^(PUT|POST)$; if this is one text, put it in quotes")
	case quoted:
		return nil
	case isNumber:
		c.Kind = Number
		c.value = n.String()
		return nil
	case value == "null" && c.operator != "!=":
		return errors.New(`null passes no condition, so group by the field to count its nulls; the text is "null", in quotes`)
	case strings.EqualFold(value, "true") || strings.EqualFold(value, "false"):
		c.Kind = Boolean
		c.value = strings.ToLower(value)
		if c.orders() {
			return errors.New("true and false go only with = and !=")
		}
		return nil
	}
	if likeDate.MatchString(value) {
		if t, err := parseTime(value); err == nil {
			c.Kind = Time
			c.nanos = t.UnixNano()
			c.value = t.UTC().Format(time.RFC3339Nano)
			return nil
		}
	}
	if c.orders() && likeNumber.MatchString(value) {
		return fmt.Errorf("%s is neither a plain number nor a time such as 2026-03-02T09:00; to compare text, put it in quotes", value)
	}
	return nil
}

// Arrange returns conditions in an order that does not depend on how they were given, each once. Those that can
// make a dead letter come last, so that kind=sale spares amount>5 the text which other kinds have as their amount.
func Arrange(conditions []Condition) []Condition {
	arranged := lo.UniqBy(conditions, Condition.String)
	slices.SortFunc(arranged, func(a, b Condition) int { return strings.Compare(a.String(), b.String()) })
	last, first := lo.FilterReject(arranged, func(c Condition, _ int) bool { return c.NeedsNumber() })
	return append(first, last...)
}

// NeedsNumber reports whether a value that is no number can neither pass nor fail.
func (c Condition) NeedsNumber() bool { return c.Kind == Number && c.orders() }

// orders reports whether the operator tells less from greater.
func (c Condition) orders() bool { return strings.ContainsAny(c.operator, "<>") }

// String is the same for all spellings of one condition. Jobs store it, so it must not change.
func (c Condition) String() string {
	value := c.value
	if c.Kind == Text || c.Kind == Pattern {
		value = strconv.Quote(value)
	}
	return fmt.Sprintf("%q %s %s", c.Field, c.operator, value)
}
