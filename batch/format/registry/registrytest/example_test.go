package registrytest_test

import (
	"fmt"

	"github.com/galestream/gale/batch/format/registry/registrytest"
)

// These are the records that a format would be given by a topic: one of schema 7, and a tombstone.
func ExampleFrame() {
	records := registrytest.Records(registrytest.Frame(7, 0x02, 'a'), nil)
	fmt.Printf("% x\n", records.Value(0))
	fmt.Println(records.Value(1) == nil)
	// Output:
	// 00 00 00 00 07 02 61
	// true
}
