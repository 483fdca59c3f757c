package file_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

// runCopy copies root/in to the folder root/out.
func runCopy(ctx context.Context, root, state string, rows int) error {
	t := trident.New("copy")
	t.Stream("in", file.Lines(filepath.Join(root, "in")), format.JSON[number]()).To("out", file.Folder(filepath.Join(root, "out"), file.Every(0)))
	job, err := t.Run(ctx, trident.Config{Dir: filepath.Join(root, state), BatchRows: rows, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	return job.Close()
}

func writeNumbers(root string, n int) {
	lines := lo.Times(n, func(i int) string { return fmt.Sprintf("{\"n\":%d}\n", i) })
	lo.Must0(os.WriteFile(filepath.Join(root, "in"), []byte(strings.Join(lines, "")), 0o600))
}

func TestJobOutlivesAFailureAroundAWrite(t *testing.T) {
	for _, at := range []string{"sink/before-write", "folder/write", "folder/rename", "sink/after-write"} {
		t.Run(at, func(t *testing.T) {
			var hits atomic.Int32
			defer failpoint.Set(func(step string) error {
				return lo.Ternary(step == at && hits.Add(1) <= 2, errors.New("injected"), nil)
			})()
			root := t.TempDir()
			writeNumbers(root, 100)
			lo.Must0(runCopy(t.Context(), root, "state", 30))
			equal(t, consume(t, filepath.Join(root, "out")), lo.Range(100))
			equal(t, hits.Load() > 0, true)
		})
	}
}

func TestStateAndFolderThatDoNotBelongTogetherAreRefused(t *testing.T) {
	root := t.TempDir()
	at := func(name string) string { return filepath.Join(root, name) }
	refused := func(state, why string) {
		t.Helper()
		err := runCopy(t.Context(), root, state, 0)
		wantError(t, err, why)
		equal(t, errors.Is(err, trident.ErrMarker), true)
	}
	writeNumbers(root, 2)
	lo.Must0(runCopy(t.Context(), root, "state", 0))
	lo.Must0(errors.Join(os.CopyFS(at("old state"), os.DirFS(at("state"))), os.CopyFS(at("old out"), os.DirFS(at("out")))))
	writeNumbers(root, 4)
	lo.Must0(runCopy(t.Context(), root, "state", 0))
	equal(t, consume(t, at("out")), lo.Range(4))

	writeNumbers(root, 6)
	refused("wiped", "the state was wiped")
	refused("old state", "the state is an older copy")
	lo.Must0(runCopy(t.Context(), root, "state", 0))
	equal(t, consume(t, at("out")), []int{4, 5})

	lo.Must0(os.RemoveAll(at("out")))
	refused("state", "it has no marker")
	lo.Must0(errors.Join(os.RemoveAll(at("out")), os.Rename(at("old out"), at("out"))))
	refused("state", "one of the two is an older copy")
}

const childEnv = "GALE_TEST_COPY"

// copyAsChild prints each step of its sink, and waits there until it is told to go on.
func copyAsChild(root string) {
	failpoint.Set(func(step string) (err error) {
		if strings.HasPrefix(step, "folder/") || strings.HasPrefix(step, "sink/") {
			fmt.Println(step)
			_, err = os.Stdin.Read(make([]byte, 1))
		}
		return err
	})
	lo.Must0(runCopy(context.Background(), root, "state", 50))
	os.Exit(0)
}

func TestKilledWhileAConsumerTakesFiles(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	const kills, rowsPerRun = 30, 1000
	root, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	out := filepath.Join(root, "out")
	var got []int
	killed, rows := 0, 0
	for run := 0; killed < kills; run++ {
		if run == 10*kills {
			t.Fatalf("only %d of %d runs were killed", killed, run)
		}
		rows += rowsPerRun
		writeNumbers(root, rows)
		child := exec.CommandContext(t.Context(), os.Args[0])
		child.Env, child.Stderr = append(os.Environ(), childEnv+"="+root), os.Stderr
		goOn, steps := lo.Must(child.StdinPipe()), bufio.NewScanner(lo.Must(child.StdoutPipe()))
		lo.Must0(child.Start())
		for left := random.IntN(26); steps.Scan(); left-- {
			got = append(got, consume(t, out)...)
			// Half of the kills land on a step, and half at some moment after it.
			if left > 0 || run%2 == 0 {
				lo.Must(goOn.Write([]byte{0}))
			}
			if left == 0 {
				<-time.After(time.Duration(random.IntN(500)) * time.Microsecond)
				lo.Must0(child.Process.Kill())
				break
			}
		}
		err := child.Wait()
		if !child.ProcessState.Exited() {
			killed++
		} else if err != nil {
			t.Fatal(err)
		}
		got = append(got, consume(t, out)...)
	}
	equal(t, len(got) > 0, true)
	lo.Must0(runCopy(t.Context(), root, "state", 0))
	got = append(got, consume(t, out)...)
	equal(t, len(got), rows)
	for i, n := range got {
		if n != i {
			t.Fatalf("row %d is %d", i, n)
		}
	}
	equal(t, names(out), bookkeeping)
}
