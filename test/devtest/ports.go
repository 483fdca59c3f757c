package devtest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"

	"github.com/samber/lo"
)

// The ports lie below those that the system hands out, so that a server that is down keeps its own.
const (
	firstPort = 20000
	blocks    = 100
	blockSize = 100
)

// ports is this process's share. Several packages' tests run at once, so each process
// claims whole blocks, by listening on a block's first port until it ends.
var ports struct {
	sync.Mutex
	claims []net.Listener
	// The ports from next up to end have not been given out.
	next, end int
}

// FreePorts returns the first of n in a row on loopback.
func FreePorts(n int) int {
	ports.Lock()
	defer ports.Unlock()
	for {
		if ports.next+n > ports.end {
			claimBlock()
		}
		first := ports.next
		ports.next += n
		if lo.EveryBy(lo.RangeFrom(first, n), isFree) {
			return first
		}
	}
}

func claimBlock() {
	for _, block := range rand.Perm(blocks) {
		first := firstPort + block*blockSize
		claim, err := listen(first)
		if err == nil {
			ports.claims = append(ports.claims, claim)
			ports.next = first + 1
			ports.end = first + blockSize
			return
		}
	}
	panic("devtest: no block of ports on loopback is free")
}

func isFree(port int) bool {
	listener, err := listen(port)
	return err == nil && listener.Close() == nil
}

func listen(port int) (net.Listener, error) {
	return net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
}
