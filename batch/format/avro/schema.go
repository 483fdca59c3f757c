package avro

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/avro"

	"github.com/galestream/gale/batch/format/internal/framed"
	"github.com/galestream/gale/batch/format/registry"
	"github.com/galestream/gale/batch/internal/names"
)

type kind uint8

// The kinds before kindRecord are single values.
const (
	kindNull kind = iota
	kindBoolean
	kindInt
	kindLong
	kindFloat
	kindDouble
	kindString
	kindBytes
	kindFixed
	kindEnum
	kindRecord
	kindArray
	kindMap
	kindUnion

	// The other kinds are no types of Avro's, but steps that a binder puts in.
	kindRefusal
	kindSetNull
	kindDefault
	// kindPasses walks one value once for each part.
	kindPasses
	kindIntoStruct
	// kindIntoList is for a map too.
	kindIntoList
	kindIntoJSON
	// kindEntry reads the value that a map has for one key.
	kindEntry
	// kindElement reads the item that an array has at one index.
	kindElement
	// kindVariableDecimal reads one of Debezium's records as the number that it stands for.
	kindVariableDecimal
)

var kinds = map[string]kind{
	"null": kindNull, "boolean": kindBoolean, "int": kindInt, "long": kindLong, "float": kindFloat,
	"double": kindDouble, "string": kindString, "bytes": kindBytes, "fixed": kindFixed, "enum": kindEnum,
	"record": kindRecord, "error": kindRecord, "array": kindArray, "map": kindMap, "union": kindUnion,
}

var ticksPerSecond = map[string]int64{
	"timestamp-millis": 1e3, "timestamp-micros": 1e6, "timestamp-nanos": 1e9,
	"local-timestamp-millis": 1e3, "local-timestamp-micros": 1e6, "local-timestamp-nanos": 1e9,
}

// node is a type. The nodes of a recursive type form a cycle.
type node struct {
	kind kind
	// name describes the type in a cause.
	name string
	// fullName and aliases are set in a named type.
	fullName               string
	aliases                []string
	logical                string
	size, precision, scale int
	perSecond              int64
	// local is set in a timestamp that names no zone, and isUUID in a UUID of 16 bytes.
	local, isUUID bool
	// asTime is set in a number that Debezium's name for its type makes a date or a timestamp.
	asTime  *node
	symbols [][]byte
	fields  []field
	// parts has a union's branches, a collection's item, or the fields that are not empty.
	parts []*node
	// empty marks a type that takes no bytes. It is never walked, so time follows a record's size.
	empty bool
	// columns take the value.
	columns []int
	cause   error
	// data is the value of a kindDefault, as a record would hold it.
	data []byte
	// written is the type that a kindIntoList, a kindIntoJSON, a kindEntry or a kindElement reads.
	written *node
	key     names.Name
	index   int
}

type field struct {
	name    string
	aliases []string
	node    *node
	// tags say which of the registry's rules apply.
	tags []string
	// fallback is the default, in the Go type that the parser gives it.
	fallback    any
	hasFallback bool
}

func (n *node) addPart(part *node) {
	if !part.empty {
		n.parts = append(n.parts, part)
	}
}

// branches returns those of a union, or else the type itself.
func (n *node) branches() []*node {
	if n.kind == kindUnion {
		return n.parts
	}
	return []*node{n}
}

// throughArrays returns the types that n may be or, if it is an array, may hold.
func (n *node) throughArrays() (types []*node) {
	if n.kind != kindUnion && n.kind != kindArray {
		return []*node{n}
	}
	for _, part := range n.parts {
		types = append(types, part.throughArrays()...)
	}
	return types
}

func (n *node) hasEmptyItems() bool { return n.kind == kindArray && n.parts[0].empty }

// nullBranch returns the index of a union's null, or -1.
func (n *node) nullBranch() int {
	if n.kind != kindUnion {
		return -1
	}
	return slices.IndexFunc(n.parts, func(branch *node) bool { return branch.kind == kindNull })
}

