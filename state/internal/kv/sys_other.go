//go:build !linux

package kv

import "os"

func uncache(*os.File) {}

type logPreparer struct{}

func (*logPreparer) wrote(string, int) {}

func (*spare) allocate(string, int64) error { return nil }

func startWriteback(*os.File, int64) {}
