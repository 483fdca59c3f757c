package durability

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sys/unix"

	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/internal/limits"
	"github.com/galestream/gale/test/durability/disk"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

var cuts = flag.Int("cuts", 16, "how many times the power is cut")

const (
	lifeEnv      = "GALE_TEST_LIFE"
	roundRecords = 3000
)

// cutSteps are those that a job passes again and again.
var cutSteps = strings.Fields(`state/delta-written state/before-commit state/after-commit state/sync-folder state/trimmed
	state/flush-page state/flush-image state/flush-manifest state/flush-drop state/truncate state/truncated
	sink/after-write folder/sync-file folder/sync folder/rename`)

// A life is one process that runs the job. It stops itself, for the cut, a delay after it
// has reached a step with so many commits made. Without the step it goes on a little further.
type life struct {
	Dir           string
	Memory        int64
	Tasks, Commit int
	Step          string
	Delay         time.Duration
	// Killed leaves the power on, so the next life sees writes that a later cut may yet drop.
	Killed bool
}

func drawLife(rng *rand.Rand, dir string) life {
	l := life{
		Dir: dir, Memory: 1 << (17 + rng.IntN(6)), Tasks: 1 + rng.IntN(3),
		Commit: 1 + rng.IntN(1<<rng.IntN(7)), Step: cutSteps[rng.IntN(len(cutSteps))], Killed: rng.IntN(6) == 0,
	}
	if rng.IntN(5) == 0 {
		l.Commit, l.Step = 0, []string{"state/create-marker", "state/create-head", "state/epoch-raised", "state/recover"}[rng.IntN(4)]
	}
	// A delay moves the cut to where there is no step, such as into Badger.
	if rng.IntN(2) == 0 {
		l.Delay = time.Duration(rng.IntN(5000)) * time.Microsecond
	}
	return l
}

func stateIn(dir string) string  { return filepath.Join(dir, "job", "state") }
func outputIn(dir string) string { return filepath.Join(dir, "job", "output") }

func blobsIn(dir string) []string {
	return lo.Must(filepath.Glob(filepath.Join(stateIn(dir), "badger", "*.blob")))
}

// live prints a line for each commit that has been acknowledged, and for each blob whose name is being synced.
func (l life) live(t *testing.T) {
	limits.Retention.Bytes = 4 << 10 // so that the outbox is trimmed again and again
	stop := sync.OnceFunc(func() { lo.Must0(unix.Kill(os.Getpid(), unix.SIGSTOP)) })
	var mu sync.Mutex
	commits := 0
	failpoint.Set(func(step string) error {
		mu.Lock()
		defer mu.Unlock()
		switch step {
		case "state/after-commit":
			commits++
			fmt.Println("committed")
		case "state/sync-folder":
			fmt.Println(strings.Join(blobsIn(l.Dir), "\n"))
		}
		if due := commits >= l.Commit && step == l.Step || commits > l.Commit+8; due && l.Delay == 0 {
			stop()
		} else if due {
			time.AfterFunc(l.Delay, stop)
		}
		return nil
	})
	job, err := pipeline(input(roundRecords).Bounded(), file.Folder(outputIn(l.Dir), file.Every(0))).Run(context.Background(),
		trident.Config{Dir: stateIn(l.Dir), Memory: l.Memory, Parallelism: l.Tasks, BatchRows: 40, Finish: true, Retries: -1})
	must(t, err)
	if l.Delay > 0 { // closing flushes and compacts
		time.AfterFunc(50*l.Delay, stop)
	}
	must(t, job.Close())
	fmt.Println("finished")
	stop()
	select {}
}

// cut runs the life, cuts the power under it, and boots. It returns the lines that it printed.
func (l life) cut(t *testing.T, d *disk.Disk, rng *rand.Rand) (said []string) {
	named := blobsIn(d.Dir)
	var out bytes.Buffer
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), lifeEnv+"="+string(lo.Must(json.Marshal(l)))), &out, &out
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL}
	must(t, cmd.Start())
	for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
		err = unix.Waitid(unix.P_PID, cmd.Process.Pid, new(unix.Siginfo), unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
	}
	if rng.IntN(3) == 0 {
		d.Leak(rng)
	}
	var cut disk.Cut
	if !l.Killed {
		cut = d.Cut()
	}
	_ = cmd.Process.Kill() // the status says whether it had died before
	err := cmd.Wait()
	if cmd.ProcessState.Exited() {
		t.Fatalf("the job failed: %v\n%s", err, lo.Substring(out.String(), -3000, 3000))
	}
	said = strings.Split(out.String(), "\n")
	if l.Killed {
		return said
	}
	d.Boot(cut)
	// Syncing a new file makes ext4 keep its name too, which other file systems need not do.
	for _, blob := range lo.Without(blobsIn(d.Dir), append(named, said...)...) {
		must(t, os.Remove(blob))
	}
	return said
}

