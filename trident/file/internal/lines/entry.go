package lines

import (
	"os"
	"time"

	"github.com/galestream/gale/trident/file/internal/filestat"
)

// entry is one partition: a position, and the file that it has been matched with.
type entry struct {
	position
	standing
	stalling
	key   string
	saved position // as last reported; zero if never

	path     string
	homePath string        // the last path in the pattern
	stat     filestat.Stat // when the file was last looked at; zero before the first scan
	end      int64         // how far the file is to be read in this turn

	file   *os.File // only while the entry is in reader.hot
	cursor *cursor

	changedAt time.Time // when stat was last seen to change
	heldSince time.Time // when the file was first taken for a copy in the making

	ending ending

	queued  bool // in reader.queue
	dirty   bool // in reader.dirty
	started bool // the present turn has checked the file and set the cursor
	final   bool // the writer is taken to be done, so a last line counts without its line end
	suspect bool // reading found a change, so the next scan must check in full
	proven  bool // that check passed
	missing bool // the last scan did not find the file
	adrift  bool // the file has no known path, and lives on through its descriptor
	held    bool // the last scan put off reading this new file
	parked  bool // a held copy that was found unfinished and has not changed since
	dropped bool

	light      bool // its archive is archive.Kind.Light
	triedAhead bool // its turn has been begun early once

	recalled bool // an earlier reader of this run found lines here that have not committed
}

// sameFile reports whether l shows the file that the position was taken from.
func (e *entry) sameFile(l *look) bool {
	return e.inode == l.Inode && (e.birth == l.birth || e.birth == 0 || l.birth == 0)
}

// quietFor trusts either clock: the file's, or the reader's own if the file's runs ahead.
func (e *entry) quietFor(d time.Duration) bool {
	return time.Since(e.changedAt) >= d || time.Since(time.Unix(0, e.stat.Changed)) >= d
}

func (e *entry) noteStat(st filestat.Stat) {
	if st != e.stat {
		e.stat, e.changedAt = st, time.Now()
		e.final, e.proven, e.parked = false, false, false
	}
}

// note records a look at a file that continues the position.
func (e *entry) note(l *look) {
	e.noteStat(l.Stat)
	e.inode, e.birth, e.end = l.Inode, l.birth, l.Size
	e.light = l.archive != nil && l.archive.Light
	size := l.Size
	if l.seekable() {
		size = l.textSize()
		e.unread = size > e.offset
		e.summed, e.sum = false, 0
	} else if !e.coded || size != e.size || l.seal != e.seal {
		e.unread = true
	} else if l.archive == nil && size > headSize && l.Modified != e.modified {
		e.unread = true // only an archive ends with a checksum, so the seal would not show an edit
	}
	e.coded, e.seal, e.modified = !l.seekable(), l.seal, 0
	if size > headSize {
		e.modified = l.Modified
	}
	// What follows an open line may be refused, and its owner must be free to mend it.
	switch {
	case !e.open:
		e.size, e.headLen, e.head = size, l.headLen, l.head
	case e.coded:
		e.size = size
	default:
		e.size = e.offset
	}
}

func (e *entry) dropCursor() {
	if e.cursor != nil {
		e.cursor.close()
	}
	e.cursor, e.started = nil, false
}
