package format

import (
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
			field.decimals = part.Decimals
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
	errDigitsOrBase64 = locale.Error{Reason: errors.New("which could be digits, or a decimal in base64; " +
		"have the converter write schemas, or say which with debezium.DecimalsInBase64 or debezium.DecimalsAsText")}
	errNoConnectUnit = locale.Error{Reason: errors.New("and without its schema nothing says what that counts; have the converter write schemas, " +
		`or give the unit in the field's tag, as in gale:",unit=days", or with --time-unit: days for a date, us for a timestamp, ms for one of up to 3 places`)}
)

// mostDecimalBytes is more than any decimal that a column holds takes.
const mostDecimalBytes = 40

// lacksConnectSchema reports whether the value at hand is in a change event that does not say what its values mean.
func (c *column) lacksConnectSchema() bool { return c.fromConnect && !c.reading.inWrapper }

// needsUnit holds for a number that would be taken for seconds. Debezium writes none: it is a date, or a timestamp soon after 1970 began.
func (c *column) needsUnit(n uint64) bool { return c.TimeUnit == 0 && n < 1e10 }

// connectScalar returns a value that Kafka Connect has written without its schema, as plain JSON has it.
func (c *column) connectScalar(text []byte) (_ []byte, _ jsonscan.Class, problem error) {
	class := c.found.Class
	switch {
	case c.Type.Kind == batch.KindTime && class&jsonscan.AnyNumber != 0:
		if n, err := strconv.ParseUint(string(text), 10, 64); err == nil && c.needsUnit(n) {
			problem = errNoConnectUnit
		}
	case c.Type.Kind == batch.KindTime, takes[c.Type.Kind]&jsonscan.AnyNumber == 0:
	case class == jsonscan.Object:
		text, problem = variableScaleDigits(text)
		class = jsonscan.OtherNumber
	case class&jsonscan.AnyString != 0 && c.decimals != envelope.AsText:
		text, problem = c.fixedScaleDigits(text)
	}
	return text, class, problem
}

// variableScaleDigits reads the object that stands for a decimal whose column has no scale.
func variableScaleDigits(object []byte) ([]byte, error) {
	var variable struct {
		Scale *int16
		Value []byte
	}
	if json.Unmarshal(object, &variable) != nil || variable.Scale == nil || len(variable.Value) == 0 || len(variable.Value) > mostDecimalBytes {
		return nil, errWrongType
	}
	return scaledDigits(variable.Value, int(*variable.Scale)), nil
}

// fixedScaleDigits reads a decimal's unscaled integer, in base64. Any other text it returns as it is.
func (c *column) fixedScaleDigits(text []byte) ([]byte, error) {
	unscaled, err := base64.StdEncoding.AppendDecode(c.bytes[:0], text)
	if err != nil || len(unscaled) == 0 || len(unscaled) > mostDecimalBytes || string(text) == infinity {
		return text, nil //nolint:nilerr // it is not base64
	}
	c.bytes = unscaled
	_, notDigits := exact.Parse(text)
	mayBeDigits := notDigits == nil && c.decimals != envelope.InBase64
	hasScale := c.Type.Kind == batch.KindDecimal && c.source != nil && c.source.HasScale()
	switch {
	case mayBeDigits && hasScale:
		return nil, errDigitsOrBase64
	case mayBeDigits: // in base64, nearly every other value of the column is refused
		return text, nil
	case !hasScale:
		return nil, errNoScale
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
