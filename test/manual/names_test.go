package manual

import (
	"go/types"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
)

// qualified matches pkg.Name, pkg.Type.Member and Type.Member at the start of a span.
var qualified = regexp.MustCompile(`^[*&]?(\w+)\.([A-Z]\w*)(?:\.([A-Z]\w*))?`)

func TestNamesInTheTextExist(t *testing.T) {
	compiled().checkNames(t, pages())
}

func (l library) checkNames(t *testing.T, pages []page) {
	typesNamed := func(name string) []types.Object {
		return lo.FilterMap(lo.Values(l.public), func(p *types.Package, _ int) (types.Object, bool) {
			object, ok := p.Scope().Lookup(name).(*types.TypeName)
			return object, ok && object.Exported()
		})
	}
	for _, p := range pages {
		for _, span := range p.spans {
			m := qualified.FindStringSubmatch(span.text)
			if m == nil {
				continue
			}
			exists := true // it may be a variable's method, or a name of Storm's
			if pkg := l.public[m[1]]; pkg != nil {
				object := pkg.Scope().Lookup(m[2])
				exists = object != nil && (m[3] == "" || hasMember(object, m[3]))
			} else if owners := typesNamed(m[1]); len(owners) > 0 {
				exists = slices.ContainsFunc(owners, func(owner types.Object) bool { return hasMember(owner, m[2]) })
			}
			if !exists {
				t.Errorf("%s: there is no %s", span.place(), m[0])
			}
		}
	}
}

func hasMember(owner types.Object, name string) bool {
	member, _, _ := types.LookupFieldOrMethod(owner.Type(), true, nil, name)
	return member != nil
}

// An operation is what takes a pipeline a step further, or makes what such a step is given.
func TestEveryOperationIsInTheReference(t *testing.T) {
	const reference = "docs/pipeline-operations.md"
	spans := lo.Map(readPage(reference).spans, func(span excerpt, _ int) string { return span.text })
	words := regexp.MustCompile(`\w+`).FindAllString(strings.Join(spans, " "), -1)
	part := regexp.MustCompile(`trident\.(Stream|Grouped|Windowed|Table|TimeOption)\b|ops\.(Function|Aggregator|Processor|Window)\b`)

	var functions []*types.Func
	for _, pkg := range []string{"trident", "ops"} {
		scope := compiled().public[pkg].Scope()
		for _, name := range scope.Names() {
			if f, ok := scope.Lookup(name).(*types.Func); ok {
				functions = append(functions, f)
			} else if named, ok := scope.Lookup(name).Type().(*types.Named); ok && (name == "Topology" || part.MatchString(named.String())) {
				functions = slices.AppendSeq(functions, named.Methods())
			}
		}
	}
	operations := lo.Filter(functions, func(f *types.Func, _ int) bool {
		results := f.Signature().Results()
		return f.Exported() && (results.Len() == 0 || part.MatchString(results.String()))
	})
	if len(operations) < 50 {
		t.Errorf("found only %d operations", len(operations))
	}
	for _, f := range operations {
		if !slices.Contains(words, f.Name()) {
			t.Errorf("%s lacks %s", reference, f.FullName())
		}
	}
}
