package avro

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/internal/framed"
	"github.com/galestream/gale/batch/format/registry"
)

// binder copies the nodes that lead to columns, and marks the copies. The
// originals stay as they are, since a named type may be used in many places.
type binder struct {
	// columns are those of one framed.Row. A nested column has a binder of its own.
	columns  []framed.Column
	schema   *registry.Schema
	subjects []subject
	// lacksField is set once a record has lacked a field that a column names.
	lacksField *bool
}

// top binds the type of a whole record. It may be a union of several kinds of event.
func (b *binder) top(n *node, columns []int) *node {
	if slices.ContainsFunc(b.columns, func(c framed.Column) bool { return len(c.Path) == 0 }) {
		// It is the bare value of a key.
		return b.bind(n, columns, 0)
	}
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
	ends := func(c, _ int) bool { return len(b.columns[c].Path) == depth }
	if n.kind == kindNull {
		// A null in a record's place leaves the fields inside it lacking.
		return &node{kind: kindSetNull, columns: lo.Filter(columns, ends)}
	}
	if n.kind == kindUnion {
		return n.withParts(func(branch *node) *node { return b.bind(branch, columns, depth) })
	}
	whole, others := lo.FilterReject(columns, func(c, i int) bool { return ends(c, i) && (n.kind >= kindRecord || b.columns[c].WrapsValue()) })
	passes := lo.Map(whole, func(c, _ int) *node { return b.bindWhole(n, c) })
	var fields []int
	for _, c := range others {
		if pass := b.bindItem(n, c, depth); pass != nil {
			passes = append(passes, pass)
		} else {
			fields = append(fields, c)
		}
	}
	if len(fields) > 0 {
		passes = append(passes, b.bindFields(n, fields, depth))
	}
	if len(passes) == 1 {
		return passes[0]
	}
	return &node{kind: kindPasses, parts: passes}
}

// bindItem returns nil unless a column's path goes on to a map's entry, or by a number to an array's item.
func (b *binder) bindItem(n *node, c, depth int) *node {
	if n.kind != kindMap && n.kind != kindArray {
		return nil
	}
	name := b.columns[c].Keys[depth]
	item := []*node{b.bind(n.parts[0], []int{c}, depth+1)}
	if n.kind == kindMap {
		return &node{kind: kindEntry, written: n, key: name, parts: item}
	}
	if index, ok := name.Index(); ok {
		return &node{kind: kindElement, written: n, index: index, parts: item}
	}
	return nil
}

// bindFields is for a single value, and for a record whose fields the columns go on to.
func (b *binder) bindFields(n *node, columns []int, depth int) *node {
	byField := make([][]int, len(n.fields))
	var defaults []*node
	for _, c := range columns {
		column := &b.columns[c]
		if len(column.Path) == depth {
			continue
		}
		if n.kind != kindRecord {
			return refusing(column.Wrap(fmt.Errorf("found %s, want a record with the field %q", n.name, column.Path[depth])))
		}
		found, err := b.resolve(n, c, depth)
		switch {
		case err != nil:
			return refusing(column.Wrap(err))
		case found.field != noField:
			byField[found.field] = append(byField[found.field], c)
		case found.fallback != nil:
			defaults = append(defaults, &node{kind: kindDefault, data: found.data, parts: []*node{b.bind(found.fallback, []int{c}, depth+1)}})
		}
	}
	bound := *n
	bound.columns, bound.parts, bound.empty = columns, defaults, false
	for i, f := range n.fields {
		bound.addPart(b.bind(b.unlessEncrypted(n, f, byField[i]), byField[i], depth+1))
	}
	return &bound
}

// bindWhole has a record, an array or a map be the value of a column.
func (b *binder) bindWhole(n *node, c int) *node {
	column := &b.columns[c]
	inner := *b
	inner.columns = column.Inner
	switch to := column.Type.Kind; {
	case to == batch.KindStruct && (n.kind == kindRecord || n.kind == kindMap || n.kind == kindArray || column.WrapsValue()):
		return &node{kind: kindIntoStruct, columns: []int{c}, parts: []*node{inner.bind(n, lo.Range(len(column.Inner)), 0)}}
	case to == batch.KindList && n.kind == kindArray, to == batch.KindMap && n.kind == kindMap:
		item := inner.bind(n.parts[0], []int{len(column.Inner) - 1}, 0)
		return &node{kind: kindIntoList, columns: []int{c}, written: n, parts: []*node{item}}
	case to != batch.KindJSON && n.isVariableDecimal():
		return &node{kind: kindVariableDecimal, columns: []int{c}}
	case to == batch.KindJSON:
		if rule, found := encryptionInside(b.schema, n, map[*node]bool{}); found {
			return refusing(column.Wrap(framed.Encrypted(rule)))
		}
		return &node{kind: kindIntoJSON, columns: []int{c}, written: n}
	default:
		return refusing(column.Wrap(fmt.Errorf("found %s, want %v", n.name, column.Type)))
	}
}

// unlessEncrypted returns a field's type, in which what the columns would read as ciphertext refuses.
func (b *binder) unlessEncrypted(record *node, f field, columns []int) *node {
	if len(columns) == 0 {
		return f.node
	}
	rule, found := encryptionOf(b.schema, record, f)
	if !found {
		return f.node
	}
	return f.node.withoutText(refusing(b.columns[columns[0]].Wrap(framed.Encrypted(rule))))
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
