package stage

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/galestream/gale/batch"
)

// The sides of a Table's input.
const (
	rowsSide = iota
	tombstonesSide
)

var tombstoneSchema = batch.Schema{{Name: "order", Type: batch.Bytes}}

// Tombstones says that a record without a value deletes the key that its own key spells.
type Tombstones struct {
	// Key is a string, bytes or int column. Tables has the bolts that are grouped by it.
	Key    batch.Field
	Tables []string
}

// send returns the number of tombstones among the records.
func (t *Tombstones) send(w *work, records *batch.Records) (found int, err error) {
	keys := batch.NewBuilder(t.Key.Type)
	var items []int
	for i, item := range records.Items {
		if item.Value.Len >= 0 {
			continue
		}
		found++
		if err := t.appendKey(keys, records.Key(i)); err != nil {
			w.reject("tombstone", i, err)
			continue
		}
		items = append(items, i)
	}
	encoded := batch.EncodeRows([]*batch.Column{keys.Finish()}, len(items))
	order := orderColumn(len(items), func(dst []byte, row int) []byte { return w.place.appendOrder(dst, items[row]) })
	rows := keyed(encoded, batch.Hash(nil, encoded), tombstoneSchema, []*batch.Column{order})
	for _, table := range t.Tables {
		w.sendByKey(table, data{Side: tombstonesSide, Rows: rows})
	}
	return found, nil
}

func (t *Tombstones) appendKey(keys *batch.Builder, key []byte) error {
	if key == nil {
		return errors.New("it has no key")
	}
	if t.Key.Type != batch.Int {
		keys.AppendBytes(key)
		return nil
	}
	n, err := strconv.ParseInt(string(key), 10, 64)
	if err != nil {
		return fmt.Errorf("its key %.40q is not a whole number, as column %s is", key, t.Key.Name)
	}
	keys.AppendInt(n)
	return nil
}
