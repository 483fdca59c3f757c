//go:build !purego

package bytescan

import "golang.org/x/sys/cpu"

const blockSize = 64

var hasVectors = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasPOPCNT

// findInBlocks returns how many places it found, and how much of the text it has done.
func findInBlocks(p *Places, text []byte, low, span byte) (n, done int) {
	done = len(text) &^ (blockSize - 1)
	if !hasVectors || done == 0 {
		return 0, 0
	}
	return findAVX2(p, text[:done], low, span), done
}

// Invariant: text is one or more whole blocks, and no longer than Window.
//
//go:noescape
func findAVX2(p *Places, text []byte, low, span byte) int
