package settings

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/internal/suggest"
)

const maxMistakes = 20

// A decoder fills a Config from YAML nodes, and words each mistake in the file's own terms.
type decoder struct {
	path  string
	lines map[string]int
	errs  []error
}

func (d *decoder) fail(node *yaml.Node, format string, args ...any) {
	if len(d.errs) < maxMistakes {
		d.errs = append(d.errs, fmt.Errorf("%s: %s", place(d.path, node.Line), fmt.Sprintf(format, args...)))
	}
}

func (d *decoder) document(node *yaml.Node, c *Config) {
	if len(d.lines) > 0 && node.Tag != "!!null" {
		d.fail(node, "a second document begins here; remove the --- above it")
		return
	}
	d.value(node, "the file", "", reflect.ValueOf(c).Elem())
}

// value decodes the setting called name, whose own keys begin with prefix.
func (d *decoder) value(node *yaml.Node, name, prefix string, to reflect.Value) {
	if node.Alias != nil {
		node = node.Alias
	}
	switch kind := to.Kind(); {
	case node.Tag == "!!null":
		// A template that left out the credentials, say, must not pass for one that wants none.
		if kind != reflect.Struct && kind != reflect.Map {
			d.fail(node, "%s has no value; give one, or remove the line", name)
		}
	case kind == reflect.Struct || kind == reflect.Map:
		if node.Kind != yaml.MappingNode {
			d.fail(node, "%s must hold lines like \"key: value\", with a space after the colon", name)
			return
		}
		for pair := range slices.Chunk(node.Content, 2) {
			d.pair(pair[0], pair[1], prefix, to)
		}
	case kind == reflect.Slice && node.Kind == yaml.SequenceNode:
		for _, element := range node.Content {
			var text string
			d.value(element, "each element of "+name, "", reflect.ValueOf(&text).Elem())
			to.Set(reflect.AppendSlice(to, reflect.ValueOf(splitList(text))))
		}
	case node.Kind != yaml.ScalarNode:
		d.fail(node, "%s must be a single value", name)
	case strings.ContainsAny(node.Value, "“”") || strings.HasPrefix(node.Value, "‘"):
		d.fail(node, "%s has curly quotes, which YAML takes as part of the value; use straight ones", name)
	default:
		if want := scalar(node, to); want != "" {
			d.fail(node, "%s is %.80q; give %s", name, node.Value, want)
		}
	}
}

func (d *decoder) pair(key, value *yaml.Node, prefix string, to reflect.Value) {
	name := prefix + key.Value
	if len(d.errs) == maxMistakes {
		return
	}
	if first, twice := d.lines[name]; twice {
		d.fail(key, "%.80s is set on line %d too; keep one", name, first)
		return
	}
	d.lines[name] = key.Line
	if to.Kind() == reflect.Map {
		element := reflect.New(to.Type().Elem()).Elem()
		d.value(value, name, "", element)
		if to.IsNil() {
			to.Set(reflect.MakeMap(to.Type()))
		}
		to.SetMapIndex(reflect.ValueOf(key.Value), element)
		return
	}
	valid := keysOf(to.Type())
	if i := slices.Index(valid, key.Value); i >= 0 {
		d.value(value, name, name+".", to.Field(i))
		return
	}
	written := fmt.Sprintf("%.80s", key.Value)
	hint := suggest.Hint(written, valid)
	homes := slices.DeleteFunc(Keys(), func(k string) bool { return !strings.HasSuffix("."+k, "."+written) })
	if len(homes) > 0 {
		hint = fmt.Sprintf("; did you mean %s? Each part of such a name has its own line, indented below the last", strings.Join(homes, " or "))
	}
	d.fail(key, "there is no setting %q%s", prefix+written, hint)
}

// scalar sets to from node, or else says what kind of value is wanted.
func scalar(node *yaml.Node, to reflect.Value) (want string) {
	var err error
	switch field := to.Addr().Interface().(type) {
	case *string:
		*field = node.Value
	case *[]string:
		*field = splitList(node.Value)
	case *int:
		*field, err = strconv.Atoi(node.Value)
		want = "a whole number"
	case *time.Duration:
		*field, err = time.ParseDuration(strings.ReplaceAll(node.Value, " ", ""))
		if node.Value == "never" {
			*field, err = core.NoTimeout, nil
		}
		want = "a duration with its unit, as in 500ms, 30s or 2m"
	case *Size:
		// A comma could be a decimal point, and a bare number could be meant as megabytes.
		size, err := humanize.ParseBytes(node.Value)
		*field = Size(size)
		if err != nil || size > math.MaxInt64 || strings.Contains(node.Value, ",") || node.Tag != "!!str" {
			return "a size with its unit, as in 512MiB"
		}
	default:
		err = node.Decode(field)
		want = "true or false"
	}
	if err == nil {
		return ""
	}
	return want
}

func keysOf(section reflect.Type) (keys []string) {
	for field := range section.Fields() {
		keys = append(keys, strings.TrimSuffix(field.Tag.Get("yaml"), ",omitempty"))
	}
	return keys
}

// Keys returns the name of every setting, as in etcd.root.
func Keys() []string { return leaves(reflect.TypeFor[Config](), "") }

func leaves(section reflect.Type, prefix string) (names []string) {
	for i, key := range keysOf(section) {
		if field := section.Field(i).Type; field.Kind() == reflect.Struct {
			names = append(names, leaves(field, prefix+key+".")...)
		} else {
			names = append(names, prefix+key)
		}
	}
	return names
}
