// Package names has the one rule by which every format matches a field's name
// with a key, a header or a name in a schema.
//
// Case is ignored, except in a name of one or two letters: feeds that abbreviate so
// far run out of letters, and use q and Q for different things. A Go field without a
// tag cannot say which it means, since Go dictates its capital. So ID still matches id.
package names

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"
)

// Name is one step of a path.
type Name struct {
	Text string
	// Untagged is set if the name is that of a Go field, and not from a tag.
	Untagged bool
}

// Match says how well a key fits a name. A greater one is better.
type Match byte

const (
	// None is for a key that is another name.
	None Match = iota
	// Folded is for a key that differs only in case.
	Folded
	// Exact is for the name itself.
	Exact
)

// Compare returns how well a key fits a name.
func Compare[K string | []byte](n Name, key K) Match {
	if n.Text == string(key) {
		return Exact
	}
	if !bytes.EqualFold([]byte(n.Text), []byte(key)) {
		return None
	}
	if n.Untagged || utf8.RuneCountInString(n.Text) > 2 {
		return Folded
	}
	return None
}

// Unsure reports whether n is one letter from a Go field, and so fits two keys that are likely to differ in meaning.
func (n Name) Unsure() bool { return n.Untagged && utf8.RuneCountInString(n.Text) == 1 }

// Matches reports whether a name in a header or a schema can stand for n. The caller prefers an exact one.
func (n Name) Matches(name string) bool { return Compare(n, name) != None }

// Path has the names that lead to a nested value, outermost first.
type Path []Name

// Split returns the path that a tag or a flag writes with dots.
func Split(dotted string) Path {
	return lo.Map(strings.Split(dotted, "."), func(text string, _ int) Name { return Name{Text: text} })
}

// String returns the path with dots.
func (p Path) String() string {
	return strings.Join(lo.Map(p, func(n Name, _ int) string { return n.Text }), ".")
}
