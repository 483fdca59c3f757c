// Reads times lookups in a job that ingests as fast as it can, with durable commits:
// of any key over HTTP from another process, and of a hot key with trident.Get.
//
//	cd bench && go run ./reads
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/bench/internal/process"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

func main() {
	span := flag.Duration("time", 10*time.Second, "how long each kind of read is timed")
	parent := flag.String("dir", ".", "where the state goes; on a disk, not in memory, or commits cost nothing")
	parallelism := flag.Int("parallelism", 0, "tasks in each stage; 0 is the job's default")
	url := flag.String("client", "", "be the client of the job at this URL")
	keys := flag.Int("keys", 0, "how many keys that job has")
	flag.Parse()
	if *url != "" {
		if err := lookUps(os.Stdout, *url, *keys, *span); err != nil {
			log.Fatal(err)
		}
		return
	}
	// The settings that docs/http.md advises for a job that serves reads.
	runtime.GOMAXPROCS(2*runtime.NumCPU() + 4)
	dir, err := os.MkdirTemp(*parent, ".run-")
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(measure(os.Stdout, dir, *parallelism, *span, 1000, 1_000_000), os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
}

type bench struct {
	dir, client       string
	parallelism, keys int
	span              time.Duration

	job   *trident.Job
	users *trident.Table
}

func measure(w io.Writer, dir string, parallelism int, span time.Duration, keyCounts ...int) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	client, err := process.Build(dir, "github.com/galestream/gale/bench/reads")
	if err != nil {
		return err
	}
	fmt.Fprint(w, "| Keys | Read | Reads | p50 | p99 | Million rows/s meanwhile |\n|---|---|---|---|---|---|\n")
	for _, keys := range keyCounts {
		b := &bench{dir: dir, client: client, parallelism: parallelism, keys: keys, span: span}
		if err := b.run(w); err != nil {
			return fmt.Errorf("at %d keys: %w", keys, err)
		}
	}
	return nil
}

func (b *bench) run(w io.Writer) (err error) {
	t := trident.New("reads")
	b.users = t.Stream("events", newEndless(b.keys), format.JSON[event]()).GroupBy("user").PersistentAggregate("users", ops.Count(), ops.Sum("bytes"))
	b.job, err = t.Start(context.Background(), trident.Config{
		Dir: filepath.Join(b.dir, fmt.Sprint("state-", b.keys)), HTTP: ":0", Background: true,
		Parallelism: b.parallelism, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.job.Close(), b.job.Wait()) }()
	for b.job.Stats().Records < int64(b.keys) {
		select {
		case <-b.job.Done():
			return errors.New("the job stopped")
		case <-time.After(10 * time.Millisecond):
		}
	}
	for _, kind := range []struct {
		name string
		time func() (timings, error)
	}{{"none", b.idle}, {"HTTP", b.overHTTP}, {"Get", b.inProcess}} {
		before, began := b.job.Stats().Records, time.Now()
		got, err := kind.time()
		if err != nil {
			return err
		}
		rate := float64(b.job.Stats().Records-before) / 1e6 / time.Since(began).Seconds()
		fmt.Fprintf(w, "| %d | %s | %d | %v | %v | %.2f |\n", b.keys, kind.name, got.Reads, got.P50, got.P99, rate)
	}
	return nil
}

func (b *bench) idle() (timings, error) {
	time.Sleep(b.span)
	return timings{}, nil
}

func (b *bench) overHTTP() (got timings, _ error) {
	client := exec.Command(b.client, "-client", b.job.URL(), "-keys", fmt.Sprint(b.keys), "-time", b.span.String())
	client.Stderr = os.Stderr
	text, err := client.Output()
	if err == nil {
		err = json.Unmarshal(text, &got)
	}
	return got, err
}

// inProcess reads in bursts, since a loop without a pause would take a core from ingest.
func (b *bench) inProcess() (timings, error) {
	const burst = 500
	var took []time.Duration
	ctx, key := context.Background(), user(0)
	for end := time.Now().Add(b.span); len(took) == 0 || time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		for range burst {
			start := time.Now()
			got, _, err := trident.Get[row](ctx, b.users, key)
			took = append(took, time.Since(start))
			if err = errors.Join(err, got.check()); err != nil {
				return timings{}, err
			}
		}
	}
	return summarise(took), nil
}
