package protocol_test

import (
	"fmt"

	"github.com/galestream/gale/coordinator/protocol"
)

// A frontier that stops within an instant has passed some of its keys and not others.
func ExampleFrontier_For() {
	f := protocol.Frontier{Through: 19, Tie: []byte("c")}
	fmt.Println(f.For([]byte("b")), f.For([]byte("c")))
	// Output: 20 19
}
