package keyed

import (
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/keyindex"
)

// Changes is the entries that a batch wrote, to be laid over the committed ones.
type Changes struct {
	Keys, Values *batch.Column
	index        keyindex.Index
}

// Find returns a key's row, or -1.
func (c *Changes) Find(key []byte) int {
	if c.index.Len() < c.Keys.Len() {
		c.index.Assign(nil, c.Keys, keyindex.PlainHash)
	}
	return c.index.Find(key)
}

// Over passes to f the entries of a scan that were not changed, and then the changed ones.
func (c *Changes) Over(scan func(func(keys, values *batch.Column) error) error, f func(keys, values *batch.Column) error) error {
	pick := func(keys, values *batch.Column, drop func(row int32) bool) error {
		picked := slices.DeleteFunc(col.Sequence(keys.Len()), drop)
		return f(keys.Gather(picked), values.Gather(picked))
	}
	err := scan(func(keys, values *batch.Column) error {
		return pick(keys, values, func(row int32) bool { return c.Find(keys.Bytes(int(row))) >= 0 })
	})
	if err != nil {
		return err
	}
	return pick(c.Keys, c.Values, func(row int32) bool { return c.Values.IsNull(int(row)) })
}
