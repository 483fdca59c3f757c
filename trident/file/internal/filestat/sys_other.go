//go:build !linux

package filestat

import "os"

// Birth is zero: only Linux tells when a file was made.
func Birth(*os.File) uint32 { return 0 }

// CurrentPath is never known.
func CurrentPath(*os.File) (string, bool) { return "", false }

// OpenForWriting is never known.
func OpenForWriting(*os.File) bool { return false }
