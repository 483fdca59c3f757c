package avro

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/internal/framed"
	"github.com/galestream/gale/batch/format/registry"
)

// MaxDepth is the deepest nesting of records, arrays and maps that a record may have.
const MaxDepth = 1000

// Format returns the format that fills the columns of the struct T, named as for
// format.JSON. Each record is read with the schema that it was written with, and
// fields are found by name. A field that the schema lacks is null; a record whose
// schema has none of the fields is refused.
func Format[T any](client *registry.Client) batch.Format {
	return framed.Format[T](client, framed.Encoding{Type: "AVRO", Compile: compile})
}

func compile(schema *registry.Schema, columns []framed.Column) (framed.Reader, error) {
	root, err := parse(schema)
	if err != nil {
		return nil, fmt.Errorf("it is not a valid Avro schema: %w", err)
	}
	root = binder(columns).top(root, lo.Range(len(columns)))
	return func(payload []byte, row []framed.Value) error {
		w := walker{rest: payload, row: row, columns: columns}
		w.walk(root, 0)
		if w.err == nil && len(w.rest) > 0 {
			return fmt.Errorf("%d bytes follow the end of the value; the record was not written with this schema", len(w.rest))
		}
		return w.err
	}, nil
}

// binder copies the nodes that lead to columns, and marks the copies. The
// originals stay as they are, since a named type may be used in many places.
type binder []framed.Column

// top binds the type of a whole record. It may be a union of several kinds of event.
func (b binder) top(n *node, columns []int) *node {
	if n.kind == kindUnion {
		return n.withParts(func(branch *node) *node { return b.top(branch, columns) })
	}
	if n.kind != kindRecord {
		return refusing(fmt.Errorf("found %s, want a record", n.name))
	}
	named := func(c int) bool { return len(b.fieldsFor(n, c, 0)) > 0 }
	if len(columns) > 0 && !slices.ContainsFunc(columns, named) {
		return refusing(fmt.Errorf("found %s, which has none of the stream's fields", n.name))
	}
	return b.bind(n, columns, 0)
}

// bind has n serve the columns whose paths reach it after depth names.
func (b binder) bind(n *node, columns []int, depth int) *node {
	if len(columns) == 0 || n.kind == kindNull {
		return n
	}
	if n.kind == kindUnion {
		return n.withParts(func(branch *node) *node { return b.bind(branch, columns, depth) })
	}
	byField := make([][]int, len(n.fields))
	for _, c := range columns {
		switch column, ends := b[c], len(b[c].Path) == depth; {
		case ends && n.kind >= kindRecord:
			return refusing(column.Blame(fmt.Errorf("found %s, want %v", n.name, column.Type)))
		case !ends && n.kind != kindRecord:
			return refusing(column.Blame(fmt.Errorf("found %s at %q, want a record", n.name, column.Path[depth-1])))
		case !ends:
			fields := b.fieldsFor(n, c, depth)
			if len(fields) > 1 {
				return refusing(column.Blame(errors.New("several fields match; spell the name as the schema does")))
			} else if len(fields) == 1 {
				byField[fields[0]] = append(byField[fields[0]], c)
			}
		}
	}
	bound := *n
	bound.columns, bound.parts, bound.empty = columns, nil, false
	for i, f := range n.fields {
		bound.addPart(b.bind(f.node, byField[i], depth+1))
	}
	return &bound
}

// fieldsFor returns the fields that match a name in a column's path: by their
// name or else by an alias, exactly or else ignoring case.
func (b binder) fieldsFor(record *node, column, depth int) (found []int) {
	path := b[column].Path
	name := path[depth]
	// As in JSON, a field that a column names exactly is no other column's.
	claimed := func(f field) bool {
		return slices.ContainsFunc(b, func(c framed.Column) bool {
			return slices.Equal(c.Path, slices.Concat(path[:depth], []string{f.name}, path[depth+1:]))
		})
	}
	for _, matches := range []func(field) bool{
		func(f field) bool { return f.name == name },
		func(f field) bool { return strings.EqualFold(f.name, name) && !claimed(f) },
		func(f field) bool {
			return slices.ContainsFunc(f.aliases, func(alias string) bool { return strings.EqualFold(alias, name) })
		},
	} {
		for i, f := range record.fields {
			if matches(f) {
				found = append(found, i)
			}
		}
		if found != nil {
			break
		}
	}
	return found
}

// refusing stands for a value that its column cannot take. In a union, it
// refuses only the records that choose that branch.
func refusing(cause error) *node { return &node{kind: kindRefusal, cause: cause} }
