//go:build !linux

package testenv

// usable is false, as only Linux has a file system in memory by default.
func usable(string) bool { return false }
