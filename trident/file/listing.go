package file

import (
	"os"
	"path/filepath"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/file/internal/filestat"
)

// node is one file on disk, however many names it has.
type node struct {
	filestat.Stat
	path   string
	inside bool   // it matches the pattern
	owner  *entry // the entry that has claimed it
	format batch.Format
}

type folder struct {
	path string
	stat filestat.Stat
}

// listing is what one scan saw: the files in the pattern, and those outside it
// among which it looked for a rotated file.
type listing struct {
	inside, outside []*node
	byPath          map[string]*node
	byInode         map[uint64][]*node // device numbers do not survive a reboot
	folders         []folder           // those in which a new match would appear
	searched        map[string]bool
	cost            int // names looked at
	// format is the stream's, or nil.
	format batch.Format
}

func newListing(format batch.Format) *listing {
	return &listing{format: format, byPath: map[string]*node{}, byInode: map[uint64][]*node{}, searched: map[string]bool{}}
}

func (l *listing) byID(id filestat.ID) *node {
	for _, n := range l.byInode[id.Inode] {
		if n.ID == id {
			return n
		}
	}
	return nil
}

func (l *listing) add(path string, st filestat.Stat, inside bool) {
	n := l.byID(st.ID)
	if n == nil {
		n = &node{Stat: st, path: path, inside: inside, format: l.format}
		l.byInode[st.Inode] = append(l.byInode[st.Inode], n)
		if inside {
			l.inside = append(l.inside, n)
		} else {
			l.outside = append(l.outside, n)
		}
	}
	l.byPath[path] = n
	l.cost++
}

func (l *listing) addOutside(path string) {
	if l.byPath[path] != nil {
		return
	}
	if st, err := filestat.OfPath(path); err == nil && st.Mode.IsRegular() {
		l.add(path, st, false)
	}
}

// addSiblings adds the other files in the folder of path.
func (l *listing) addSiblings(path string) {
	dir := filepath.Dir(path)
	if l.searched[dir] {
		return
	}
	l.searched[dir] = true
	// A file may be readable in a folder that is not. Its entry is then lost, and judged as such.
	names, _ := l.names(dir)
	for _, name := range names {
		l.addOutside(filepath.Join(dir, name))
	}
}

func (l *listing) names(dir string) ([]string, error) {
	items, err := os.ReadDir(dir)
	if err != nil && !absent(err) {
		return nil, unreadable(dir, err)
	}
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = item.Name()
	}
	l.cost += len(names)
	return names, nil
}
