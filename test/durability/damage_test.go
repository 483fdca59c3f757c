package durability

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/state"
	"github.com/galestream/gale/trident"
)

var harms = flag.Int("harms", 12, "how many times each of the tests of damage does some")

// harm returns a file's content after some damage, or nil if it is deleted.
func harm(rng *rand.Rand, sound []byte) (how string, _ []byte) {
	data, size := bytes.Clone(sound), len(used(sound))
	// Headers and footers are small, and trusted the most.
	near := rng.IntN(min(size, 64))
	at := []int{rng.IntN(size), rng.IntN(size), near, size - 1 - near}[rng.IntN(4)]
	run := data[at:min(size, at+1+rng.IntN(1<<rng.IntN(13)))]
	switch rng.IntN(10) {
	case 0:
		return "deleted", nil
	case 1:
		return "emptied", []byte{}
	case 2, 3:
		return fmt.Sprint("cut at ", at), data[:at]
	case 4:
		clear(run)
		return fmt.Sprint(len(run), " zeros at ", at), data
	case 5, 6:
		for i := range run {
			run[i] ^= byte(1 + rng.IntN(255))
		}
		return fmt.Sprint(len(run), " bytes changed at ", at), data
	}
	data[at] ^= 1 << rng.IntN(8)
	return fmt.Sprint("a bit flipped at ", at), data
}

// eachHarm damages one file at a time, of each kind in turn. try reports whether that was refused.
func eachHarm(t *testing.T, sound files, try func(t *testing.T, name string, f files) (refused bool)) {
	byKind := lo.GroupBy(lo.Filter(sound.names(), func(name string, _ int) bool { return len(sound[name]) > 0 }), kindOf)
	kinds, tried, refused := slices.Sorted(maps.Keys(byKind)), map[string]int{}, map[string]int{}
	for i := range *harms {
		rng, kind, f := rand.New(rand.NewPCG(*seed, uint64(i))), kinds[i%len(kinds)], maps.Clone(sound)
		name, how := byKind[kind][rng.IntN(len(byKind[kind]))], ""
		how, f[name] = harm(rng, f[name])
		if f[name] == nil {
			delete(f, name)
		}
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			defer func() {
				if t.Failed() {
					t.Logf("seed %d: %s: %s", *seed, name, how)
				}
			}()
			tried[kind]++
			if try(t, name, f) {
				refused[kind]++
			}
		})
	}
	t.Logf("seed %d: damaged %v; refused %v; the rest gave the exact answer", *seed, tried, refused)
	if len(refused) == 0 {
		t.Error("no damage mattered")
	}
}

// wantNamed checks that an error is of one of some classes, and has one of some names.
func wantNamed(t *testing.T, err error, classes []error, names ...string) {
	t.Helper()
	if err == nil || !slices.ContainsFunc(classes, func(class error) bool { return errors.Is(err, class) }) ||
		!slices.ContainsFunc(names, func(name string) bool { return strings.Contains(err.Error(), name) }) {
		t.Fatalf("got %q, want one of %q that names one of %q", err, classes, names)
	}
}

func TestADamagedStoreIsRefusedOrExact(t *testing.T) {
	for _, store := range []string{"closed", "crashed"} {
		t.Run(store, func(t *testing.T) {
			eachHarm(t, specimen(t).under(store), func(t *testing.T, name string, f files) bool {
				names := []string{path.Base(name)}
				if kind := kindOf(name); kind == ".mem" || kind == "MANIFEST" {
					// Badger takes a broken end of these for a write that a crash cut short, so only what is lost can be named.
					names = append(names, " missing")
				}
				stats, read := audit(t, f.folder(t))
				if read == nil {
					equal(t, "the records read", stats.Records, specimenRecords)
				}
				dir := f.folder(t)
				ran := finish(t, trident.Config{Dir: dir})
				if ran == nil {
					stats, ran = audit(t, dir)
					equal(t, "the records read in the end", stats.Records, allRecords)
				}
				if read == nil {
					must(t, ran)
				}
				for _, err := range lo.Compact([]error{read, ran}) {
					wantNamed(t, err, []error{state.ErrCorrupt}, names...)
				}
				return read != nil
			})
		})
	}
}

func TestADamagedBackupIsRefusedOrExact(t *testing.T) {
	eachHarm(t, specimen(t).under("backup"), func(t *testing.T, name string, f files) bool {
		dir := t.TempDir()
		err := trident.Restore(t.Context(), dir, bytes.NewReader(f[name]))
		if err == nil {
			wantState(t, dir, specimenRecords, false)
			return false
		}
		wantNamed(t, err, []error{trident.ErrBackup, state.ErrFormat}, "frame ", "does not begin", "its versions", "has format")
		equal(t, "the files left", len(lo.Must(os.ReadDir(dir))), 0)
		return true
	})
}

func TestADamagedClusterIsRefusedOrExact(t *testing.T) {
	sound := specimen(t).under("cluster")
	eachHarm(t, sound, func(t *testing.T, name string, f files) bool {
		names := []string{strings.TrimPrefix(name, "blobs/")}
		if !strings.HasPrefix(name, "blobs/") {
			names = []string{lo.Ternary(f[name] == nil, "follows txid", "entry "+strings.TrimLeft(path.Base(name), "0")+" ")}
			if name == slices.Max(sound.names()) {
				names = append(names, "the newest entry")
			}
		}
		c, before, after := f.cluster(t, 2), t.TempDir(), t.TempDir()
		read := trident.Checkout(t.Context(), c.Storage(), before)
		// A log without its last entry is a sound one that ends earlier. It is for the log's store to notice that.
		if read == nil && (f[name] != nil || name != slices.Max(sound.names())) {
			wantState(t, before, specimenRecords, false)
		}
		ran := finish(t, workersOf(c, "a", "b")...)
		if read == nil {
			must(t, errors.Join(ran, trident.Checkout(t.Context(), c.Storage(), after)))
			wantState(t, after, allRecords, true)
			return false
		}
		wantNamed(t, read, []error{state.ErrLost, state.ErrFormat}, names...)
		// A worker that hears of another's failure has only its text.
		wantNamed(t, ran, []error{ran}, names...)
		return true
	})
}
