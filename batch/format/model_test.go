package format_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
)

// This file is a slow model of the JSON rules, made of encoding/json and math/big.

var modelFields = []format.Field{
	{Name: "s", Type: batch.String},
	{Name: "w", Type: batch.String, AsWritten: true},
	{Name: "i", Type: batch.Int},
	{Name: "u", Type: batch.Uint},
	{Name: "f", Type: batch.Float},
	{Name: "d", Type: batch.DecimalType(2)},
	{Name: "y", Type: batch.Bytes},
	{Name: "b", Type: batch.Bool},
	{Name: "o.i", Type: batch.Int},
	{Name: "sum", Type: batch.Int},
	{Name: "obj.obj.sum", Type: batch.Int},
	{Name: "o.a key that is longer than two words.w", Type: batch.String, AsWritten: true},
}

var everyType = format.JSONFields(append([]format.Field{{Name: "t", Type: batch.Time}}, modelFields...)...)

// model returns a record's values, or nil if it must be refused.
func model(record []byte) []any {
	if !json.Valid(record) || bytes.TrimSpace(record)[0] != '{' {
		return nil
	}
	row := make([]any, len(modelFields))
	for i, f := range modelFields {
		var winner match
		if blocked := winner.find(record, f.Name, true, nil); blocked && winner.value == nil {
			return nil
		}
		if winner.value == nil || string(winner.value) == "null" {
			continue
		}
		var ok bool
		if row[i], ok = modelValue(f, winner.value); !ok {
			return nil
		}
	}
	return row
}

type match struct {
	value json.RawMessage
	exact bool
	// within has the objects around the value, outermost first.
	within []*string
}

// find reports whether the path met a value that is neither an object nor null.
func (m *match) find(object []byte, path string, exact bool, within []*string) bool {
	d := json.NewDecoder(bytes.NewReader(object))
	if open, _ := d.Token(); open != json.Delim('{') {
		return false
	}
	earlier := map[string]*string{}
	wrongType, blockedInside := map[string]bool{}, map[string]bool{}
	for d.More() {
		key := lo.Must(d.Token()).(string)
		var value json.RawMessage
		lo.Must0(d.Decode(&value))
		segments := strings.SplitAfter(path, ".")
		head := strings.Join(segments[:min(len(segments), strings.Count(key, ".")+1)], "")
		name, nested := strings.CutSuffix(head, ".")
		same := exact && key == name
		switch {
		case !slices.EqualFunc(strings.Split(key, "."), strings.Split(name, "."), sameName):
		case nested:
			id := name + strconv.FormatBool(same)
			if lo.Contains(m.within, earlier[id]) {
				*m = match{}
			}
			earlier[id] = &id
			wrongType[id] = value[0] != '{' && value[0] != 'n'
			blockedInside[id] = m.find(value, path[len(head):], same, append(within[:len(within):len(within)], &id))
		case same || !m.exact:
			*m = match{value, same, within}
		}
	}
	for id := range earlier {
		name, folded := strings.CutSuffix(id, "false")
		if blockedInside[id] || wrongType[id] && (!folded || earlier[name+"true"] == nil) {
			return true
		}
	}
	return false
}

func sameName(key, name string) bool {
	return key == name || len(name) > 2 && strings.EqualFold(key, name)
}

var (
	// escape matches one escape, or a whole surrogate pair. Its group is a lone half.
	escape       = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f])|\\.`)
	numberSyntax = regexp.MustCompile(`^([+-]?(?:\d+\.?\d*|\.\d+))(?:[eE]([+-]?\d+))?$`)
)

func modelValue(f format.Field, raw json.RawMessage) (any, bool) {
	text, quoted := string(raw), raw[0] == '"'
	if quoted {
		lone := lo.SomeBy(escape.FindAllSubmatch(raw, -1), func(m [][]byte) bool { return m[1] != nil })
		if lone || !utf8.Valid(raw) {
			return nil, false
		}
		lo.Must0(json.Unmarshal(raw, &text))
	}
	switch f.Type.Kind {
	case batch.KindString:
		return text, quoted || f.AsWritten && raw[0] != '{' && raw[0] != '['
	case batch.KindBool:
		return text == "true", !quoted && (text == "true" || text == "false")
	case batch.KindBytes:
		content, err := base64.StdEncoding.DecodeString(text)
		return string(content), quoted && err == nil
	case batch.KindFloat:
		v, err := strconv.ParseFloat(text, 64)
		special := text == "NaN" || text == "Infinity" || text == "-Infinity"
		return strconv.FormatFloat(v, 'g', -1, 64), err == nil && (special || numberSyntax.MatchString(text))
	default:
		return modelExact(f.Type, text)
	}
}

func modelExact(t batch.Type, text string) (any, bool) {
	parts := numberSyntax.FindStringSubmatch(text)
	if parts == nil {
		return nil, false
	}
	// Past this bound every exponent has the same outcome, and big.Rat would take long.
	exponent, _ := strconv.Atoi(parts[2])
	bound := len(text) + 100
	v, _ := new(big.Rat).SetString(parts[1] + "e" + strconv.Itoa(max(-bound, min(exponent, bound))+t.Scale))
	n := v.Num()
	fits := map[batch.Kind]bool{
		batch.KindInt: n.IsInt64(), batch.KindUint: n.IsUint64(), batch.KindDecimal: len(new(big.Int).Abs(n).String()) <= 38,
	}
	return n.String(), v.IsInt() && fits[t.Kind]
}

// modelRow returns a decoded row in the form that model gives.
func modelRow(rows *batch.Batch, row int) []any {
	return lo.Map(rows.Columns(), func(c *batch.Column, _ int) any {
		switch kind := c.Type().Kind; {
		case c.IsNull(row):
			return nil
		case kind == batch.KindBool:
			return c.Bool(row)
		case kind == batch.KindInt:
			return strconv.FormatInt(c.Ints()[row], 10)
		case kind == batch.KindUint:
			return strconv.FormatUint(c.Uints()[row], 10)
		case kind == batch.KindFloat:
			return strconv.FormatFloat(c.Floats()[row], 'g', -1, 64)
		case kind == batch.KindDecimal:
			return c.Decimals()[row].BigInt().String()
		default:
			return c.Text(row)
		}
	})
}
