package registrytest_test

import (
	"fmt"

	"github.com/galestream/gale/batch/format/registry/registrytest"
)

// This is the Avro string "a" as a producer writes it under schema 7.
func ExampleFrame() {
	fmt.Printf("% x\n", registrytest.Frame(7, 0x02, 'a'))
	// Output: 00 00 00 00 07 02 61
}
