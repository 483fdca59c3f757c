package sqlsink

import (
	"fmt"
	"strings"

	"github.com/samber/lo"
)

func (w *writer) keyColumns() []binding {
	return lo.Map(w.spec.Keys, func(key, _ int) binding { return w.columns[key] })
}

// deleteStatement returns the one for keys that are null in just some columns. IS NOT DISTINCT FROM would serve for all, but uses no index.
func (w *writer) deleteStatement(isNull []bool) string {
	statement := "DELETE FROM " + w.target.quoted() + " AS target"
	if len(isNull) == 0 {
		return statement
	}
	conditions := lo.Map(w.keyColumns(), func(c binding, i int) string {
		if isNull[i] {
			return fmt.Sprintf("target.%s IS NULL AND gone.%[1]s IS NULL", quote(c.Name))
		}
		return fmt.Sprintf("target.%s = gone.%[1]s", quote(c.Name))
	})
	return fmt.Sprintf("%s USING %s AS gone WHERE %s", statement, rowsGiven(w.keyColumns()), strings.Join(conditions, " AND "))
}

// checkDeletes has the server check the privilege, and that no publication forbids it.
func (w *writer) checkDeletes(tx *transaction) error {
	if !w.spec.Deletes {
		return nil
	}
	if err := tx.exec("EXPLAIN "+w.deleteStatement(make([]bool, len(w.spec.Keys))), newChunk(w.keyColumns()).arguments()...); err != nil {
		return fmt.Errorf("the stream has deletes: %w", err)
	}
	return nil
}

// deleteWriter returns the chunkWriter of rows that are deleted, whose arguments are their keys.
func (w *writer) deleteWriter(tx *transaction) chunkWriter {
	return func(rows []row, arguments []any) error {
		isNull := make([]bool, len(w.spec.Keys))
		var pattern []byte
		done := map[string]bool{}
		for _, r := range rows {
			pattern = pattern[:0]
			for i, key := range w.spec.Keys {
				isNull[i] = r.batch.Column(key).IsNull(int(r.at))
				if isNull[i] {
					pattern = append(pattern, byte(i))
				}
			}
			if done[string(pattern)] {
				continue
			}
			done[string(pattern)] = true
			if err := tx.exec(w.deleteStatement(isNull), arguments...); err != nil {
				return err
			}
		}
		return nil
	}
}
