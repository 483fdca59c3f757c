package publish

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"

	"github.com/zeebo/xxh3"

	"github.com/galestream/gale/coordinator"
)

const (
	markerName = ".gale-marker"
	// A marker has the later version only if it has Micros, so that no release which
	// is unaware of that adds files in nanoseconds.
	plainVersion  = 1
	markerVersion = 2
)

var (
	finishedName = regexp.MustCompile(`^\d{20}-[0-9a-f]{8}(-\d{10})?\.[a-z]+$`)
	stagedName   = regexp.MustCompile(`^\.gale-.+\.tmp$`)
)

func staged(name string) string { return ".gale-" + name + ".tmp" }

// fileName sorts in the order of delivery: by txid, and then by the count of rows in a file that ends
// within that batch. Such a name comes before that of the batch's last file, as "-" does before ".".
func fileName(spec coordinator.SinkSpec, to coordinator.Marker, extension string) string {
	whole, rows := to.Split()
	if rows > 0 {
		return fmt.Sprintf("%s-%010d.%s", batchName(spec, whole), rows, extension)
	}
	return batchName(spec, whole) + "." + extension
}

// batchName begins with the txid. Its tag keeps apart the files of different sinks, and of
// a job that was started over, when a consumer gathers them in one place.
func batchName(spec coordinator.SinkSpec, whole coordinator.Marker) string {
	tag := uint32(xxh3.HashString(whole.Incarnation + "/" + spec.Name))
	return fmt.Sprintf("%020d-%08x", whole.Txid, tag)
}

// stored is the content of the marker's file.
type stored struct {
	Version int    `json:"version"`
	Job     string `json:"job"`
	Sink    string `json:"sink"`
	coordinator.Marker
	// File has the rows of the last delivery, if there were any.
	File string `json:"file,omitempty"`
	// Micros is set if the files have times in microseconds, and Truncated counts the times that lost digits by that.
	Micros    bool  `json:"microseconds,omitempty"`
	Truncated int64 `json:"truncated_times,omitempty"`
	// Checksum covers the rest. With one digit of the txid changed, rows would be skipped.
	Checksum string `json:"checksum"`
}

func (s stored) sealed() stored {
	content := fmt.Sprintf("%q %q %q %d %q", s.Job, s.Sink, s.Incarnation, s.Txid, s.File)
	s.Version = plainVersion
	if s.Micros {
		s.Version = markerVersion
		content += fmt.Sprintf(" %d", s.Truncated)
	}
	s.Checksum = fmt.Sprintf("%016x", xxh3.HashString(content))
	return s
}

// readMarker returns the zero value for a folder that has none.
func (f folder) readMarker() (s stored, err error) {
	path := f.path(markerName)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	} else if err != nil {
		return s, err
	}
	switch err := json.Unmarshal(text, &s); {
	case s.Version > markerVersion:
		return s, coordinator.Permanent(fmt.Errorf("%s has format %d, and this release reads up to %d: use the release that wrote it",
			path, s.Version, markerVersion))
	case err != nil || s != s.sealed() || s.Txid == 0 || s.File != "" && !finishedName.MatchString(s.File):
		return s, coordinator.Permanent(fmt.Errorf("%s is damaged, so it is unclear which rows the folder has had: "+
			"restore it, or start over with new state and a new folder", path))
	}
	return s, nil
}

func (f folder) writeMarker(s stored) error {
	draft := staged("marker")
	if err := f.write(draft, func(w io.Writer) error { return json.NewEncoder(w).Encode(s.sealed()) }); err != nil {
		return err
	}
	return f.rename(draft, markerName)
}
