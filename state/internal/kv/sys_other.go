//go:build !linux

package kv

import "os"

func uncache(*os.File) {}

func cacheInPages(*os.File, int64) {}

func (*spare) allocate(string, int64) error { return nil }
