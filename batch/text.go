package batch

import "unsafe"

// Text returns value i of a string or bytes column, without copying it. That is
// safe for as long as what a [Column] returns may be kept. The string keeps the whole column's
// content alive, so clone one that will be held for long.
func (c *Column) Text(i int) string {
	b := c.Bytes(i)
	return unsafe.String(unsafe.SliceData(b), len(b))
}
