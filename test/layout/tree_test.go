package layout

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/samber/lo"
)

const (
	module = "github.com/galestream/gale"
	root   = "../.."
)

// A pkg is a folder of Go files, under any build tags.
type pkg struct {
	dir         string // from the root
	code, tests []*ast.File
}

var positions = token.NewFileSet()

// fileName returns the path of a file of the tree, from the root.
func fileName(file *ast.File) string {
	return strings.TrimPrefix(positions.File(file.Pos()).Name(), root+"/")
}

// readTree parses the module, by folder. Nested modules, such as bench, are no part of it.
var readTree = sync.OnceValues(func() (map[string]*pkg, error) {
	tree := map[string]*pkg{}
	files := os.DirFS(root)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir():
			if _, err := fs.Stat(files, name+"/go.mod"); err == nil || entry.Name() == "testdata" || entry.Name()[0] == '.' {
				return fs.SkipDir
			}
		case path.Ext(name) == ".go":
			file, err := parser.ParseFile(positions, path.Join(root, name), nil, parser.ParseComments|parser.SkipObjectResolution)
			p := lo.ValueOr(tree, path.Dir(name), &pkg{dir: path.Dir(name)})
			tree[p.dir] = p
			if strings.HasSuffix(name, "_test.go") {
				p.tests = append(p.tests, file)
			} else {
				p.code = append(p.code, file)
			}
			return err
		}
		return nil
	})
	return tree, err
})

func packages(t *testing.T) map[string]*pkg {
	t.Helper()
	tree, err := readTree()
	if err != nil || tree["trident"] == nil {
		t.Fatalf("the module was not found at %s: %v", root, err)
	}
	return tree
}

func importsOf(files []*ast.File) []string {
	return lo.Uniq(lo.FlatMap(files, func(f *ast.File, _ int) []string {
		return lo.Map(f.Imports, func(spec *ast.ImportSpec, _ int) string { return lo.Must(strconv.Unquote(spec.Path.Value)) })
	}))
}

// uses returns the folders of this module that the package imports, apart from its tests.
func (p *pkg) uses() []string {
	return lo.FilterMap(importsOf(p.code), func(name string, _ int) (string, bool) { return strings.CutPrefix(name, module+"/") })
}

// reach returns all that a package imports from this module, directly or not, each with a package that imports it.
func reach(tree map[string]*pkg, dir string) map[string]string {
	importers := map[string]string{}
	for queue := []string{dir}; len(queue) > 0; queue = queue[1:] {
		for _, used := range tree[queue[0]].uses() {
			if _, seen := importers[used]; !seen {
				importers[used] = queue[0]
				queue = append(queue, used)
			}
		}
	}
	return importers
}

// under reports whether a path is one of the folders, or lies below one.
func under(name string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(name+"/", folder+"/") })
}

func isInternal(dir string) bool { return slices.Contains(strings.Split(dir, "/"), "internal") }
