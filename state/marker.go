package state

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state/internal/kv"
)

const markerVersions = "gale state\nformat %d\nrows %d\n"

// markerText has the same length for every serial, so that it can be overwritten in place.
func markerText(serial uint64) string {
	text := fmt.Sprintf(markerVersions+"head %020d\n", formatVersion, batch.RowEncodingVersion, serial)
	return fmt.Sprintf("%schecksum %016x\n", text, xxh3.HashString(text))
}

func parseMarker(dir, text string) (serial uint64, err error) {
	var format, rows int
	r := strings.NewReader(text)
	_, err = fmt.Fscanf(r, markerVersions, &format, &rows)
	_, headErr := fmt.Fscanf(r, "head %d\n", &serial)
	// Other versions under the checksum of these are damage.
	_, checksum, _ := strings.Cut(markerText(serial), "checksum")
	if err == nil && !strings.HasSuffix(text, checksum) && (format != formatVersion || rows != batch.RowEncodingVersion) {
		return 0, fmt.Errorf("%w: %s has format %d with row encoding %d, and this release reads format %d with row encoding %d; use the release that wrote it",
			ErrFormat, dir, format, rows, formatVersion, batch.RowEncodingVersion)
	}
	if headErr != nil || text != markerText(serial) {
		return 0, kv.Corrupt(dir, "the file %s fails its checksum", markerFile)
	}
	return serial, nil
}

func createMarker(dir string) error {
	draft := filepath.Join(dir, "."+markerFile)
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(markerText(0))
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := failpoint.Hit("state/create-marker"); err != nil {
		return err
	}
	if err := os.Rename(draft, filepath.Join(dir, markerFile)); err != nil {
		return err
	}
	return kv.SyncDir(dir)
}

// witness records that a head is durable. It needs no sync: the write lies
// within one sector, and losing it leaves an older serial, which is still true.
func (f *folder) witness(serial uint64) error {
	_, err := f.marker.WriteAt([]byte(markerText(serial)), 0)
	return err
}
