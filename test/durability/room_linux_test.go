package durability

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/samber/lo"
	"golang.org/x/sys/unix"

	"github.com/galestream/gale/state"
	"github.com/galestream/gale/test/durability/disk"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

// takeBytes fills the disk with a file in dir, but for so many bytes.
func takeBytes(t *testing.T, dir string, left int64) {
	ballast := lo.Must(os.Create(filepath.Join(dir, "bytes")))
	defer ballast.Close()
	var size int64
	for step := int64(1 << 26); step >= 4096; {
		if unix.Fallocate(int(ballast.Fd()), 0, size, step) == nil {
			size += step
		} else {
			step /= 2
		}
	}
	must(t, errors.Join(ballast.Truncate(size-left), ballast.Sync()))
}

func takeInodes(dir string) {
	for i := 0; os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), nil, 0o600) == nil; {
		i++
	}
}

func TestAFullDiskIsACleanStop(t *testing.T) {
	const before, records = 500, 1500
	disk.Isolate(t, func(t *testing.T) {
		for name, c := range map[string]struct {
			fill  func(t *testing.T, dir string)
			words string
			// total says that there is no room even to open a store.
			total bool
		}{
			"by the job":        {func(t *testing.T, dir string) { takeBytes(t, dir, 66<<20) }, "MiB free", false},
			"of every byte":     {func(t *testing.T, dir string) { takeBytes(t, dir, 0) }, "MiB free", true},
			"of all its inodes": {func(_ *testing.T, dir string) { takeInodes(dir) }, "inodes free", true},
		} {
			t.Run(name, func(t *testing.T) {
				d, log := disk.New(t, 160, 1024), input(before)
				ballast, sink := filepath.Join(d.Dir, "ballast"), file.Folder(outputIn(d.Dir), file.Every(0))
				must(t, os.Mkdir(ballast, 0o700))
				config := trident.Config{Dir: stateIn(d.Dir), BatchRows: 40, Parallelism: 2}
				job, err := pipeline(log.Follow(), sink).Start(context.Background(), config)
				must(t, err)
				must(t, job.Sync(t.Context()))

				c.fill(t, ballast)
				extend(log, before, records)
				wantNamed(t, job.Sync(t.Context()), []error{state.ErrNoSpace}, c.words)
				if err := job.Close(); !errors.Is(err, state.ErrNoSpace) {
					must(t, err)
				}
				config.Finish = true
				if c.total {
					_, err = pipeline(log.Bounded(), sink).Start(context.Background(), config)
					wantNamed(t, err, []error{state.ErrNoSpace}, c.words)
				} else {
					must(t, lo.T2(audit(t, config.Dir)).B)
				}

				must(t, os.RemoveAll(ballast))
				job, err = pipeline(log.Bounded(), sink).Run(context.Background(), config)
				must(t, err)
				must(t, job.Close())
				if job.RunStats().Records > records-before {
					t.Errorf("%d records were read again", job.RunStats().Records)
				}
				wantState(t, config.Dir, records, true)
				equal(t, "the sink's rows", delivered(t, d.Dir), soldIn(records))
			})
		}
	})
}

func TestARestoreThatRunsOutOfRoomLeavesNothing(t *testing.T) {
	disk.Isolate(t, func(t *testing.T) {
		backup, d := specimen(t)["backup/file"], disk.New(t, 160, 1024)
		takeBytes(t, d.Dir, 64<<20+512<<10)
		wantNamed(t, trident.Restore(t.Context(), stateIn(d.Dir), bytes.NewReader(backup)), []error{state.ErrNoSpace}, "MiB free")
		if _, err := os.Stat(stateIn(d.Dir)); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("the folder is left: %v", err)
		}
	})
}
