package folder

import (
	"errors"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/storedformat"
	"github.com/galestream/gale/state/internal/codec"
	"github.com/galestream/gale/state/internal/kv"
)

func TestAnAlteredVersionIsDamageAndNotANewerFormat(t *testing.T) {
	for _, altered := range [][2]string{{"format 1", "format 2"}, {"format 1", "format 9"}, {"format 2", "format 1"}, {"format 2", "format 9"}} {
		text := markerText(int(altered[0][7]-'0'), 7)
		_, err := parseMarker("dir", strings.Replace(text, altered[0], altered[1], 1))
		if !errors.Is(err, kv.ErrCorrupt) {
			t.Errorf("with %s for %s, got %v", altered[1], altered[0], err)
		}
	}
}

func FuzzMarker(f *testing.F) {
	f.Add(markerText(storedformat.Version, 7), uint64(1<<64-1))
	f.Add("gale state\nformat 2\nrows 1\n", uint64(0))
	f.Fuzz(func(t *testing.T, text string, serial uint64) {
		if got, err := parseMarker("dir", markerText(storedformat.Version, serial)); got != serial || err != nil || len(markerText(storedformat.Version, serial)) != len(markerText(storedformat.Version, 0)) {
			t.Fatalf("%d comes back as %d, %v", serial, got, err)
		}
		got, err := parseMarker("dir", text)
		if err == nil && text != markerText(1, got) && text != markerText(2, got) || err != nil && !errors.Is(err, kv.ErrCorrupt) && !errors.Is(err, codec.ErrFormat) {
			t.Fatalf("got %d, %v", got, err)
		}
	})
}
