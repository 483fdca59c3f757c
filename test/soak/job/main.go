// Job is the program that the soak runs. It keeps each kind of state that is meant to be let go of again.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	_ "net/http/pprof" // to find what a failed soak has kept
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/kafka"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

var (
	broker    = flag.String("broker", "", "Kafka's address")
	topics    = flag.String("topics", "", "what the topics' names begin with")
	dir       = flag.String("dir", "", "the folder for state, if it runs alone")
	urls      = flag.String("urls", "", "a folder in which to leave the URL of /usage, under the process id")
	batchRows = flag.Int("batch-rows", 0, "the most records in a batch")
	memory    = flag.Int64("memory", 0, "the tables' budget in bytes")
)

type visit struct {
	Time       time.Time
	User, Page string
	Bytes      int64
}

// inputClock is the latest time of a row, so that what expires does not depend on the machine's speed.
type inputClock struct{ nanos atomic.Int64 }

func (c *inputClock) see(t time.Time) {
	for now := c.nanos.Load(); t.UnixNano() > now && !c.nanos.CompareAndSwap(now, t.UnixNano()); {
		now = c.nanos.Load()
	}
}

func (c *inputClock) Now() time.Time { return time.Unix(0, c.nanos.Load()) }

// AfterFunc never calls: only input moves the clock, and that starts a batch by itself.
func (*inputClock) AfterFunc(time.Duration, func()) func() bool { return func() bool { return true } }

func build(clock *inputClock) *trident.Topology {
	t, brokers := trident.New("soak"), []string{*broker}
	t.DeadLettersTo("letters", kafka.Sink(brokers, *topics+"letters"))
	visits := t.Stream("visits", kafka.Topic(brokers, *topics+"visits"), format.JSON[visit]()).
		EventTime("time", time.Second, trident.IdleAfter(time.Hour)).
		Each(ops.Row(func(_ context.Context, v visit, emit func(struct{})) error {
			clock.see(v.Time)
			if v.Bytes < 0 {
				return ops.Reject(errors.New("a size below zero"))
			}
			emit(struct{}{})
			return nil
		}))

	pages := visits.GroupBy("page").PersistentAggregate("pages", ops.Count(), ops.Sum("bytes"))
	t.DRPC("page").StateQuery(pages, "args").Return()

	byUser := visits.GroupBy("user")
	byUser.PersistentAggregate("users", ops.Count(), ops.Sum("bytes")).Expire(time.Hour).TopN("heaviest", 10, "sum")
	byUser.Distinct("seen", time.Hour).Project("user").To("arrivals", kafka.Sink(brokers, *topics+"arrivals"))
	byUser.Window(ops.Session(time.Minute)).PersistentAggregate("sessions", ops.Count()).Keep(time.Minute)

	seconds := visits.GroupBy("page").Window(ops.Tumbling(time.Second)).PersistentAggregate("seconds", ops.Count()).Keep(time.Minute)
	seconds.TopN("busiest", 10, "count")
	seconds.Closed().Window(ops.Sliding(10*time.Minute, time.Minute)).PersistentAggregate("spans", ops.Sum("count")).Keep(time.Hour).
		Closed().To("spans", kafka.Sink(brokers, *topics+"spans"))
	return t
}

// serveUsage tells what only the process itself knows.
func serveUsage(job *trident.Job) error {
	http.HandleFunc("/usage", func(w http.ResponseWriter, _ *http.Request) {
		var memory runtime.MemStats
		runtime.GC()
		runtime.GC() // the second empties the pools
		runtime.ReadMemStats(&memory)
		usage := map[string]any{"url": job.URL(), "heap": memory.HeapAlloc, "objects": memory.HeapObjects, "goroutines": runtime.NumGoroutine()}
		_ = json.NewEncoder(w).Encode(usage) // the test notices
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	go func() { log.Fatal(http.Serve(listener, nil)) }()
	return os.WriteFile(filepath.Join(*urls, fmt.Sprint(os.Getpid())), fmt.Appendf(nil, "http://%s/usage", listener.Addr()), 0o600)
}

func run(ctx context.Context) error {
	var clock inputClock
	job, err := build(&clock).Start(ctx, trident.Config{
		Dir: *dir, Cluster: cluster.FromEnv(), HTTP: "127.0.0.1:0", BatchRows: *batchRows, Memory: *memory, Clock: &clock,
	})
	if err != nil {
		return err
	}
	if err := serveUsage(job); err != nil {
		return errors.Join(err, job.Close())
	}
	return errors.Join(job.Wait(), job.Close())
}

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
