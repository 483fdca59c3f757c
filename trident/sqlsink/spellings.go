package sqlsink

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
)

// A loose key column takes different texts for one: "acme" and "Acme" as citext, or
// a UUID in either case. Two of the stream's keys would then overwrite each other.
//
// The table cannot show that. It holds a UUID in lower case however it was sent, and
// a row may have been put there by someone else. So gale_keys notes, for each row
// that the sink has written, how the stream spelt its key:
//
//	the stream's key   the table's key   gale_keys has   result
//	"AB12…"            ab12…             nothing         "AB12…" is noted
//	"AB12…"            ab12…             "AB12…"         the row is updated
//	"ab12…"            ab12…             "AB12…"         the row is refused
//
// The upsert returns the table's key, so it is the table's own index that says which
// texts are equal. A join would have to guess that index's operator and collation.
const keyColumns = `(
	target   regclass NOT NULL,
	job      text     NOT NULL,
	sink     text     NOT NULL,
	digest   bytea    NOT NULL,
	spelling text     NOT NULL,
	PRIMARY KEY (target, job, sink, digest))`

// ownKeys picks one sink's rows of gale_keys. One with an empty digest says that they go back to its first delivery.
const ownKeys = "target = $1::bigint::oid AND job = $2 AND sink = $3"

// noteKeys returns the spellings that it adds, and those that differ from the ones given.
const noteKeys = `
WITH noted AS (
	INSERT INTO %s AS known (target, job, sink, digest, spelling)
	SELECT $1::bigint::oid, $2::text, $3::text, decode(key, 'hex'), value FROM json_each_text(convert_from($4::bytea, 'UTF8')::json)
	ON CONFLICT (target, job, sink, digest) DO UPDATE SET spelling = known.spelling WHERE known.spelling <> excluded.spelling
	RETURNING digest, spelling)
SELECT coalesce(json_object_agg(encode(digest, 'hex'), spelling), '{}')::text FROM noted`

// errSkipped has a statement halved until its rows can be paired with the keys that it returns.
var errSkipped = errors.New("a trigger skipped some of the rows")

// rewrittenTypes do not give a text back as it was sent.
var rewrittenTypes = []string{"bpchar", "uuid", "jsonb", "inet", "cidr"}

func (c column) rewrites() bool { return slices.Contains(rewrittenTypes, c.Type) }

// isLoose leaves out numbers and times, whose encoders refuse a key that would be rounded.
func (c column) isLoose() bool { return c.rewrites() || c.Type == "citext" || c.Collated }

func (w *writer) keysTable() string { return quote(w.target.schema) + ".gale_keys" }

func (w *writer) prepareSpellings(tx *transaction) error {
	w.loose = lo.Filter(w.spec.Keys, func(key, _ int) bool { return w.columns[key].isLoose() })
	if len(w.loose) == 0 {
		return nil
	}
	create := "CREATE TABLE " + w.keysTable() + " " + keyColumns
	err := ensure(tx, w.keysTable(), func() error { return tx.exec(create) })
	if err == nil {
		err = tx.exec("EXPLAIN "+fmt.Sprintf(noteKeys, w.keysTable()), w.target.oid, w.spec.Job, w.spec.Name, []byte("{}"))
	}
	if sqlState(err) == notAllowed {
		c := w.columns[w.loose[0]]
		return fmt.Errorf("the key %q is %s, which takes different texts for one, so the sink notes its keys in a table; "+
			"grant this role SELECT, INSERT, UPDATE, DELETE on it, and if it is missing first run %s: %w", c.Name, c.Declared, strings.Join(strings.Fields(create), " "), err)
	}
	return err
}

// returningKeys finishes an upsert, so that it returns the loose columns of each row's key as the table has them.
func (w *writer) returningKeys(upsert, set string) string {
	names := lo.Map(w.loose, func(key, _ int) string { return quote(w.columns[key].Name) })
	if set == "" {
		// DO NOTHING would return no row.
		set = names[0] + " = target." + names[0]
	}
	texts := lo.Map(names, func(name string, _ int) string { return "target." + name + "::text" })
	return fmt.Sprintf("WITH written AS (%sUPDATE SET %s RETURNING json_build_array(%s) AS key) SELECT convert_to(coalesce(json_agg(key), '[]')::text, 'UTF8') FROM written",
		upsert, set, strings.Join(texts, ", "))
}

