package manual

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/types"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/samber/lo"
)

func TestGoBlocksCompile(t *testing.T) {
	compiled().checkBlocks(t, pages(), lo.Must(os.ReadFile("testdata/context.go")))
}

// checkBlocks type-checks the pages' Go. The context declares what fragments take for granted.
func (l library) checkBlocks(t *testing.T, pages []page, contextSource []byte) {
	context := lo.Must(parser.ParseFile(l.files, "context.go", contextSource, 0))
	l.check(t, false, context)
	for _, p := range pages {
		saved := map[string]*ast.File{} // the page's program so far
		for _, b := range p.blocks {
			if b.language != "go" || b.addsToGale() {
				continue
			}
			switch file, err := l.parse(b); {
			case err != nil:
				t.Error(err)
			case b.file == "":
				l.check(t, true, context, file)
			default:
				saved[b.file] = file
				l.check(t, false, lo.Values(saved)...)
			}
		}
	}
}

// parse makes a file of a block, which is a file already, or else statements or declarations.
func (l library) parse(b block) (*ast.File, error) {
	code := fmt.Sprintf("//line /%s:1\n%s", b.place(), b.text)
	if b.file != "" {
		return parser.ParseFile(l.files, "", code, 0)
	}
	head := "package manual\n"
	for _, path := range append(lo.MapToSlice(l.public, func(_ string, p *types.Package) string { return p.Path() }), standard...) {
		head += fmt.Sprintf("import %q\n", path)
	}
	if declaration.MatchString(b.text) {
		return parser.ParseFile(l.files, "", head+code, 0)
	}
	return parser.ParseFile(l.files, "", head+"func _() error {\n"+code+"return nil\n}", 0)
}

var (
	declaration = regexp.MustCompile(`(?m)^func `)
	unused      = regexp.MustCompile(`declared and not used|imported (as \w+ )?and not used`)
)

// check reports the files' type errors. A fragment may leave variables and imports unused.
func (l library) check(t *testing.T, fragment bool, files ...*ast.File) {
	t.Helper()
	config := types.Config{Importer: l, Error: func(err error) {
		if !fragment || !unused.MatchString(err.Error()) {
			t.Error(strings.TrimPrefix(err.Error(), "/"))
		}
	}}
	_, _ = config.Check("manual", l.files, files, nil) // Error has had them all
}
