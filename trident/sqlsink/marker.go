package sqlsink

import (
	"database/sql"
	"errors"
	"fmt"

	"github.com/galestream/gale/coordinator"
)

// A regclass is the table's identity, so another table of the same name has no
// marker. Unlike an oid it is dumped as a name, and so survives a dump and restore.
const markerColumns = `(
	target      regclass NOT NULL,
	job         text     NOT NULL,
	sink        text     NOT NULL,
	incarnation text     NOT NULL,
	txid        bigint   NOT NULL,
	PRIMARY KEY (target, job, sink))`

func markersIn(schema string) string { return quote(schema) + ".gale_markers" }

// lockMarker returns the marker, which then stays as it is until the transaction ends.
func (w *writer) lockMarker(tx *transaction) (marker coordinator.Marker, err error) {
	if err := tx.lock(fmt.Sprintf("marker %d %q %q", w.target.oid, w.spec.Job, w.spec.Name)); err != nil {
		return marker, err
	}
	err = tx.row("SELECT incarnation, txid FROM "+markersIn(w.target.schema)+" WHERE target = $1::bigint::oid AND job = $2 AND sink = $3 FOR UPDATE",
		w.target.oid, w.spec.Job, w.spec.Name).Scan(&marker.Incarnation, &marker.Txid)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return marker, err
}

func (w *writer) advanceMarker(tx *transaction, from, to coordinator.Marker) error {
	stored, err := w.lockMarker(tx)
	if err != nil {
		return err
	}
	if stored != from {
		return fmt.Errorf("the marker is at %v, not at %v; the server has failed over, or another writer has moved it", stored, from)
	}
	markers := markersIn(w.target.schema)
	if from == (coordinator.Marker{}) {
		// The markers of dropped tables go, since an oid can come round again.
		err := tx.exec("DELETE FROM "+markers+" WHERE job = $1 AND sink = $2 AND NOT EXISTS (SELECT FROM pg_class WHERE oid = target)", w.spec.Job, w.spec.Name)
		if err != nil {
			return err
		}
	}
	return tx.exec("INSERT INTO "+markers+` (target, job, sink, incarnation, txid) VALUES ($1::bigint::oid, $2, $3, $4, $5)
		ON CONFLICT (target, job, sink) DO UPDATE SET incarnation = excluded.incarnation, txid = excluded.txid`,
		w.target.oid, w.spec.Job, w.spec.Name, to.Incarnation, int64(to.Txid))
}
