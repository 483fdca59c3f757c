package folder

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/internal/storedformat"
	"github.com/galestream/gale/state/internal/codec"
	"github.com/galestream/gale/state/internal/kv"
)

const markerVersions = "gale state\nformat %d\nrows %d\n"

// markerText has the same length for every serial, so that it can be overwritten in place.
func markerText(format int, serial uint64) string {
	text := fmt.Sprintf(markerVersions+"head %020d\n", format, batch.RowEncodingVersion, serial)
	return fmt.Sprintf("%schecksum %016x\n", text, xxh3.HashString(text))
}

func parseMarker(dir, text string) (serial uint64, err error) {
	var format, rows int
	r := strings.NewReader(text)
	_, err = fmt.Fscanf(r, markerVersions, &format, &rows)
	_, headErr := fmt.Fscanf(r, "head %d\n", &serial)
	if err == nil && !hasKnownChecksum(text, serial) {
		if err := codec.CheckVersions(dir, format, rows); err != nil {
			return 0, err
		}
	}
	if headErr != nil || !storedformat.Readable(format) || text != markerText(format, serial) {
		return 0, kv.Corrupt(dir, "the file %s fails its checksum", MarkerFile)
	}
	return serial, nil
}

// hasKnownChecksum tells a version that is damaged from one that a newer release wrote.
func hasKnownChecksum(text string, serial uint64) bool {
	for format := 1; format <= storedformat.Version; format++ {
		_, checksum, _ := strings.Cut(markerText(format, serial), "checksum")
		if strings.HasSuffix(text, checksum) {
			return true
		}
	}
	return false
}

func createMarker(dir string) error {
	draft := filepath.Join(dir, "."+MarkerFile)
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(markerText(storedformat.Version, 0))
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := failpoint.Hit("state/create-marker"); err != nil {
		return err
	}
	if err := os.Rename(draft, filepath.Join(dir, MarkerFile)); err != nil {
		return err
	}
	return kv.SyncDir(dir)
}

// Witness records that a head is durable. It needs no sync: the write lies
// within one sector, and losing it leaves an older serial, which is still true.
func (f *Folder) Witness(serial uint64) error {
	_, err := f.marker.WriteAt([]byte(markerText(storedformat.Version, serial)), 0)
	return err
}
