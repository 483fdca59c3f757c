package sqlsink

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
)

// A statement is sent once it has this much, which keeps it far inside the timeout.
const (
	chunkBytes = 1 << 20
	chunkRows  = 10_000
)

// row is one row of a delivery. Its index is that of coordinator.RefusedRow.
type row struct {
	batch     *batch.Batch
	at, index int32
}

// rowsOf returns the rows to write, in order. Of a key's rows it keeps the last,
// as one statement may not update a row twice.
func (w *writer) rowsOf(d coordinator.Delivery) []row {
	index := lo.SumBy(d.Rows, (*batch.Batch).Len)
	rows, seen := make([]row, 0, index), map[string]bool{}
	for _, b := range slices.Backward(d.Rows) {
		var keys *batch.Column
		if w.spec.Keyed {
			keys = batch.EncodeRows(b.Select(w.spec.Keys).Columns(), b.Len())
		}
		for at := b.Len() - 1; at >= 0; at-- {
			index--
			if keys != nil {
				if seen[keys.Text(at)] {
					continue
				}
				seen[keys.Text(at)] = true
			}
			rows = append(rows, row{b, int32(at), int32(index)})
		}
	}
	slices.Reverse(rows)
	return rows
}

// rowsGiven returns the query whose rows are a chunk's. Each column is bound as
// the bytes of an array's literal, which every driver can pass on, and which
// mean the same whatever the session's encoding.
func rowsGiven(columns []binding) string {
	var names, arrays, values []string
	for i, c := range columns {
		names = append(names, quote(c.Name))
		bound := c.Type
		if c.isArray() {
			bound = "text" // unnest would flatten an array of arrays
		}
		arrays = append(arrays, fmt.Sprintf("convert_from($%d::bytea, 'UTF8')::%s[]", i+1, bound))
		values = append(values, names[i]+"::"+c.Type)
	}
	return fmt.Sprintf("(SELECT %s FROM unnest(%s) AS given (%s))", strings.Join(values, ", "), strings.Join(arrays, ", "), strings.Join(names, ", "))
}

// statement returns the statement that writes a chunk.
func (w *writer) statement() string {
	var names, updates []string
	for _, c := range w.columns {
		name := quote(c.Name)
		names = append(names, name)
		if !c.key {
			updates = append(updates, name+" = excluded."+name)
		}
	}
	target, list, set := w.target.quoted(), strings.Join(names, ", "), strings.Join(updates, ", ")
	source := rowsGiven(w.columns) + " AS excluded"
	insert := fmt.Sprintf("INSERT INTO %s AS target (%s) SELECT * FROM %s", target, list, source)
	switch {
	case !w.spec.Keyed:
		return insert
	case len(w.spec.Keys) == 0:
		return fmt.Sprintf("WITH updated AS (UPDATE %s AS target SET %s FROM %s RETURNING 1) %s WHERE NOT EXISTS (SELECT FROM updated)", target, set, source, insert)
	}
	upsert := fmt.Sprintf("%s ON CONFLICT (%s) DO ", insert, quoteAll(w.keyNames(), ", "))
	switch {
	case len(w.loose) > 0:
		return w.returningKeys(upsert, set)
	case set == "":
		return upsert + "NOTHING"
	}
	return upsert + "UPDATE SET " + set
}

// A chunkWriter writes the rows of one statement, given its arguments.
type chunkWriter func(rows []row, arguments []any) error

// chunkWriter returns the one for a transaction. first is set for the sink's first delivery to the table.
func (w *writer) chunkWriter(tx *transaction, first bool) (chunkWriter, error) {
	if len(w.loose) > 0 {
		return w.spellingWriter(tx, first)
	}
	return func(_ []row, arguments []any) error { return tx.exec(w.insert, arguments...) }, nil
}

// chunk has the arrays of one statement, each without its closing brace.
type chunk struct {
	columns []binding
	arrays  [][]byte
}

func newChunk(columns []binding) *chunk {
	return &chunk{columns, lo.Times(len(columns), func(int) []byte { return []byte{'{'} })}
}

// fill replaces the chunk's rows with the first n of those given.
func (c *chunk) fill(rows []row) (n int, err error) {
	for i := range c.arrays {
		c.arrays[i] = c.arrays[i][:1]
	}
	for size := 0; n < min(len(rows), chunkRows) && size < chunkBytes; n++ {
		size = 0
		for i, array := range c.arrays {
			if n > 0 {
				array = append(array, ',')
			}
			array, err = c.columns[i].put.orNull(array, rows[n].batch.Column(c.columns[i].from), int(rows[n].at))
			if err != nil {
				cause := fmt.Errorf("column %q is %s: %w", c.columns[i].Name, c.columns[i].Declared, err)
				return 0, &coordinator.RefusedRow{Index: int(rows[n].index), Cause: cause}
			}
			c.arrays[i], size = array, size+len(array)
		}
	}
	return n, nil
}

func (c *chunk) arguments() []any {
	return lo.Map(c.arrays, func(array []byte, _ int) any { return append(array, '}') })
}

// inChunks calls f with each statement's rows and arguments.
func inChunks(columns []binding, rows []row, f chunkWriter) error {
	for c := newChunk(columns); len(rows) > 0; {
		n, err := c.fill(rows)
		if err == nil {
			err = f(rows[:n], c.arguments())
		}
		if err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
}

func send(_ *transaction, columns []binding, rows []row, write chunkWriter) error {
	return inChunks(columns, rows, write)
}

// causedByRow reports whether a statement failed for some of its rows, and might not without them.
func causedByRow(err error) bool {
	return errors.Is(err, errSkipped) || slices.ContainsFunc([]string{
		"21",    // two keys that the column's type takes for one
		"22",    // a value that the type cannot hold
		"23",    // a constraint, or no partition
		"54",    // too long for an index, or nested too deeply
		"P0001", // a trigger's RAISE
	}, func(class string) bool { return strings.HasPrefix(sqlState(err), class) })
}

// sendSearching is send for a delivery that the server has objected to. It halves a
// statement that fails until one row is left. Savepoints slow the whole server when
// a transaction has many, so send does without.
func sendSearching(tx *transaction, columns []binding, rows []row, write chunkWriter) error {
	if err := tx.exec("SET CONSTRAINTS ALL IMMEDIATE"); err != nil {
		return err
	}
	var try chunkWriter
	try = func(rows []row, arguments []any) error {
		if err := tx.exec("SAVEPOINT chunk"); err != nil {
			return err
		}
		switch err := write(rows, arguments); {
		case err == nil:
			return tx.exec("RELEASE chunk")
		case !causedByRow(err):
			return err
		case len(rows) == 1:
			return &coordinator.RefusedRow{Index: int(rows[0].index), Cause: err}
		}
		if err := tx.exec("ROLLBACK TO chunk"); err != nil {
			return err
		}
		// Each savepoint that is left open nests the rest of the delivery one deeper.
		if err := tx.exec("RELEASE chunk"); err != nil {
			return err
		}
		if err := inChunks(columns, rows[:len(rows)/2], try); err != nil {
			return err
		}
		return inChunks(columns, rows[len(rows)/2:], try)
	}
	return inChunks(columns, rows, try)
}
