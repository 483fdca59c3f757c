// Package filestat tells which file a path or a descriptor stands for, and whether that has changed, as well as each system can.
package filestat

import (
	"io/fs"
	"os"
)

// ID is the same for all links to a file.
type ID struct{ Device, Inode uint64 }

// Stat changes whenever its file does.
type Stat struct {
	ID
	Size              int64
	Modified, Changed int64 // nanoseconds since the Unix epoch
	Mode              fs.FileMode
	Unlinked          bool
}

// OfPath follows links.
func OfPath(path string) (Stat, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Stat{}, err
	}
	return statOf(path, info), nil
}

// OfFile works also for a file that has lost its name.
func OfFile(f *os.File) (Stat, error) {
	info, err := f.Stat()
	if err != nil {
		return Stat{}, err
	}
	return statOf(f.Name(), info), nil
}

func statOf(path string, info fs.FileInfo) Stat {
	st := Stat{Size: info.Size(), Modified: info.ModTime().UnixNano(), Mode: info.Mode()}
	st.Changed = st.Modified
	st.identify(path, info)
	return st
}
