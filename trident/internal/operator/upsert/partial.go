package upsert

import (
	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/rowchange"
	"github.com/galestream/gale/trident/internal/col"
)

// Values describes a table's rows without their keys.
type Values struct {
	Schema batch.Schema
	// Places has, for each of the format's columns, its index in Schema, or -1 for a key.
	Places []int
}

// FillIn gives an encoded row the old one's values in the columns that a partial change leaves as they were.
func (v *Values) FillIn(row, old []byte, change rowchange.Change) ([]byte, error) {
	both, err := batch.DecodeRows(v.Schema, batch.BytesColumn([][]byte{row, old}))
	if err != nil {
		return nil, err
	}
	columns := col.Gather(both, []int32{0})
	for _, place := range v.unchanged(change) {
		columns[place] = both[place].Gather([]int32{1})
	}
	return batch.EncodeRows(columns, 1).Bytes(0), nil
}

func (v *Values) unchanged(change rowchange.Change) (places []int) {
	for column := range change.Unchanged() {
		if place := v.Places[column]; place >= 0 {
			places = append(places, place)
		}
	}
	return places
}
