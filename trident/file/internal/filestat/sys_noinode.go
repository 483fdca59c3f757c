//go:build !unix

package filestat

import (
	"io/fs"

	"github.com/zeebo/xxh3"
)

// With no inode at hand the path stands in, and a renamed file is found by its content.
func (st *Stat) identify(path string, _ fs.FileInfo) { st.Inode = xxh3.HashString(path) }
