//go:build !linux

package file

import "os"

func birth(*os.File) uint32 { return 0 }

func currentPath(*os.File) (string, bool) { return "", false }

func openForWriting(*os.File) bool { return false }
