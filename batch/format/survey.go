package format

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/internal/ledger"
	"github.com/galestream/gale/batch/internal/names"
)

// A survey's sample ends at the first of these limits.
const (
	sampleObjects = 1000
	sampleBytes   = 1 << 20
	maxSeen       = 100
	maxSeenLength = 120
)

// Survey finds out whether JSON records have certain fields, and which others
// they have. A misspelt field decodes as null in every row; a survey tells that
// from a field that is only rare. It is not safe for concurrent use.
type Survey struct {
	paths   []string
	present []bool
	objects int
	scanner *scanner
	ledger  ledger.Ledger

	seen    map[string]bool
	sampled int // bytes
}

// NewSurvey returns a survey that looks for the paths, which it matches as JSONFields does.
func NewSurvey(paths ...string) *Survey {
	paths = lo.Uniq(paths)
	keys := lo.Map(paths, func(path string, _ int) names.Path { return names.Split(path) })
	return &Survey{paths: paths, present: make([]bool, len(paths)), scanner: newScanner(keys), seen: map[string]bool{}}
}

// Add looks at every record that is a valid JSON object. It keeps none of the records' memory.
func (s *Survey) Add(records *batch.Records) {
	s.ledger.Open(records)
	for i, item := range records.Items {
		if !s.ledger.Admit(i, item.Value) || s.scanner.scan(records.Data, item.Value) != oneObject {
			continue
		}
		for slot, v := range s.scanner.found {
			s.present[slot] = s.present[slot] || v.class != 0
		}
		if s.objects < sampleObjects && s.sampled < sampleBytes && len(s.seen) < maxSeen {
			s.sample(records.Value(i))
		}
		s.objects++
	}
	s.scanner.release()
}

func (s *Survey) sample(record []byte) {
	record = record[:min(len(record), sampleBytes)]
	s.sampled += len(record)
	d := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(record, byteOrderMark)))
	d.UseNumber()
	s.note(d, "", true)
}

// note reads one value and, if it is visible, notes the paths of its leaves. No
// path leads into an array. It reports whether the sample goes on after the value.
func (s *Survey) note(d *json.Decoder, prefix string, visible bool) bool {
	token, err := d.Token()
	if err != nil {
		return false
	}
	isObject := token == json.Delim('{')
	if visible && prefix != "" && (!isObject || !d.More()) {
		s.see(strings.TrimSuffix(prefix, "."))
	}
	if !isObject && token != json.Delim('[') {
		return true
	}
	for d.More() {
		inner := ""
		if isObject {
			key, _ := d.Token() // after an error, reading the value fails too
			name, _ := key.(string)
			inner = prefix + name + "."
		}
		shown := visible && isObject && len(inner) <= maxSeenLength
		if !s.note(d, lo.Ternary(shown, inner, ""), shown) {
			return false
		}
	}
	_, err = d.Token()
	return err == nil
}

func (s *Survey) see(path string) {
	// Paths go to terminals, where a control character could be a command.
	if strings.ContainsFunc(path, func(r rune) bool { return !strconv.IsPrint(r) }) {
		path = strconv.Quote(path)
	}
	if len(s.seen) < maxSeen {
		s.seen[path] = true
	}
}

// Missing returns the paths that no object has had, in the order given. A null counts as present.
func (s *Survey) Missing() []string {
	return lo.Filter(s.paths, func(_ string, slot int) bool { return !s.present[slot] })
}

// Seen returns up to 100 dotted paths from the first 1,000 objects, sorted. One
// that has characters that cannot be printed is quoted.
func (s *Survey) Seen() []string { return slices.Sorted(maps.Keys(s.seen)) }

// Objects returns the number of valid objects added.
func (s *Survey) Objects() int { return s.objects }
