package source

import (
	"cmp"
	"context"
	"slices"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/rowchange"
	"github.com/galestream/gale/trident/internal/col"
)

// Changes says that a stream's records are changes to a table. A tombstone then
// makes a row that has only its key, and every row says what it does: see package rowchange.
type Changes struct {
	Tombstones *Tombstones
	// Key has the indexes of the key's columns in the format's schema.
	Key []int
	// InFormat is set if the format has a last column of changes. Otherwise one is added.
	InFormat bool
	// Stamped adds, after that, a column of the records' own times.
	Stamped bool
}

// complete adds to the rows that the format has made of a chunk, which have all of its columns.
func (t *Changes) complete(ctx context.Context, c *chunk, schema batch.Schema) error {
	d := c.decoded
	columns := slices.Clone(d.Rows.Columns())
	if !t.InFormat {
		columns = append(columns, col.Build(d.Rows.Len(), func(dst []byte, _ int) []byte { return dst }))
	}
	keys, items, refused, err := t.Tombstones.read(ctx, c.records)
	if err != nil {
		return err
	}
	if len(refused) > 0 {
		d.Refused = slices.Concat(d.Refused, refused)
		slices.SortStableFunc(d.Refused, func(a, b batch.Refusal) int { return cmp.Compare(a.Index, b.Index) })
	}
	if len(items) > 0 {
		deletes, err := t.deletes(schema[:len(columns)], keys)
		if err != nil {
			return err
		}
		picked := interleave(d, items)
		for i := range columns {
			columns[i] = batch.Concat([]*batch.Column{columns[i], deletes[i]}).Gather(picked)
		}
	}
	c.changes = columns[len(columns)-1]
	if t.Stamped {
		columns = append(columns, stamps(c.records, d.Origins))
	}
	d.Rows = batch.New(schema, columns, len(d.Origins))
	return nil
}

// isDelete reports whether a decoded row only removes its key's.
func (c *chunk) isDelete(row int) bool {
	return c.changes != nil && rowchange.Change(c.changes.Bytes(row)).Deletes()
}

// deletes returns the rows of some encoded keys.
func (t *Changes) deletes(schema batch.Schema, keys *batch.Column) ([]*batch.Column, error) {
	key, err := batch.DecodeRows(t.Tombstones.Key, keys)
	if err != nil {
		return nil, err
	}
	columns, err := batch.DecodeRows(schema, batch.BytesColumn(make([][]byte, keys.Len())))
	if err != nil {
		return nil, err
	}
	for i, place := range t.Key {
		columns[place] = key[i]
	}
	columns[len(columns)-1] = col.Build(keys.Len(), func(dst []byte, _ int) []byte { return append(dst, rowchange.Delete...) })
	return columns, nil
}

// interleave puts a row for each of some records among the decoded ones. It returns, for
// each row of the result, its index among the old rows followed by the new.
func interleave(d *batch.Decoded, items []int32) []int32 {
	had := len(d.Origins)
	origins := slices.Concat(d.Origins, items)
	picked := col.Sequence(len(origins))
	slices.SortStableFunc(picked, func(a, b int32) int { return cmp.Compare(origins[a], origins[b]) })
	d.Origins = col.Pick(origins, picked)

	moved := make([]int32, 0, had)
	for row, from := range picked {
		if int(from) < had {
			moved = append(moved, int32(row))
		}
	}
	d.Lacking = slices.Clone(d.Lacking)
	for i, rows := range d.Lacking {
		d.Lacking[i] = col.Pick(moved, rows)
	}
	d.LackingMembers = slices.Clone(d.LackingMembers)
	for i, member := range d.LackingMembers {
		d.LackingMembers[i].Rows = col.Pick(moved, member.Rows)
	}
	return picked
}

func stamps(records *batch.Records, origins []int32) *batch.Column {
	times := batch.NewBuilder(batch.Time)
	for _, origin := range origins {
		if at := records.Items[origin].Time; at != 0 {
			times.AppendInt(at)
		} else {
			times.AppendNull()
		}
	}
	return times.Finish()
}
