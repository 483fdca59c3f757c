package sqlsink

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// These go by the digests in a JSON array, among one sink's rows of gale_keys.
const (
	byDigests   = ownKeys + " AND digest IN (SELECT decode(value, 'hex') FROM json_array_elements_text(convert_from($4::bytea, 'UTF8')::json))"
	readNotes   = "SELECT coalesce(json_object_agg(encode(digest, 'hex'), spelling), '{}')::text FROM %s WHERE " + byDigests
	forgetNotes = "DELETE FROM %s WHERE " + byDigests
)

func (w *writer) keyColumns() []binding {
	return lo.Map(w.spec.Keys, func(key, _ int) binding { return w.columns[key] })
}

// sameKey returns the condition for keys that are null in just some columns. IS NOT DISTINCT FROM would serve for all, but uses no index.
func (w *writer) sameKey(isNull []bool) string {
	conditions := lo.Map(w.keyColumns(), func(c binding, i int) string {
		if isNull[i] {
			return fmt.Sprintf("target.%s IS NULL AND gone.%[1]s IS NULL", quote(c.Name))
		}
		return fmt.Sprintf("target.%s = gone.%[1]s", quote(c.Name))
	})
	return strings.Join(conditions, " AND ")
}

// nullPatterns returns each way in which some rows' keys are null, once.
func (w *writer) nullPatterns(rows []row) (patterns [][]bool) {
	for _, r := range rows {
		isNull := lo.Map(w.spec.Keys, func(key, _ int) bool { return r.batch.Column(key).IsNull(int(r.at)) })
		if !slices.ContainsFunc(patterns, func(known []bool) bool { return slices.Equal(known, isNull) }) {
			patterns = append(patterns, isNull)
		}
	}
	return patterns
}

func (w *writer) deleteStatement(isNull []bool) string {
	statement := "DELETE FROM " + w.target.quoted() + " AS target"
	if len(isNull) == 0 {
		return statement
	}
	return fmt.Sprintf("%s USING %s AS gone WHERE %s", statement, rowsGiven(w.keyColumns()), w.sameKey(isNull))
}

// checkDeletes has the server check the privilege.
func (w *writer) checkDeletes(tx *transaction) error {
	if !w.spec.Deletes {
		return nil
	}
	if err := tx.exec("EXPLAIN "+w.deleteStatement(make([]bool, len(w.spec.Keys))), newChunk(w.keyColumns()).arguments()...); err != nil {
		return fmt.Errorf("the stream has deletes, so grant this role SELECT and DELETE on the table: %w", err)
	}
	return nil
}

// deleteWriter returns the chunkWriter of rows that are deleted, whose arguments are their keys.
func (w *writer) deleteWriter(tx *transaction) chunkWriter {
	deleteAll := func(rows []row, arguments []any) error {
		for _, isNull := range w.nullPatterns(rows) {
			if err := tx.exec(w.deleteStatement(isNull), arguments...); err != nil {
				return err
			}
		}
		return nil
	}
	if len(w.loose) == 0 {
		return deleteAll
	}
	return func(rows []row, arguments []any) error {
		own, err := w.forgetSpellings(tx, rows, arguments)
		if err != nil {
			return err
		}
		return inChunks(w.keyColumns(), own, deleteAll)
	}
}

// forgetSpellings returns the deletes that meet their own key's row, and removes their notes, so that another spelling may follow.
// One that meets another key's row has none of its own: that was set aside, or came and went within the delivery.
func (w *writer) forgetSpellings(tx *transaction, rows []row, arguments []any) (own []row, _ error) {
	matches, err := w.storedKeys(tx, rows, arguments)
	if err != nil || len(matches) == 0 {
		return nil, err
	}
	exact := w.exactKeys()
	digests := lo.Map(matches, func(m foundRow, _ int) string { return digestOf(m.Stored, exact(rows[m.Row])) })
	var noted map[string]string
	if err := tx.decode(&noted, fmt.Sprintf(readNotes, w.keysTable()), w.target.oid, w.spec.Job, w.spec.Name, lo.Must(json.Marshal(digests))); err != nil {
		return nil, err
	}
	forgotten := []string{}
	for i, m := range matches {
		spelling, isNoted := noted[digests[i]]
		if spelling == w.spelling(rows[m.Row]) || !isNoted && w.checkUnnoted(rows[m.Row], m.Stored) == nil {
			own = append(own, rows[m.Row])
			forgotten = append(forgotten, digests[i])
		}
	}
	return own, tx.exec(fmt.Sprintf(forgetNotes, w.keysTable()), w.target.oid, w.spec.Job, w.spec.Name, lo.Must(json.Marshal(forgotten)))
}

// foundRow is a row of the table that has a delete's key.
type foundRow struct {
	// Row is the delete's index in its chunk, and Stored has the key's loose columns as the table has them.
	Row    int
	Stored []*string
}

func (w *writer) storedKeys(tx *transaction, rows []row, arguments []any) (all []foundRow, _ error) {
	texts := lo.Map(w.loose, func(key, _ int) string { return "target." + quote(w.columns[key].Name) + "::text" })
	for _, isNull := range w.nullPatterns(rows) {
		query := fmt.Sprintf(`SELECT convert_to(coalesce(json_agg(json_build_object('Row', gone."#row", 'Stored', json_build_array(%s))), '[]')::text, 'UTF8')
			FROM %s AS target, (SELECT *, row_number() OVER () - 1 AS "#row" FROM %s AS keys) AS gone WHERE %s`,
			strings.Join(texts, ", "), w.target.quoted(), rowsGiven(w.keyColumns()), w.sameKey(isNull))
		var matches []foundRow
		if err := tx.decode(&matches, query, arguments...); err != nil {
			return nil, err
		}
		all = append(all, matches...)
	}
	return all, nil
}
