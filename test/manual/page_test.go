package manual

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/samber/lo"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

var root = lo.Must(filepath.Abs("../.."))

// A page is what the tests look at in a Markdown file.
type page struct {
	path    string // from the root, with slashes
	blocks  []block
	spans   []excerpt // code within a line
	links   []excerpt
	anchors []string
}

// An excerpt is some text and the place where it begins.
type excerpt struct {
	text, path string
	line       int
}

func (e excerpt) place() string { return fmt.Sprintf("%s:%d", e.path, e.line) }

type block struct {
	excerpt
	language string
	file     string // the name under which the reader is told to save it, if any
}

var pages = sync.OnceValue(func() []page {
	paths := []string{"README.md", "CHANGELOG.md", "CONTRIBUTING.md", "examples/README.md"}
	lo.Must0(filepath.WalkDir(filepath.Join(root, "docs"), func(path string, _ os.DirEntry, err error) error {
		if filepath.Ext(path) == ".md" {
			paths = append(paths, filepath.ToSlash(lo.Must(filepath.Rel(root, path))))
		}
		return err
	}))
	return lo.Map(paths, func(path string, _ int) page { return readPage(path) })
})

func readPage(path string) page {
	return parsePage(path, lo.Must(os.ReadFile(filepath.Join(root, path))))
}

func parsePage(path string, source []byte) page {
	p := page{path: path}
	at := func(offset int, content string) excerpt {
		return excerpt{content, path, 1 + bytes.Count(source[:max(offset, 0)], []byte("\n"))}
	}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	lo.Must0(ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := node.(type) {
		case *ast.FencedCodeBlock:
			b := block{excerpt: at(n.Pos(), string(n.Lines().Value(source)))}
			b.line++
			if n.Info != nil {
				b.language, b.file, _ = strings.Cut(string(n.Info.Value(source)), " ")
			}
			p.blocks = append(p.blocks, b)
		case *ast.CodeBlock, *ast.HTMLBlock:
			p.blocks = append(p.blocks, block{excerpt: at(n.Pos(), "")})
		case *ast.CodeSpan:
			p.spans = append(p.spans, at(n.Pos(), plainText(n, source)))
		case *ast.Link:
			p.links = append(p.links, at(n.Pos(), string(n.Destination)))
		case *ast.Image:
			p.links = append(p.links, at(n.Pos(), string(n.Destination)))
		case *ast.Heading:
			p.anchors = append(p.anchors, anchor(plainText(n, source)))
		}
		return ast.WalkContinue, nil
	}))
	return p
}

func plainText(node ast.Node, source []byte) (plain string) {
	if t, ok := node.(*ast.Text); ok {
		return strings.ReplaceAll(string(t.Value(source)), "\n", " ")
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		plain += plainText(child, source)
	}
	return plain
}

var punctuation = regexp.MustCompile(`[^\pL\pN _-]`)

// anchor returns the name that GitHub gives a heading.
func anchor(heading string) string {
	return strings.ReplaceAll(strings.ToLower(punctuation.ReplaceAllString(heading, "")), " ", "-")
}

// The other tests pick blocks by their language, so one with none, or another spelling, would go unchecked.
func TestEveryBlockHasAKnownLanguage(t *testing.T) {
	known := []string{"go", "sh", "console", "json", "yaml", "sql", "text"}
	for _, p := range pages() {
		for _, b := range p.blocks {
			if !slices.Contains(known, b.language) {
				t.Errorf("%s: fence this block, and give it one of the languages %s", b.place(), known)
			}
		}
	}
}
