package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"

	"go.yaml.in/yaml/v3"
)

const maxFile = 1 << 20

// slips are what editors and web pages leave in a file, and the parser's errors do not name.
var slips = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s#]`), "a tab indents the line, which YAML forbids; use spaces"},
	{regexp.MustCompile(`(?m)^[^#\n]*\x{a0}`), "the line has a no-break space; use a plain one"},
	{regexp.MustCompile("(?m)^```"), "the line is a Markdown fence; remove it"},
}

// Load reads and resolves a YAML file. Its paths are relative to its folder.
func Load(path string) (Config, error) {
	c, lines, err := read(path)
	if err != nil {
		return Config{}, err
	}
	return c.resolveFile(path, lines)
}

// Marshal returns c as a file that [Load] reads.
func (c Config) Marshal() ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(c), encoder.Close())
	return text.Bytes(), err
}

func place(path string, line int) string {
	if line == 0 {
		return path
	}
	return fmt.Sprintf("%s, line %d", path, line)
}

func (c Config) resolveFile(path string, lines map[string]int) (Config, error) {
	var errs []error
	for _, m := range c.resolve(filepath.Dir(path)) {
		errs = append(errs, fmt.Errorf("%s: %w", place(path, lines[m.key]), m))
	}
	return c, errors.Join(errs...)
}

// read returns a file's settings as they are written, and the line of each.
func read(path string) (c Config, lines map[string]int, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return c, nil, fmt.Errorf("read the cluster's settings: %w", err)
	}
	text, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if err = errors.Join(err, file.Close()); err != nil {
		return c, nil, fmt.Errorf("read the cluster's settings: %w", err)
	} else if len(text) > maxFile {
		return c, nil, fmt.Errorf("%s is larger than 1 MiB; give the cluster's YAML file", path)
	}
	return parse(path, text)
}

func parse(path string, text []byte) (c Config, lines map[string]int, _ error) {
	d := decoder{path: path, lines: map[string]int{}}
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return c, d.lines, errors.Join(d.errs...)
		} else if err != nil {
			for _, slip := range slips {
				if at := slip.pattern.FindIndex(text); at != nil {
					return c, nil, fmt.Errorf("%s: %s", place(path, 1+bytes.Count(text[:at[0]], []byte("\n"))), slip.advice)
				}
			}
			return c, nil, fmt.Errorf("%s is not YAML in UTF-8 or UTF-16: %w", path, err)
		}
		d.document(document.Content[0], &c)
	}
}
