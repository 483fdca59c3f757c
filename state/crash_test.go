package state

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/state/internal/codec"
)

const (
	crashBatches = 6
	crashStatus  = 86
)

// crashChanges is large enough for a delta to be a file, and for a flush to logState several of Badger's transactions.
func crashChanges(txid uint64) pairs {
	n := int(txid) * 100
	changes := numbered(n, n+400, strings.Repeat(fmt.Sprint(txid), 3000))
	maps.Copy(changes, numbered(n-150, n-50, deleted))
	return changes
}

// resume runs the batches that the store in dir lacks, and checks the table before and after.
func resume(t *testing.T, dir string, memory int64) {
	j := &job{t: t, dir: dir, memory: memory}
	j.open()
	defer j.store.Close()
	txid := uint64(1)
	for ; txid <= j.store.Head().Batch.Txid; txid++ {
		j.want = j.want.with(crashChanges(txid))
	}
	for j.check(); txid <= crashBatches; txid++ {
		j.run(crashChanges(txid))
	}
	j.flushAll()
	j.check()
	if pages, deltas := len(storedKeys(t, j.store, codec.KindPage)), len(storedKeys(t, j.store, codec.KindDelta)); deltas != 0 || pages != j.pageChunks() {
		t.Errorf("Badger has %d chunks of deltas and %d of pages, want none and %d", deltas, pages, j.pageChunks())
	}
}

func TestAProcessMayDieAtEveryStep(t *testing.T) {
	if order := os.Getenv("GALE_TEST_CRASH"); order != "" {
		dieDuring(t, order)
	}
	// Each process takes over the folder that the last one died in.
	for _, deaths := range [][]string{
		{"create-marker 1", "create-head 1", "epoch-raised 1", "before-delta 1", "delta-written 1", "before-commit 1", "after-commit 1", "recover 1"},
		{"flush-page 250", "flush-manifest 200", "flush-drop 100", "truncate 1", "truncated 1"},
	} {
		dir := t.TempDir()
		for _, death := range deaths {
			cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
			cmd.Env = append(os.Environ(), fmt.Sprintf("GALE_TEST_CRASH=state/%s %q", death, dir))
			out, err := cmd.CombinedOutput()
			if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != crashStatus {
				t.Fatalf("the process did not die at %s: %v\n%s", death, err, out)
			}
		}
		resume(t, dir, 0)
	}
}

func dieDuring(t *testing.T, order string) {
	var (
		step, dir string
		hits      int
	)
	_, err := fmt.Sscanf(order, "%s %d %q", &step, &hits, &dir)
	must(t, err)
	failpoint.Set(func(hit string) error {
		if hit == step {
			hits--
			if hits == 0 {
				os.Exit(crashStatus)
			}
		}
		return nil
	})
	resume(t, dir, 200<<10)
	t.Fatal("the step was not reached")
}
