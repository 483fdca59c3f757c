package format

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/internal/exact"
)

// The floats that JSON has no number for are strings, spelt as in JavaScript and Protobuf.
const (
	nan      = "NaN"
	infinity = "Infinity"
)

// JSONEncoder returns an encoder that writes a row as one JSON object, in schema
// order, with no line end. Decimals are plain numbers without zeros at the end,
// times are RFC 3339 in UTC, bytes are base64, and the floats that are not finite
// are "NaN", "Infinity" and "-Infinity". It is safe for concurrent use.
func JSONEncoder() batch.Encoder { return jsonEncoder{} }

type jsonEncoder struct{}

func (jsonEncoder) AppendRow(dst []byte, rows *batch.Batch, row int) ([]byte, error) {
	dst = append(dst, '{')
	for i, f := range rows.Schema() {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(appendString(dst, f.Name), ':')
		dst = appendValue(dst, rows.Column(i), row)
	}
	return append(dst, '}'), nil
}

func appendValue(dst []byte, c *batch.Column, row int) []byte {
	if c.IsNull(row) {
		return append(dst, "null"...)
	}
	switch c.Type().Kind {
	case batch.KindBool:
		return strconv.AppendBool(dst, c.Bool(row))
	case batch.KindInt:
		return strconv.AppendInt(dst, c.Ints()[row], 10)
	case batch.KindUint:
		return strconv.AppendUint(dst, c.Uints()[row], 10)
	case batch.KindFloat:
		return appendFloat(dst, c.Floats()[row])
	case batch.KindDecimal:
		n, scale := exact.Trim(c.Decimals()[row], c.Type().Scale)
		return exact.Append(dst, n, scale)
	case batch.KindWideDecimal:
		return c.AppendDigits(dst, row)
	case batch.KindTime:
		return append(time.Unix(0, c.Ints()[row]).UTC().AppendFormat(append(dst, '"'), time.RFC3339Nano), '"')
	case batch.KindBytes:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), c.Bytes(row)), '"')
	default:
		return appendString(dst, c.Text(row))
	}
}

func appendFloat(dst []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return appendString(dst, nan)
	case math.IsInf(f, 1):
		return appendString(dst, infinity)
	case math.IsInf(f, -1):
		return appendString(dst, "-"+infinity)
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	default:
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
}

// escapes has the escape of each ASCII character that needs one.
var escapes = func() (table [utf8.RuneSelf]string) {
	for c := range ' ' {
		table[c] = fmt.Sprintf(`\u%04x`, c)
	}
	table['"'], table['\\'], table['\n'], table['\r'], table['\t'] = `\"`, `\\`, `\n`, `\r`, `\t`
	return table
}()

// appendString quotes any text. It also escapes the characters past ASCII that
// some readers take for a line end, and terminals for a command.
func appendString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	done := 0
	for i := 0; i < len(s); {
		if c := s[i]; c < utf8.RuneSelf {
			i++
			if escapes[c] != "" {
				dst, done = append(append(dst, s[done:i-1]...), escapes[c]...), i
			}
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		if r < 0xa0 || r == '\u2028' || r == '\u2029' || size == 1 {
			dst = append(append(dst, s[done:i]...), `\u`...)
			dst, done = hex.AppendEncode(dst, []byte{byte(r >> 8), byte(r)}), i+size
		}
		i += size
	}
	return append(append(dst, s[done:]...), '"')
}
