// Package keyed has the three kinds of state that an operator can keep for each key:
// a value, an ordered collection, and timers.
//
// Each kind is a table of its own in the store, of which a task has some shards. What a
// task changes during a batch is staged, and counts only if that attempt commits.
package keyed

import (
	"strings"

	"github.com/galestream/gale/batch"
)

// These make the names of an operator's other tables from that of its values.
const (
	TimersSuffix      = "#timers"
	CollectionsSuffix = "#collections"
)

// Tables returns the names of all the tables that an operator may have.
func Tables(name string) []string {
	return []string{name, name + TimersSuffix, name + CollectionsSuffix}
}

// Verify decodes some entries of timers or of collections. It reports the operator's name, or
// the table's own if it is of neither kind.
func Verify(table string, values *batch.Column) (operator string, _ error) {
	var check func(value []byte) error
	operator = table
	if name, ok := strings.CutSuffix(table, TimersSuffix); ok {
		operator = name
		check = func(value []byte) error {
			_, err := appendBundle(nil, 0, value)
			return err
		}
	} else if name, ok := strings.CutSuffix(table, CollectionsSuffix); ok {
		operator = name
		check = verifyPage
	}
	for i := 0; check != nil && i < values.Len(); i++ {
		if err := check(values.Bytes(i)); err != nil {
			return operator, err
		}
	}
	return operator, nil
}
