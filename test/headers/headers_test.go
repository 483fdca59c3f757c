package main

import (
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func source(statement string) string { return "package p\nfunc f() {\n" + statement + "\n}\n" }

func TestRule(t *testing.T) {
	for statement, want := range map[string]int{
		"if a > b {}":                                0,
		"if err := f(); err != nil {}":               0,
		"if err = f(); err != nil {}":                0,
		"if closeErr = f(); closeErr != nil {}":      0,
		"if x.y, err = f(); err != nil {}":           0,
		"if v, ok := m[k]; ok {}":                    0,
		"if v, found = m[k]; !found {}":              0,
		"if v := f(); v.size > 0 {}":                 0,
		"if got, want := f(), 3; got != want {}":     0,
		"switch v := f(); v {}":                      0,
		"switch v := f(); { case a, v > 0: }":        0,
		"switch v := f(); w := v.(type) {}":          0,
		"if pin.Release(); err != nil {}":            1,
		"if n++; n > 3 {}":                           1,
		"if n += 2; n > 3 {}":                        1,
		"if c <- 1; a {}":                            1,
		"if n = f(); n > 0 {}":                       1,
		"if x.y = f(); x.y > 0 {}":                   1,
		"if a, b = 1, 2; a > c {}":                   1,
		"if a, err = 1, f(); err != nil {}":          1,
		"if a, b := 1, 2; a > c {}":                  1,
		"if n, err = f(); n > 0 {}":                  1,
		"if err := f(); x.err != nil {}":             1,
		"if a {} else if f(); b {}":                  1,
		"switch f(); { case a: }":                    1,
		"switch v := f(); { case a: use(v) }":        1,
		"switch f(); v.(type) {}":                    1,
		"if f(); a { go func() { if g(); b {} }() }": 2,
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", source(statement), 0)
		if err != nil {
			t.Fatal(err)
		}
		if got := len(misplaced(file)); got != want {
			t.Errorf("%s: %d reports, want %d", statement, got, want)
		}
	}
}

func TestPatternsAndExitCodes(t *testing.T) {
	t.Chdir(t.TempDir())
	for path, text := range map[string]string{
		"good.go":       source("if a {}"),
		"below/bad.go":  source("if f(); a {}"),
		"module/go.mod": "module other",
		"module/bad.go": source("if f(); a {}"),
	} {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		pattern, opening string
		code, lines      int
	}{
		{".", "", 0, 0},
		{"./...", filepath.Join("below", "bad.go") + ":3:4: ", 1, 1},
		{"./missing", "", 2, 1},
	} {
		var out strings.Builder
		code := run([]string{c.pattern}, &out)
		if code != c.code || strings.Count(out.String(), "\n") != c.lines || !strings.HasPrefix(out.String(), c.opening) {
			t.Errorf("%s: exit code %d and %q, want %+v", c.pattern, code, out.String(), c)
		}
	}
}
