package sqlsink

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// noIdentity is the SQLSTATE of an update to a published table that has no replica identity.
const noIdentity = "55000"

// fullIdentity lets a table be updated under a publication. An index would serve only if no key could be null.
func fullIdentity(table string) string { return "ALTER TABLE " + table + " REPLICA IDENTITY FULL" }

// checkIdentity makes sure that no publication keeps the stream's rows from being updated.
// It alters only a table that the sink would have created just so, as earlier releases did without an identity.
func (w *writer) checkIdentity(tx *transaction) error {
	updated, found := lo.Find(w.columns, func(b binding) bool { return !b.key })
	if len(w.loose) > 0 {
		updated, found = w.columns[w.loose[0]], true
	}
	if !w.spec.Keyed || !found {
		return nil
	}
	if err := tx.exec("SAVEPOINT probe"); err != nil {
		return err
	}
	// Unlike an upsert, a plain update has the server check every partition as it plans.
	cause := tx.exec(fmt.Sprintf("EXPLAIN UPDATE %s SET %s = %[2]s", w.target.quoted(), quote(updated.Name)))
	if sqlState(cause) != noIdentity {
		return cause
	}
	if err := tx.exec("ROLLBACK TO probe"); err != nil {
		return err
	}
	own, err := w.hasOwnShape(tx)
	if err != nil {
		return err
	}
	if own {
		err := tx.exec(fullIdentity(w.target.quoted()))
		if sqlState(err) != notAllowed {
			return err
		}
	}
	return fmt.Errorf("a publication has the table, so its rows cannot be updated without a replica identity; "+
		"give it a primary key, or have its owner run %s, and the same for any partition: %w", fullIdentity(w.target.quoted()), cause)
}

// hasOwnShape reports whether the table is as create makes it, but for columns and indexes that were added.
func (w *writer) hasOwnShape(tx *transaction) (bool, error) {
	var plain bool
	if err := tx.row("SELECT relkind = 'r' AND relreplident = 'd' FROM pg_class WHERE oid = $1::bigint::oid", w.target.oid).Scan(&plain); err != nil {
		return false, err
	}
	for i, b := range w.columns {
		field := w.spec.Schema[i]
		if b.NotNull || b.HasDefault || b.Name != strings.ToLower(field.Name) || !strings.HasPrefix(typeFor(field.Type), b.Type) {
			return false, nil
		}
	}
	keys, err := w.target.uniqueKeys(tx)
	return plain && slices.ContainsFunc(keys, func(k uniqueKey) bool {
		if len(w.spec.Keys) == 0 {
			return slices.Equal(k.Columns, []string{""})
		}
		return k.NullsEqual && slices.Equal(k.Columns, w.keyNames())
	}), err
}
