package file

import (
	"io/fs"
	"os"
	"path/filepath"
)

// fileID is the same for all links to a file.
type fileID struct{ device, inode uint64 }

// stat changes whenever its file does.
type stat struct {
	fileID
	size              int64
	modified, changed int64 // nanoseconds since the Unix epoch
	mode              fs.FileMode
	unlinked          bool
}

func statPath(path string) (stat, error) {
	info, err := os.Stat(path)
	if err != nil {
		return stat{}, err
	}
	return statOf(path, info), nil
}

func statFile(f *os.File) (stat, error) {
	info, err := f.Stat()
	if err != nil {
		return stat{}, err
	}
	return statOf(f.Name(), info), nil
}

func statOf(path string, info fs.FileInfo) stat {
	st := stat{size: info.Size(), modified: info.ModTime().UnixNano(), mode: info.Mode()}
	st.changed = st.modified
	st.identify(path, info)
	return st
}

// node is one file on disk, however many names it has.
type node struct {
	stat
	path   string
	inside bool   // it matches the pattern
	owner  *entry // the entry that has claimed it
}

type folder struct {
	path string
	stat stat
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
}

func newListing() *listing {
	return &listing{byPath: map[string]*node{}, byInode: map[uint64][]*node{}, searched: map[string]bool{}}
}

func (l *listing) byID(id fileID) *node {
	for _, n := range l.byInode[id.inode] {
		if n.fileID == id {
			return n
		}
	}
	return nil
}

func (l *listing) add(path string, st stat, inside bool) {
	n := l.byID(st.fileID)
	if n == nil {
		n = &node{stat: st, path: path, inside: inside}
		l.byInode[st.inode] = append(l.byInode[st.inode], n)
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
	if st, err := statPath(path); err == nil && st.mode.IsRegular() {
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