func (n *node) withParts(change func(*node) *node) *node {
	changed := *n
	changed.parts = make([]*node, len(n.parts))
	for i, part := range n.parts {
		changed.parts[i] = change(part)
	}
	return &changed
}

func parse(schema *registry.Schema) (*node, namedTypes, error) {
	var cache avro.SchemaCache
	for _, text := range schema.References {
		if _, err := cache.Parse(text); err != nil {
			return nil, nil, err
		}
	}
	parsed, err := cache.Parse(schema.Text)
	if err != nil {
		return nil, nil, err
	}
	named := namedTypes{}
	root, err := named.build(parsed.Root(), "")
	return root, named, err
}

// listFields lists the leaves of a schema. A record inside itself counts as one.
func listFields(schema *registry.Schema, _ []byte) (paths []string) {
	root, _, err := parse(schema)
	if err != nil {
		return nil
	}
	var list func(n *node, prefix string, within []*node)
	list = func(n *node, prefix string, within []*node) {
		isLeaf := prefix != ""
		for _, record := range n.throughArrays() {
			for i := 0; i < len(record.fields) && len(paths) < framed.MaxListed && !slices.Contains(within, record); i++ {
				isLeaf = false
				list(record.fields[i].node, prefix+record.fields[i].name+".", append(within, record))
			}
		}
		if isLeaf {
			paths = append(paths, strings.TrimSuffix(prefix, "."))
		}
	}
	list(root, "", nil)
	return paths
}

func tagsOf(f avro.SchemaField) (tags []string) {
	list, _ := f.Props["confluent:tags"].([]any)
	for _, tag := range list {
		tags = append(tags, fmt.Sprint(tag))
	}
	return tags
}

type namedTypes map[string]*node

func (named namedTypes) build(s *avro.SchemaNode, namespace string) (*node, error) {
	k, defined := kinds[s.Type]
	if !defined {
		for _, name := range []string{namespace + "." + s.Type, s.Type, "." + s.Type} {
			if n := named[name]; n != nil {
				return n, nil
			}
		}
		return nil, fmt.Errorf("the type %q is not defined", s.Type)
	}
	n := &node{kind: k, name: "an Avro " + s.Type, size: s.Size, precision: s.Precision, scale: s.Scale}
	if s.OkLogicalType() {
		n.logical, n.perSecond = s.LogicalType, ticksPerSecond[s.LogicalType]
		n.local = strings.HasPrefix(n.logical, "local-")
		n.isUUID = n.logical == "uuid" && k == kindFixed
	}
	if k == kindInt || k == kindLong {
		n.asTime = debeziumTime(s)
	}
	if k == kindRecord || k == kindEnum || k == kindFixed {
		full := s.Namespace + "." + s.Name
		if strings.Contains(s.Name, ".") {
			full = s.Name
		}
		named[full], namespace = n, full[:strings.LastIndexByte(full, '.')]
		n.fullName = strings.TrimPrefix(full, ".")
		n.aliases = s.Aliases
		n.name = "the " + s.Type + " " + n.fullName
	}
	var inner []avro.SchemaNode
	switch k {
	case kindEnum:
		for _, symbol := range s.Symbols {
			n.symbols = append(n.symbols, []byte(symbol))
		}
	case kindRecord:
		for _, f := range s.Fields {
			part, err := named.build(&f.Type, namespace)
			if err != nil {
				return nil, err
			}
			n.fields = append(n.fields, field{name: f.Name, aliases: f.Aliases, node: part, tags: tagsOf(f), fallback: f.Default, hasFallback: f.HasDefault})
			n.addPart(part)
		}
	case kindArray:
		inner = append(inner, *s.Items)
	case kindMap:
		inner = append(inner, *s.Values)
	case kindUnion:
		inner = s.Branches
	}
	for i := range inner {
		part, err := named.build(&inner[i], namespace)
		if err != nil {
			return nil, err
		}
		n.parts = append(n.parts, part)
	}
	n.empty = k == kindNull || k == kindFixed && n.size == 0 || k == kindRecord && len(n.parts) == 0
	return n, nil
}
