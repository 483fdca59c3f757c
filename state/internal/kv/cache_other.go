//go:build !linux

package kv

import "os"

func uncache(*os.File) {}
