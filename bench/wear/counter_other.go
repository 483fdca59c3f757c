//go:build !linux

package main

import "errors"

func bytesWritten(string) (int64, error) {
	return 0, errors.New("reading a disk's counter needs Linux")
}

func settle() {}