// delivered returns the rows in the files that the sink has published.
func delivered(t *testing.T, dir string) []sold {
	rows := []sold{}
	for _, name := range lo.Must(filepath.Glob(filepath.Join(outputIn(dir), "*.jsonl"))) {
		for line := range bytes.Lines(lo.Must(os.ReadFile(name))) {
			rows = append(rows, sold{})
			must(t, json.Unmarshal(line, &rows[len(rows)-1]))
		}
	}
	return rows
}

// auditCopy leaves the folder as the cut left it, for the next life.
func auditCopy(t *testing.T, dir string) trident.Stats {
	copied := t.TempDir()
	defer func() { must(t, os.RemoveAll(copied)) }()
	if _, err := os.Stat(dir); err == nil {
		must(t, exec.Command("cp", "-a", dir+"/.", copied).Run())
	}
	stats, err := audit(t, copied)
	if !errors.Is(err, trident.ErrNoState) {
		must(t, err)
	}
	return stats
}

func TestPowerCutsLoseNoCommitAndNoRow(t *testing.T) {
	if order := os.Getenv(lifeEnv); order != "" {
		var l life
		must(t, json.Unmarshal([]byte(order), &l))
		l.live(t)
	}
	disk.Isolate(t, func(t *testing.T) {
		d, rng := disk.New(t, 512, 4096), rand.New(rand.NewPCG(*seed, 0))
		var l life
		var txid uint64
		var made, commits, rounds int
		defer func() {
			t.Logf("seed %d: %d cuts, %d commits, %d jobs run to their end; the last life was %+v", *seed, made, commits, rounds, l)
		}()
		for finished := false; made < *cuts || !finished; made += lo.Ternary(l.Killed, 0, 1) {
			l = drawLife(rng, d.Dir)
			if made >= *cuts {
				l.Commit, l.Killed = roundRecords, false
			}
			said := l.cut(t, d, rng)
			acknowledged, stats := lo.Count(said, "committed"), auditCopy(t, stateIn(d.Dir))
			if stats.Txid < txid+uint64(acknowledged) {
				t.Fatalf("txid %d was acknowledged, and the state is at %d", txid+uint64(acknowledged), stats.Txid)
			}
			txid, commits = stats.Txid, commits+acknowledged
			got, want := delivered(t, d.Dir), soldIn(stats.Records)
			finished = slices.Contains(said, "finished")
			if !finished {
				equal(t, "the sink's rows", got, want[:min(len(got), len(want))])
				continue
			}
			equal(t, "the end", []any{stats.Records, stats.Finished, got}, []any{int64(roundRecords), true, want})
			txid, rounds = 0, rounds+1
			must(t, os.RemoveAll(filepath.Dir(stateIn(d.Dir))))
			d.Sync()
		}
	})
}

func TestPowerCutsLeaveARestoreWholeOrNoStore(t *testing.T) {
	disk.Isolate(t, func(t *testing.T) {
		backup, d := specimen(t)["backup/file"], disk.New(t, 256, 4096)
		restore := func() error { return trident.Restore(t.Context(), stateIn(d.Dir), bytes.NewReader(backup)) }
		var during []disk.Cut
		rng, hits := rand.New(rand.NewPCG(*seed, 0)), map[string]int{}
		stop := failpoint.Set(func(step string) error {
			hits[step]++
			if step == "state/restore-move" || rng.IntN(hits[step]*hits[step]) == 0 {
				during = append(during, d.Cut())
			}
			return nil
		})
		must(t, restore())
		stop()
		d.Boot(d.Cut())
		wantState(t, stateIn(d.Dir), specimenRecords, false)
		for _, cut := range during {
			d.Boot(cut)
			if _, err := audit(t, stateIn(d.Dir)); errors.Is(err, trident.ErrNoState) {
				must(t, restore())
			}
			wantState(t, stateIn(d.Dir), specimenRecords, false)
		}
		t.Logf("seed %d: %d cuts", *seed, len(during)+1)
	})
}
