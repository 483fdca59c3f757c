package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/galestream/gale/batch"
)

const jsonSample = 4 << 10

var (
	errArrayFile  = errors.New("the file is a JSON array, but " + oneObjectALine + " (jq -c '.[]' converts it)")
	errPrettyFile = errors.New("the file is pretty-printed JSON, but " + oneObjectALine + " (jq -c . converts it)")
)

func (f *jsonFormat) SampleSize() int { return jsonSample }

// Layout refuses a file whose first value runs over several lines. Some of those
// lines could be whole objects, and would be counted while the others were not.
func (f *jsonFormat) Layout(sample []byte, whole bool) (batch.Layout, error) {
	text := bytes.TrimSpace(sample)
	first, rest, _ := bytes.Cut(text, []byte("\n"))
	first = bytes.TrimSpace(first)
	if len(first) == 0 || first[0] != '[' && first[0] != '{' || json.Valid(first) {
		return nil, nil
	}
	// A first line that is merely cut short, with records after it, is a syntax error.
	if err := json.NewDecoder(bytes.NewReader(text)).Decode(new(json.RawMessage)); err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, nil
	}
	inside, rest := bytes.TrimSpace(text[1:]), bytes.TrimSpace(rest)
	switch {
	case first[0] == '[' && bytes.HasPrefix(inside, []byte("{")):
		return nil, errArrayFile
	case first[0] == '{' && len(rest) > 0 && (rest[0] != '{' || first[len(first)-1] == '['):
		return nil, errPrettyFile
	case len(inside) == 0 && !whole && len(sample) < jsonSample:
		return nil, batch.ErrShortSample
	default:
		return nil, nil
	}
}