// spellingWriter returns a chunkWriter that refuses a row whose key has landed on another key's row.
func (w *writer) spellingWriter(tx *transaction, first bool) (chunkWriter, error) {
	complete, err := w.beginNotes(tx, first)
	if err != nil {
		return nil, err
	}
	exact := w.exactKeys()
	return func(rows []row, arguments []any) error {
		// An insert takes its rows one by one, so the keys come back in their order.
		var stored [][]*string
		if err := tx.decode(&stored, w.insert, arguments...); err != nil || len(stored) == 0 {
			return err
		}
		if len(stored) != len(rows) {
			return errSkipped
		}
		digests := make([]string, len(rows))
		sent := make(map[string]string, len(rows))
		for i, r := range rows {
			if !complete {
				if err := w.checkUnnoted(r, stored[i]); err != nil {
					return err
				}
			}
			digests[i] = digestOf(stored[i], exact(r))
			sent[digests[i]] = w.spelling(r)
		}
		var noted map[string]string
		if err := tx.decode(&noted, fmt.Sprintf(noteKeys, w.keysTable()), w.target.oid, w.spec.Job, w.spec.Name, lo.Must(json.Marshal(sent))); err != nil {
			return err
		}
		for i, digest := range digests {
			if other, found := noted[digest]; found && other != sent[digest] {
				forget := fmt.Sprintf("DELETE FROM %s WHERE target = %d::oid AND digest = decode('%s', 'hex')", w.keysTable(), w.target.oid, digest)
				return w.collision(rows[i], other, "run "+forget)
			}
		}
		return nil
	}, nil
}

// exactKeys returns a function that encodes the columns of a row's key that are not loose.
func (w *writer) exactKeys() func(row) []byte {
	exact := lo.Without(w.spec.Keys, w.loose...)
	encoded := map[*batch.Batch]*batch.Column{}
	return func(r row) []byte {
		if encoded[r.batch] == nil {
			encoded[r.batch] = batch.EncodeRows(r.batch.Select(exact).Columns(), r.batch.Len())
		}
		return encoded[r.batch].Bytes(int(r.at))
	}
}

// beginNotes reports whether gale_keys has every key that the sink has written to the table.
// It has not if an earlier release wrote some, or the column was not always loose.
func (w *writer) beginNotes(tx *transaction, first bool) (complete bool, _ error) {
	table, scope := w.keysTable(), []any{w.target.oid, w.spec.Job, w.spec.Name}
	if !first {
		err := tx.row("SELECT EXISTS (SELECT FROM "+table+" WHERE "+ownKeys+" AND digest = '')", scope...).Scan(&complete)
		return complete, err
	}
	err := tx.exec("DELETE FROM "+table+" WHERE "+ownKeys+" OR job = $2 AND sink = $3 AND NOT EXISTS (SELECT FROM pg_class WHERE oid = target)", scope...)
	if err != nil {
		return false, err
	}
	return true, tx.exec("INSERT INTO "+table+" (target, job, sink, digest, spelling) VALUES ($1::bigint::oid, $2, $3, '', '')", scope...)
}

// checkUnnoted stands in for notes that are missing. A column that keeps a text as it was sent shows how the row's first key was spelt.
func (w *writer) checkUnnoted(r row, stored []*string) error {
	for i, key := range w.loose {
		if stored[i] == nil || w.columns[key].rewrites() {
			continue
		}
		if *stored[i] != r.batch.Column(key).Text(int(r.at)) {
			return w.collision(r, strconv.QuoteToASCII(*stored[i]), "update that row's key to the new spelling")
		}
	}
	return nil
}

func (w *writer) collision(r row, other, adopt string) error {
	columns := lo.Map(w.loose, func(key, _ int) string { return quote(w.columns[key].Name) + " " + w.columns[key].Declared })
	return &coordinator.RefusedRow{Index: int(r.index), Cause: fmt.Errorf(
		"the key %s would replace the row of the key %s, as the table takes them for one in %s. "+
			"To keep them apart, make the key plain text with a deterministic collation, and spell that row's key %[2]s. If the stream no longer has that spelling, %[4]s",
		w.spelling(r), other, strings.Join(columns, ", "), adopt)}
}

// spelling returns the loose columns of a row's key as the stream has them. It is stored, so it is ASCII, which no encoding changes.
func (w *writer) spelling(r row) string {
	texts := lo.Map(w.loose, func(key, _ int) string {
		if c := r.batch.Column(key); !c.IsNull(int(r.at)) {
			return strconv.QuoteToASCII(c.Text(int(r.at)))
		}
		return "null"
	})
	return strings.Join(texts, ", ")
}

// digestOf identifies a row of the table, by the loose columns of its key as the table has them and the
// others as the stream has them. It is stored. The key itself could be too long for an index.
func digestOf(stored []*string, exact []byte) string {
	var key []byte
	for _, text := range stored {
		if text != nil {
			key = strconv.AppendQuoteToASCII(key, *text)
		}
		key = append(key, ',')
	}
	sum := sha256.Sum256(append(key, exact...))
	return hex.EncodeToString(sum[:16])
}
