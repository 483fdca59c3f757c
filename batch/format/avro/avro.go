package avro

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/internal/framed"
	"github.com/galestream/gale/batch/format/registry"
)

// MaxDepth is the deepest nesting of records, arrays and maps that a record may have.
const MaxDepth = 1000

// Format returns the format that fills the columns of the struct T, named as for
// format.JSON. Each record is read with the schema that it was written with, and
// fields are found by name. For a field that the schema lacks, the other versions of its
// subject give an alias or a default; without either it is null. A record whose
// schema has none of the fields is refused.
func Format[T any](client *registry.Client) batch.Format {
	return framed.Format[T](client, framed.Encoding{Type: "AVRO", Compile: compile, Fields: listFields})
}

func compile(schema *registry.Schema, columns []framed.Column) (framed.Reader, error) {
	root, _, err := parse(schema)
	if err != nil {
		return nil, fmt.Errorf("it is not a valid Avro schema: %w", err)
	}
	b := binder{columns: columns, schema: schema, subjects: parseHistory(schema.History)}
	root = b.top(root, lo.Range(len(columns)))
	if b.lacksField && schema.History == nil {
		return nil, framed.ErrNeedsHistory
	}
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
type binder struct {
	columns  []framed.Column
	schema   *registry.Schema
	subjects []subject
	// lacksField is set once a record has lacked a field that a column names.
	lacksField bool
}

// top binds the type of a whole record. It may be a union of several kinds of event.
func (b *binder) top(n *node, columns []int) *node {
	if n.kind == kindUnion {
		return n.withParts(func(branch *node) *node { return b.top(branch, columns) })
	}
	if n.kind != kindRecord {
		return refusing(fmt.Errorf("found %s, want a record", n.name))
	}
	named := func(c int) bool {
		found, err := b.resolve(n, c, 0)
		return err != nil || found.field != noField
	}
	if len(columns) > 0 && !slices.ContainsFunc(columns, named) {
		return refusing(fmt.Errorf("found %s, which has none of the stream's fields", n.name))
	}
	return b.bind(n, columns, 0)
}

// bind has n serve the columns whose paths reach it after depth names.
func (b *binder) bind(n *node, columns []int, depth int) *node {
	if len(columns) == 0 || n.kind == kindRefusal {
		return n
	}
	if n.kind == kindNull {
		// A null in a record's place leaves the fields inside it lacking.
		ending := lo.Filter(columns, func(c, _ int) bool { return len(b.columns[c].Path) == depth })
		return &node{kind: kindConstant, columns: ending, constant: framed.Null()}
	}
	if n.kind == kindUnion {
		return n.withParts(func(branch *node) *node { return b.bind(branch, columns, depth) })
	}
	byField := make([][]int, len(n.fields))
	var defaults []*node
	for _, c := range columns {
		column := b.columns[c]
		ends := len(b.columns[c].Path) == depth
		switch {
		case ends && n.kind >= kindRecord:
			return refusing(column.Wrap(fmt.Errorf("found %s, want %v", n.name, column.Type)))
		case !ends && n.kind != kindRecord:
			return refusing(column.Wrap(fmt.Errorf("found %s at %q, want a record", n.name, column.Path[depth-1])))
		case !ends:
			found, err := b.resolve(n, c, depth)
			switch {
			case err != nil:
				return refusing(column.Wrap(err))
			case found.field != noField:
				byField[found.field] = append(byField[found.field], c)
			case found.hasFallback:
				defaults = append(defaults, &node{kind: kindConstant, columns: []int{c}, constant: found.fallback})
			}
		}
	}
	bound := *n
	bound.columns, bound.parts, bound.empty = columns, defaults, false
	for i, f := range n.fields {
		bound.addPart(b.bind(b.unlessEncrypted(n, f, byField[i]), byField[i], depth+1))
	}
	return &bound
}

// unlessEncrypted returns a field's type, in which what the columns would read as ciphertext refuses.
func (b *binder) unlessEncrypted(record *node, f field, columns []int) *node {
	if len(columns) == 0 {
		return f.node
	}
	rule, found := b.schema.FieldRule(record.fullName+"."+f.name, f.tags)
	if !found {
		return f.node
	}
	refuse := func(n *node) *node {
		if n.kind != kindString && n.kind != kindBytes && n.kind != kindFixed {
			return n
		}
		return refusing(b.columns[columns[0]].Wrap(framed.Encrypted(rule)))
	}
	if f.node.kind == kindUnion {
		return f.node.withParts(refuse)
	}
	return refuse(f.node)
}

// fieldsFor returns the fields that match a name in a column's path: by their
// name or else by an alias, exactly or else, unless the name is short, ignoring case.
func (b *binder) fieldsFor(record *node, column, depth int) (found []int) {
	path := b.columns[column].Path
	name := b.columns[column].Keys[depth]
	// As in JSON, a field that a column names exactly is no other column's.
	claimed := func(f field) bool {
		return slices.ContainsFunc(b.columns, func(c framed.Column) bool {
			return slices.Equal(c.Path, slices.Concat(path[:depth], []string{f.name}, path[depth+1:]))
		})
	}
	for _, matches := range []func(field) bool{
		func(f field) bool { return f.name == name.Text },
		func(f field) bool { return name.Matches(f.name) && !claimed(f) },
		func(f field) bool { return slices.ContainsFunc(f.aliases, name.Matches) },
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
