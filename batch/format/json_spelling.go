package format

import (
	"bytes"
	"fmt"
)

// spelling watches a field whose name is one letter in any case, such as an untagged Q. It may
// read q or Q, whichever the input has, but must not add up the two. Only the records that the
// scanner reads are checked: the others have the keys of one that it has read.
type spelling struct {
	field Field
	found *value
	// seen is how the first record with the field spelt its name.
	name, seen []byte
}

func (s *spelling) check(record []byte) error {
	if s.found.class == 0 {
		return nil
	}
	key := record[:bytes.LastIndexByte(record[:s.found.start], '"')]
	letter := key[max(len(key)-len(s.name), 0):]
	if bytes.Equal(letter, s.seen) || !bytes.EqualFold(letter, s.name) { // the second is an escape
		return nil
	}
	if s.seen == nil {
		s.seen = bytes.Clone(letter)
		return nil
	}
	advice := fmt.Sprintf("a Go field's name cannot say which it means, so give the field a tag, such as json:%q", bytes.ToLower(letter))
	if s.field.anyCase {
		advice = "an earlier release has stored results that take them for one, so count again in a new state folder, where they are two"
	}
	return fmt.Errorf("field %q: some records have it as %q and some as %q; %s", s.field.Path, s.seen, letter, advice)
}
