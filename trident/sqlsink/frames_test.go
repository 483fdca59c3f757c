package sqlsink_test

import (
	"errors"
	"testing"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/internal/limits"
	"github.com/galestream/gale/test/pgtest"
)

// The hook and the limit are the whole process's, so this test runs alone.
func TestEveryRowOnceWhenAJobStopsWithinABatch(t *testing.T) {
	const rows = 100
	db := pgtest.New(t)
	f := folder(t.TempDir()).feed(rows)
	limits.FrameBytes = 200
	defer func() { limits.FrameBytes = 0 }()
	crash := errors.New("crash")
	remove := failpoint.Set(func(step string) error {
		if step == "sink/after-write" {
			return coordinator.Permanent(crash)
		}
		return nil
	})
	err := f.run(t, db, "state")
	remove()
	equal(t, errors.Is(err, crash), true)
	has(t, db, "SELECT bool_and(txid = 1 AND incarnation LIKE '%+%') FROM gale_markers", "t")

	ok(t, f.run(t, db, "state"))
	hasEachOnce(t, db, rows)
}
