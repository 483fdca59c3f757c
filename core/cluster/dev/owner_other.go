//go:build !unix

package dev

import "io/fs"

func owned(fs.FileInfo) bool { return false }
