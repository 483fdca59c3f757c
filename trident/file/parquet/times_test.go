package parquet_test

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/parquet/schema"
	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/trident/file"
	"github.com/galestream/gale/trident/file/parquet"
)

// deliverTimes opens the folder anew, once a consumer has taken its files, and adds one.
func deliverTimes(t *testing.T, dir string, log *strings.Builder, nanos []int64, options ...file.FolderOption) error {
	t.Helper()
	for _, path := range finished(dir) {
		lo.Must0(os.Remove(path))
	}
	rows := lo.Must(batch.NewWriter[struct{ T time.Time }](""))
	for _, n := range nanos {
		lo.Must0(rows.Write(&struct{ T time.Time }{time.Unix(0, n)}))
	}
	spec := coordinator.SinkSpec{Job: "j", Name: "s", Schema: rows.Schema(), Logger: slog.New(slog.NewTextHandler(log, nil))}
	w, err := parquet.Folder(dir, options...).Open(t.Context(), spec)
	if err != nil {
		return err
	}
	from := lo.Must(w.Marker(t.Context()))
	d := coordinator.Delivery{From: from, To: coordinator.Marker{Incarnation: "i", Txid: from.Txid + 1}, Rows: []*batch.Batch{rows.Finish()}}
	return errors.Join(w.Write(t.Context(), d), w.Close())
}

func expectTimes(t *testing.T, dir string, unit schema.TimeUnitType, want string) {
	t.Helper()
	r := openOnly(t, dir)
	gotUnit := r.MetaData().Schema.Column(0).LogicalType().(schema.TemporalLogicalType).TimeUnit()
	if got := strings.Join(column(r, 0, same[int64]), " "); got != want || gotUnit != unit {
		t.Errorf("got %s in unit %v, want %s in unit %v", got, gotUnit, want, unit)
	}
}

func TestFinerDigitsAreDroppedCountedAndLoggedOnce(t *testing.T) {
	dir := t.TempDir()
	var log strings.Builder
	lo.Must0(deliverTimes(t, dir, &log, []int64{5000}))
	lo.Must0(deliverTimes(t, dir, &log, []int64{1999, 3000, -1}))
	expectTimes(t, dir, schema.TimeUnitMicros, "1 3 -1")
	lo.Must0(deliverTimes(t, dir, &log, []int64{1}))
	if strings.Count(log.String(), "finer digits are dropped") != 1 || !strings.Contains(log.String(), "times=2") {
		t.Errorf("the log has %q", &log)
	}
	if marker := string(lo.Must(os.ReadFile(filepath.Join(dir, ".gale-marker")))); !strings.Contains(marker, `"truncated_times":3`) {
		t.Errorf("the marker is %s", marker)
	}
	err := deliverTimes(t, dir, &log, []int64{1}, parquet.Nanoseconds())
	if !coordinator.IsPermanent(err) || !strings.Contains(err.Error(), "has times in microseconds") {
		t.Errorf("asking for nanoseconds now: %v", err)
	}
}

func TestAFolderWithNanosecondsKeepsThem(t *testing.T) {
	// This is a marker as the first release wrote it.
	const marker = `{"version":1,"job":"j","sink":"s","incarnation":"i","txid":1,` +
		`"file":"00000000000000000001-e73c336d.parquet","checksum":"28bc3c20b221e29a"}`
	var log strings.Builder
	earlier, asked := t.TempDir(), t.TempDir()
	lo.Must0(os.WriteFile(filepath.Join(earlier, ".gale-marker"), []byte(marker), 0o600))
	lo.Must0(deliverTimes(t, asked, &log, []int64{1}, parquet.Nanoseconds()))
	for _, dir := range []string{earlier, earlier, asked} {
		lo.Must0(deliverTimes(t, dir, &log, []int64{1999}))
		expectTimes(t, dir, schema.TimeUnitNanos, "1999")
	}
	if log.Len() > 0 {
		t.Errorf("the log has %q", &log)
	}
}
