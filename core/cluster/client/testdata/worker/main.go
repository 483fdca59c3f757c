// Worker is a small topology whose flags choose how it behaves and misbehaves.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/core/provider"
)

var (
	say      = flag.String("say", "tick", "what the bolt prints for each tuple")
	limit    = flag.Int("limit", 0, "end the input after so many tuples, and exit")
	from     = flag.String("from", "numbers", "the component that the bolt reads")
	input    = flag.String("input", "", "a file to open before joining")
	alone    = flag.Bool("alone", false, "do not join the cluster")
	crashIf  = flag.String("crash-if", "", "panic as a worker while this file exists")
	stallIf  = flag.String("stall-if", "", "as a worker, never join if this file exists")
	stubborn = flag.Bool("stubborn", false, "neither exit when killed nor heed SIGTERM")
	linger   = flag.Bool("linger", false, "stay once the input has ended")
	key      = flag.String("key", "", "keep state under this key, in place of running a topology")
)

type numbers struct{ n int }

func (s *numbers) Open(*core.Task) error { return nil }

func (s *numbers) Next(out *core.SpoutCollector) error {
	s.n++
	if s.n == *limit {
		return io.EOF
	}
	time.Sleep(20 * time.Millisecond)
	return out.Emit(int64(s.n))
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	if os.Getenv("GALE_CHECK") == "" {
		fmt.Println("began", os.Getpid())
		if _, err := os.Stat(*crashIf); err == nil {
			panic("the fuse has blown")
		}
		if _, err := os.Stat(*stallIf); err == nil {
			time.Sleep(time.Hour)
		}
	}
	if *input != "" {
		if _, err := os.Stat(*input); err != nil {
			log.Fatal(err)
		}
	}
	if *stubborn {
		signal.Ignore(syscall.SIGTERM)
		defer time.Sleep(time.Hour)
	}
	run := runTopology
	if *key != "" {
		run = keepState
	}
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
	fmt.Println("ended in good order")
}

func runTopology(ctx context.Context) error {
	b := core.NewBuilder("worker")
	b.Spout("numbers", func() core.Spout { return new(numbers) }).Output("n")
	b.BasicBolt("print", func() core.Bolt {
		return core.BoltFunc(func(in core.Tuple, _ *core.Collector) error {
			_, err := fmt.Println(*say, in.Field("n"))
			return err
		})
	}).From(*from, core.Shuffle()).Executors(3).Tasks(4)
	topology, err := b.Build()
	if err != nil {
		return err
	}
	var config core.Config
	if !*alone {
		config.Cluster = cluster.FromEnv()
	}
	job, err := topology.Start(ctx, config)
	if err != nil {
		return err
	}
	if job.WaitFinished() && !*linger {
		return job.Stop(ctx)
	}
	return job.Wait()
}

// keepState adds an entry to the log in each epoch, and serves the log as the table "log".
func keepState(ctx context.Context) error {
	worker, err := cluster.FromEnv().Join(ctx, provider.Program{Name: "worker", Check: func(_ string, newest []byte) error {
		if newest != nil && string(newest) != *key {
			return fmt.Errorf("the stored state has the key %s, and the pipeline %s", newest, *key)
		}
		return nil
	}})
	if err != nil {
		return err
	}
	defer worker.Close()
	for {
		epoch, err := worker.Next(ctx)
		if err != nil {
			return nil
		}
		storage := epoch.Storage()
		_, entries, err := storage.Log.Read(ctx)
		if err == nil && epoch.Self() == 0 {
			entries = append(entries, provider.Entry{Number: uint64(len(entries) + 1), Data: []byte(*key)})
			if err = storage.Blobs.Put(ctx, "blob", func(io.Writer) error { return nil }); err == nil {
				err = storage.Log.Append(ctx, entries[len(entries)-1])
			}
		}
		if err != nil {
			continue
		}
		routes := http.NewServeMux()
		routes.HandleFunc("/api/rows/{table}", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Gale-Txid", fmt.Sprint(len(entries)))
			switch r.PathValue("table") {
			case "log":
				fmt.Fprint(w, strings.Repeat(fmt.Sprintf("{\"key\":%q}\n", *key), len(entries)))
			case "torn":
				fmt.Fprintln(w, "{}")
				http.NewResponseController(w).Flush()
				panic(http.ErrAbortHandler)
			default:
				http.Error(w, `{"error":"there is no such table"}`, http.StatusNotFound)
			}
		})
		worker.Serve(routes)
		if *limit > 0 {
			worker.Report(provider.Condition{State: "finished"})
			worker.Linger(ctx)
			return nil
		}
		worker.Report(provider.Condition{State: "running"})
		select {
		case <-epoch.Draining():
		case <-epoch.Context().Done():
		}
	}
}
