//go:build !linux

package kv

import "os"

func uncache(*os.File) {}

func (*spare) allocate(string, int64) error { return nil }
