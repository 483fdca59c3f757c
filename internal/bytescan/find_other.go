//go:build !amd64 || purego

package bytescan

func findInBlocks(*Places, []byte, byte, byte) (n, done int) { return 0, 0 }
