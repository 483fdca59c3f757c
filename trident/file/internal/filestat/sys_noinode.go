//go:build !unix

package file

import (
	"io/fs"

	"github.com/zeebo/xxh3"
)

// With no inode at hand the path stands in, and a renamed file is found by its content.
func (st *stat) identify(path string, _ fs.FileInfo) { st.inode = xxh3.HashString(path) }
