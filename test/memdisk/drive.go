// Package memdisk stands in for Badger in the simulation. It keeps each database in
// memory, and tells what has been synced from what has only been written.
//
// Nothing here is locked, since the simulation runs one goroutine at a time.
package memdisk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dgraph-io/badger/v4"
	"github.com/google/btree"

	"github.com/galestream/gale/internal/kvstore"
)

// A database's folder is real, and holds its number, so it can be renamed or deleted like Badger's.
const numberFile = "NUMBER"

// emptyManifest is Badger's, of version 8, with no tables.
const emptyManifest = "Bdgr\x00\x00\x00\x08"

// A Drive holds the databases below one folder.
type Drive struct {
	// Wait is called before each step that takes time, and its error fails that step.
	// A database keeps the one that was set when it was opened.
	Wait func(step string) error

	dir      string
	contents []*content
}

type content struct{ written, synced *btree.BTreeG[pair] }

type pair struct {
	key   string
	value []byte
}

var drives []*Drive

// Attach returns an empty drive for a folder.
func Attach(dir string) *Drive {
	d := &Drive{dir: dir + string(filepath.Separator)}
	drives = append(drives, d)
	return d
}

// Detach forgets the drive.
func (d *Drive) Detach() {
	drives = slices.DeleteFunc(drives, func(other *Drive) bool { return other == d })
}

// CutPower drops every write that was not synced.
func (d *Drive) CutPower() {
	for _, c := range d.contents {
		c.written = c.synced.Clone()
	}
}

// Open opens the database in a drive's folder, or makes one.
func Open(o kvstore.Options) (kvstore.Store, error) {
	i := slices.IndexFunc(drives, func(d *Drive) bool { return strings.HasPrefix(o.Dir, d.dir) })
	if i < 0 {
		return nil, fmt.Errorf("no drive is attached above %s", o.Dir)
	}
	d, wait := drives[i], drives[i].Wait
	if err := wait("open"); err != nil {
		return nil, err
	}
	number, err := d.number(o.Dir)
	if err != nil {
		return nil, err
	}
	return &store{content: d.contents[number], wait: wait, sync: o.Sync}, nil
}

func (d *Drive) number(dir string) (int, error) {
	text, err := os.ReadFile(filepath.Join(dir, numberFile))
	if !errors.Is(err, fs.ErrNotExist) {
		number, badNumber := strconv.Atoi(string(text))
		return number, errors.Join(err, badNumber)
	}
	empty, number := btree.NewG(4, func(a, b pair) bool { return a.key < b.key }), len(d.contents)
	d.contents = append(d.contents, &content{empty, empty.Clone()})
	return number, errors.Join(
		os.WriteFile(filepath.Join(dir, numberFile), []byte(strconv.Itoa(number)), 0o600),
		os.WriteFile(filepath.Join(dir, badger.ManifestFilename), []byte(emptyManifest), 0o600))
}
