package stage

import "github.com/galestream/gale/batch"

// changes is the entries that a batch wrote, to be laid over the committed ones.
type changes struct {
	keys, values *batch.Column
	index        keyIndex
}

// find returns a key's row, or -1.
func (c *changes) find(key []byte) int {
	if c.index.len() < c.keys.Len() {
		c.index.assign(nil, c.keys, plainHash)
	}
	return c.index.find(key)
}

// over passes to f the entries of a scan that were not changed, and then the changed ones.
func (c *changes) over(scan func(func(keys, values *batch.Column) error) error, f func(keys, values *batch.Column) error) error {
	pick := func(keys, values *batch.Column, keep func(row int) bool) error {
		var picked []int32
		for row := range keys.Len() {
			if keep(row) {
				picked = append(picked, int32(row))
			}
		}
		return f(keys.Gather(picked), values.Gather(picked))
	}
	err := scan(func(keys, values *batch.Column) error {
		return pick(keys, values, func(row int) bool { return c.find(keys.Bytes(row)) < 0 })
	})
	if err != nil {
		return err
	}
	return pick(c.keys, c.values, func(row int) bool { return !c.values.IsNull(row) })
}
