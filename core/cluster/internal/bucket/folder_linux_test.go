package bucket

import (
	"bytes"
	"errors"
	"io/fs"
	"path/filepath"
	"testing"
	"time"

	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/test/durability/disk"
)

func TestAPowerCutKeepsWhatWasPutAndNoPartOfAnything(t *testing.T) {
	disk.Isolate(t, func(t *testing.T) {
		d, data := disk.New(t, 64, 1024), bytes.Repeat([]byte("object"), 100_000)
		b := open(t, filepath.Join(d.Dir, "new", "root"), time.Hour)
		for _, name := range []string{"a/b/first", "a/b/second", "c/third"} {
			var during []disk.Cut
			stop := failpoint.Set(func(string) error { during = append(during, d.Cut()); return nil })
			must(t, b.Put(t.Context(), name, content(data)))
			stop()
			for i, cut := range append(during, d.Cut()) {
				d.Boot(cut)
				got, err := read(t.Context(), b, name)
				if unfinished := i < len(during) && errors.Is(err, fs.ErrNotExist); !unfinished && !bytes.Equal(got, data) {
					t.Fatalf("after cut %d of %d, %s has %d of %d bytes: %v", i+1, len(during)+1, name, len(got), len(data), err)
				}
			}
		}
	})
}
