package layout

import (
	"go/ast"
	"go/doc"
	"slices"
	"strings"
	"testing"
)

func TestPublicPackagesAreDocumented(t *testing.T) {
	for dir, p := range packages(t) {
		if !isLibrary(dir) || isInternal(dir) || len(p.code) == 0 {
			continue
		}
		opening := "Package " + p.code[0].Name.Name + " "
		if !slices.ContainsFunc(p.code, func(f *ast.File) bool { return strings.HasPrefix(f.Doc.Text(), opening) }) {
			t.Errorf("%s needs a doc comment that begins with %q", dir, opening)
		}
		if len(doc.Examples(p.tests...)) == 0 {
			t.Errorf("%s needs an Example function", dir)
		}
	}
}
