package format

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"math/big"
	"slices"
	"strconv"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/internal/envelope"
	"github.com/galestream/gale/batch/format/internal/jsonscan"
	"github.com/galestream/gale/batch/format/internal/locale"
	"github.com/galestream/gale/batch/internal/exact"
	"github.com/galestream/gale/batch/internal/names"
)

// InEnvelope implements envelope.Rows.
func (f *jsonFormat) InEnvelope(parts []envelope.Part, texts ...string) batch.Format {
	var fields []Field
	for _, part := range parts {
		for _, column := range part.Columns {
			field := f.fields[column]
			field.fromConnect = true
			if part.Member != "" {
				field.inEnvelope = slices.Concat(names.Split(part.Member), field.keys())
				field.Name = joinPaths(part.Member, field.Name)
				field.Path = joinPaths(part.Member, field.Path)
			}
			fields = append(fields, field)
		}
	}
	for _, name := range texts {
		fields = append(fields, Field{Name: name, Path: name, Type: batch.String})
	}
	return &jsonFormat{fields: fields}
}

var (
	errNoScale = locale.Error{Reason: errors.New("which is a decimal in base64, as Kafka Connect writes one, and without its schema nothing gives its scale; " +
		"have the converter write schemas, or set decimal.handling.mode=string, or in Go read it into a batch.Decimal whose tag has the column's scale")}
	errDigitsOrBase64 = locale.Error{Reason: errors.New("which could be digits, or a decimal in base64; have the converter write schemas")}
)

// mostDecimalBytes is more than any decimal that a column holds takes.
const mostDecimalBytes = 40

// connectNumber returns the digits of a decimal that Kafka Connect has written without its schema. Any other text it returns as it is.
// With a fixed scale that is the unscaled integer, in base64. Without one it is an object of that and the scale.
func (c *column) connectNumber(text []byte) ([]byte, error) {
	if c.found.Class == jsonscan.Object {
		var variable struct {
			Scale *int
			Value []byte
		}
		if json.Unmarshal(text, &variable) != nil || variable.Scale == nil || len(variable.Value) == 0 || len(variable.Value) > mostDecimalBytes {
			return nil, errWrongType
		}
		return scaledDigits(variable.Value, *variable.Scale), nil
	}
	unscaled, err := base64.StdEncoding.AppendDecode(c.bytes[:0], text)
	if err != nil || len(unscaled) == 0 || len(unscaled) > mostDecimalBytes || bytes.EqualFold(text, []byte("Infinity")) {
		return text, nil //nolint:nilerr // it is not base64
	}
	c.bytes = unscaled
	_, notDigits := exact.Parse(text)
	hasScale := c.Type.Kind == batch.KindDecimal && c.source != nil && c.source.HasScale()
	switch {
	case !hasScale && notDigits == nil:
		return text, nil
	case !hasScale:
		return nil, errNoScale
	case c.Type.Scale == 0 && notDigits == nil: // at any other scale, digits would have a point
		return nil, errDigitsOrBase64
	default:
		return scaledDigits(unscaled, c.Type.Scale), nil
	}
}

// scaledDigits spells an integer in two's complement, with an exponent.
func scaledDigits(unscaled []byte, scale int) []byte {
	n := new(big.Int).SetBytes(unscaled)
	if unscaled[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
	}
	return strconv.AppendInt(append(n.Append(nil, 10), 'e'), int64(-scale), 10)
}
