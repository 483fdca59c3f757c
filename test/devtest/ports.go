package devtest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"

	"github.com/samber/lo"
)

var lastPort atomic.Int32

func init() { lastPort.Store(20000 + rand.Int32N(10000)) }

// FreePorts returns the first of n in a row on loopback. They lie below those that the
// system hands out, so that a server that is down keeps its own.
func FreePorts(n int) int {
	for {
		first := int(lastPort.Add(int32(n))) - n + 1
		if lo.EveryBy(lo.RangeFrom(first, n), func(port int) bool {
			listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
			return err == nil && listener.Close() == nil
		}) {
			return first
		}
	}
}
