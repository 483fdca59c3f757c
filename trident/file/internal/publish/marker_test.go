package publish

import (
	"bytes"
	"os"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator"
)

func TestAnAlteredMarkerIsRefusedOrTheSame(t *testing.T) {
	f := folder{dir: t.TempDir()}
	want := stored{Micros: true, Truncated: 7, Job: "job", Sink: "out", Marker: coordinator.Marker{Incarnation: "x", Txid: 4}, File: "00000000000000000004-0123abcd.jsonl"}
	lo.Must0(f.writeMarker(want))
	want, sound := lo.Must(f.readMarker()), lo.Must(os.ReadFile(f.path(markerName)))
	file := lo.Must(os.OpenFile(f.path(markerName), os.O_WRONLY, 0))
	defer file.Close()
	for bit := range 8 * len(sound) {
		text := bytes.Clone(sound)
		text[bit/8] ^= 1 << (bit % 8)
		lo.Must(file.WriteAt(text, 0))
		if got, err := f.readMarker(); !coordinator.IsPermanent(err) && got != want {
			t.Errorf("%s is read as %+v, %v", text, got, err)
		}
	}
}
