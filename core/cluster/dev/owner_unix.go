//go:build unix

package dev

import (
	"io/fs"
	"os"
	"syscall"
)

func owned(info fs.FileInfo) bool { return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() }
