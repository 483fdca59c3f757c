package format

import (
	"bytes"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/internal/jsonscan"
)

// unsureName returns the field's own name if it is short and yet matches in any case, or else "".
// A stream from stored format 1 cannot change its names, so it is stopped only for the worst of them.
func (f Field) unsureName() string {
	name, _ := lo.Last(f.keys())
	if !name.AnyCase || !name.Short() || f.anyCase && utf8.RuneCountInString(name.Text) > 1 {
		return ""
	}
	return name.Text
}

// unsureField is a field in use that has an unsure name.
type unsureField struct {
	field Field
	name  []byte
	found *jsonscan.Value
	// last is how the last record with the field spelt its name.
	last []byte
}

// noteSpelling adds the key under which the scanner has just found a field, for the job to compare.
// The records that the scanner does not read have the keys of one that it has read.
func (d *jsonDecoder) noteSpelling(u *unsureField) {
	if u.found.Class == 0 {
		return
	}
	keyEnd := bytes.LastIndexByte(d.scanner.Text[:u.found.Start], '"')
	key := d.scanner.Text[max(keyEnd-len(u.name), 0):keyEnd]
	if bytes.Equal(key, u.last) || !bytes.EqualFold(key, u.name) { // the second is an escape
		return
	}
	u.last = append(u.last[:0], key...)
	if slices.ContainsFunc(d.spellings, func(s batch.Spelling) bool { return s.Field == u.field.Path && s.Key == string(key) }) {
		return
	}
	advice := fmt.Sprintf("a Go field's name cannot say which it means, so give the field a tag, such as json:%q", bytes.ToLower(key))
	if u.field.anyCase {
		advice = "an earlier release has stored results that take them for one, so count again in a new state folder, where they are two"
	}
	d.spellings = append(d.spellings, batch.Spelling{Field: u.field.Path, Key: string(key), Advice: advice})
}
