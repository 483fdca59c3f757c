// Command headers reports each if or switch whose header holds a statement that its
// condition is not about. .ci/lint runs it.
//
//	go run ./test/headers ./core/... ./batch
package main

import (
	"fmt"
	"go/parser"
	"go/token"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

func main() {
	os.Exit(run(os.Args[1:], os.Stderr))
}

// run checks the folders that the patterns name, and returns the exit code.
func run(patterns []string, out io.Writer) int {
	code := 0
	positions := token.NewFileSet()
	for _, pattern := range patterns {
		paths, err := goFiles(pattern)
		if err != nil {
			fmt.Fprintln(out, err)
			return 2
		}
		for _, path := range paths {
			file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
			if err != nil {
				fmt.Fprintln(out, err)
				return 2
			}
			for _, statement := range misplaced(file) {
				fmt.Fprintf(out, "%s: move this statement out of the header, onto a line of its own (headers)\n", positions.Position(statement.Pos()))
				code = 1
			}
		}
	}
	return code
}

// goFiles lists a folder's Go files, whatever their build tags. A pattern that ends in
// "..." also covers the folders below, apart from other modules.
func goFiles(pattern string) ([]string, error) {
	root, recursive := strings.CutSuffix(pattern, "...")
	root = filepath.Clean(root)
	var paths []string
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && path != root && (!recursive || isForeign(path)) {
			return fs.SkipDir
		}
		if !entry.IsDir() && filepath.Ext(path) == ".go" {
			paths = append(paths, path)
		}
		return nil
	})
	return paths, err
}

// isForeign reports whether a folder is hidden or is a module of its own.
func isForeign(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, "go.mod"))
	return err == nil || strings.HasPrefix(filepath.Base(folder), ".")
}
