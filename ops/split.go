package ops

import (
	"bytes"
	"context"

	"github.com/galestream/gale/batch"
)

// Split makes one row for each word of the string column from, with the word in
// the new column to. Words are parted by Unicode white space. A null has none.
func Split(from, to string) Function {
	return onColumn("Split("+from+" -> "+to+")", from, func(batch.Schema) (Step, error) {
		return Step{Adds: batch.Schema{{Name: to, Type: batch.String}}, Repeats: true, NewRunner: newSplitter}, nil
	}, batch.KindString)
}

func newSplitter() Runner {
	words := batch.NewBuilder(batch.String)
	var rows []int32
	return func(_ context.Context, in *batch.Batch) (Output, error) {
		text := in.Column(0)
		words.Grow(text.Size()/6, text.Size())
		rows = rows[:0]
		for row := range in.Len() {
			for word := range bytes.FieldsSeq(text.Bytes(row)) {
				words.AppendBytes(word)
				rows = append(rows, int32(row))
			}
		}
		return Output{Rows: rows, Columns: []*batch.Column{words.Finish()}}, nil
	}
}
