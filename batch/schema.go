package batch

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/internal/suggest"
)

// Field is a column's name and type.
type Field struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
}

// String returns the name and then the type.
func (f Field) String() string { return f.Name + " " + f.Type.String() }

// Schema lists a batch's columns in order. It is not changed once it is in use.
type Schema []Field

// Index finds a column by its exact name or, failing that, ignoring case. The
// error names the nearest column.
func (s Schema) Index(name string) (int, error) {
	if i := slices.IndexFunc(s, func(f Field) bool { return f.Name == name }); i >= 0 {
		return i, nil
	}
	if i := slices.IndexFunc(s, func(f Field) bool { return strings.EqualFold(f.Name, name) }); i >= 0 {
		return i, nil
	}
	return 0, fmt.Errorf("no column %q%s", name, suggest.Hint(name, s.Names()))
}

// Names returns the columns' names.
func (s Schema) Names() []string {
	return lo.Map(s, func(f Field, _ int) string { return f.Name })
}

// Select returns the fields at the given indexes.
func (s Schema) Select(columns []int) Schema {
	return lo.Map(columns, func(c, _ int) Field { return s[c] })
}

// String returns the fields in parentheses.
func (s Schema) String() string {
	return "(" + strings.Join(lo.Map(s, func(f Field, _ int) string { return f.String() }), ", ") + ")"
}
