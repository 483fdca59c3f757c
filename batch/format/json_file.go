package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/internal/jsonsplit"
)

// IsDocument looks for a first value that does not end with its line. Where it does end
// there, or is invalid, each line is a record, and a bad one does no harm to the others.
func (*jsonFormat) IsDocument(start []byte, whole bool) (bool, error) {
	text := bytes.TrimLeft(start, " \t\r\n")
	first, rest, ended := bytes.Cut(text, []byte("\n"))
	first = bytes.TrimSpace(first)
	if len(first) == 0 || first[0] != '[' && first[0] != '{' || json.Valid(first) {
		return false, nil
	}
	// A first line that is merely cut short, with records after it, is a syntax error.
	err := json.NewDecoder(bytes.NewReader(text)).Decode(new(json.RawMessage))
	goesOn := err == nil || errors.Is(err, io.ErrUnexpectedEOF) || (len(first) == 1 || first[0] == '[') && isBrokenLater(err, text)
	if !goesOn {
		return false, nil
	}
	inside := bytes.TrimSpace(text[1:])
	rest = bytes.TrimSpace(rest)
	switch isArray := first[0] == '['; {
	case whole && (len(inside) == 0 || isArray && !ended):
		return false, batch.ErrShortSample
	case isArray:
		return bytes.HasPrefix(inside, []byte("{")) || bytes.HasPrefix(inside, []byte("]")) && len(first) == 1, nil
	default:
		return len(rest) > 0 && (rest[0] != '{' || first[len(first)-1] == '[' || first[len(first)-1] == ','), nil
	}
}

// isBrokenLater reports whether a value's syntax error lies beyond its first two lines. Those then show
// that it was meant to run over several, and some of the others could be taken for records.
func isBrokenLater(err error, text []byte) bool {
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	return ok && bytes.Count(text[:max(0, syntax.Offset-1)], []byte("\n")) >= 2
}

func (*jsonFormat) Lines(text io.Reader) io.Reader { return jsonsplit.Lines(text) }
