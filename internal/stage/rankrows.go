package stage

import (
	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/core"
)

// This file has what passes between a feeder and its Ranking.

// refill asks a table's task for its best rows in some windows.
type refill struct {
	Batch   protocol.BatchID
	Ranking string
	From    core.TaskID
	Windows []int64
}

type refilled struct {
	Batch protocol.BatchID
	Rows  *batch.Batch
}

func (r refill) batch() protocol.BatchID   { return r.Batch }
func (r refilled) batch() protocol.BatchID { return r.Batch }

// rankRows builds keyed rows for a Ranking. The key is the window's entry, and a row without a value takes its key out.
type rankRows struct {
	layout                      Layout
	entries, ranks, keys, value *batch.Builder
}

var rankSchema = batch.Schema{{Name: "rank", Type: batch.Bytes}, {Name: "keys", Type: batch.Bytes}, {Name: "value", Type: batch.Bytes}}

func newRankRows(l Layout) *rankRows {
	return &rankRows{l, batch.NewBuilder(batch.Bytes), batch.NewBuilder(batch.Bytes), batch.NewBuilder(batch.Bytes), batch.NewBuilder(batch.Bytes)}
}

func (r *rankRows) add(window int64, rows ...ranked) {
	var entry []byte
	if r.layout.Window != nil {
		entry = withSuffix(make([]byte, 0, suffixSize), nil, window*r.layout.slide())
	}
	for _, row := range rows {
		r.entries.AppendBytes(entry)
		r.ranks.AppendString(row.rank)
		r.keys.AppendBytes(row.key)
		appendValue(r.value, row.value)
	}
}

func (r *rankRows) finish() *batch.Batch {
	entries := r.entries.Finish()
	return keyed(entries, batch.Hash(nil, entries), rankSchema, []*batch.Column{r.ranks.Finish(), r.keys.Finish(), r.value.Finish()})
}

func rankedAt(rows *batch.Batch, i int) ranked {
	c := rows.Columns()[len(keyedSchema):]
	return ranked{rank: c[0].Text(i), key: c[1].Bytes(i), value: valueAt(c[2], i)}
}
