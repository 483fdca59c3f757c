package file

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/file/internal/filestat"
)

// pattern is a path or glob, split where the glob begins.
type pattern struct {
	text  string
	root  string   // the deepest folder that holds every match
	parts []string // the path elements below root
	glob  bool
}

// parsePattern takes every leading element that exists as it is written, so
// neither a file nor a working directory needs its glob characters escaped.
func parsePattern(text string) (pattern, error) {
	p := pattern{text: text, root: filepath.Dir(text), parts: []string{filepath.Base(text)}}
	if !hasMeta(text) || exists(text) {
		return p, nil
	}
	for hasMeta(p.root) && !exists(p.root) && p.root != filepath.Dir(p.root) {
		p.parts = append([]string{filepath.Base(p.root)}, p.parts...)
		p.root = filepath.Dir(p.root)
	}
	for _, part := range p.parts {
		// Unlike filepath.Match, this one checks the syntax past a mismatch.
		if _, err := path.Match(part, ""); err != nil {
			return p, refuse("%s is neither a file nor a valid glob: check its brackets and backslashes", text)
		}
		p.glob = p.glob || hasMeta(part)
	}
	return p, nil
}

func hasMeta(s string) bool { return strings.ContainsAny(filepath.ToSlash(s), `*?[\`) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func (p pattern) nothingFound() error {
	if p.glob {
		return refuse("no file matches %s: check the pattern", p.text)
	}
	return refuse("%s does not exist: check the path", p.text)
}

// list finds the matching files, in the order of their paths' elements. A folder
// that cannot be listed is an error: its files must not pass for deleted.
func (p pattern) list(format batch.Format) (*listing, error) {
	if st, err := filestat.OfPath(p.root); absent(err) || err == nil && !st.Mode.IsDir() {
		return nil, refuse("cannot read %s: the folder %s does not exist; check the path", p.text, p.root)
	}
	l := newListing(format)
	return l, p.walk(l, p.root, p.parts)
}

func (p pattern) walk(l *listing, path string, parts []string) error {
	st, err := filestat.OfPath(path)
	switch {
	case absent(err):
		return nil
	case err != nil:
		return unreadable(path, err)
	case len(parts) == 0:
		return p.collect(l, path, st)
	case !st.Mode.IsDir():
		return nil
	}
	l.folders = append(l.folders, folder{path, st})
	names := parts[:1]
	if p.glob && hasMeta(parts[0]) {
		if names, err = l.matches(path, parts[0]); err != nil {
			return err
		}
	}
	for _, name := range names {
		if err := p.walk(l, filepath.Join(path, name), parts[1:]); err != nil {
			return err
		}
	}
	return nil
}

func (p pattern) collect(l *listing, path string, st filestat.Stat) error {
	switch {
	case st.Mode.IsRegular():
		l.add(path, st, true)
	case !st.Mode.IsDir():
		return refuse("%s is a pipe, socket or device, which cannot be read again after a crash: "+
			"save its data to a file and read that", path)
	case !p.glob:
		return refuse("%s is a folder: name a file, or a glob such as %s", path, filepath.Join(path, "*"))
	}
	return nil
}

// globMatches passes over hidden names unless the glob asks for them, as a shell
// does. They are where editors and rsync keep unfinished copies.
func globMatches(glob, name string) bool {
	ok, _ := filepath.Match(glob, name)
	return ok && (name[0] != '.' || glob[0] == '.')
}

func (l *listing) matches(dir, glob string) ([]string, error) {
	all, err := l.names(dir)
	var names []string
	for _, name := range all {
		if globMatches(glob, name) {
			names = append(names, name)
		}
	}
	return names, err
}
