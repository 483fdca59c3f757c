//go:build linux

package systemtest

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/core/cluster/client"
	"github.com/galestream/gale/test/devtest"
	"github.com/galestream/gale/test/kafkatest"
	"github.com/galestream/gale/test/pgtest"
)

var (
	faults = flag.Int("faults", 0, "how many kills and pauses the chaos run has at least; by default, one of each kind")
	seed   = flag.Uint64("seed", 1, "chooses the faults and their times")
)

// lease is the shortest that etcd gives, for pace. A busy machine then adds faults of its own, which the job must outlive too.
const lease = 2 * time.Second

const lotteryName = "lottery"

// chaos is a cluster that runs the program in the folder lottery, and the servers that it reads and writes.
type chaos struct {
	*rig
	feed   *feed
	broker *kafkatest.Node
	// database is nil without GALE_TEST_POSTGRES.
	database *pgtest.Server
	// topics has those of the sinks, by the program's flags.
	topics map[string]string

	nimbuses []*daemon
	sites    []*site

	reads *reads
	// inTopic is the largest event that a consumer of the sink has seen.
	inTopic atomic.Int64
	// background has the readers, until stop is called.
	background sync.WaitGroup
	stop       func()
}

type daemon struct {
	*devtest.Process
	command []string
}

// A site is a supervisor with one slot.
type site struct {
	daemon
	name, url string
	// state is its worker's folder.
	state string
	// losses counts the workers that this life of the supervisor has lost.
	losses int
}

// After each round of faults the job has to move again, so that none is wasted on a job that is stuck.
// The test is not parallel: beside other clusters on a busy machine, its short leases would never hold.
func TestChaos(t *testing.T) {
	c := newChaos(t)
	s, began := newSchedule(c), time.Now()
	t.Logf("seed %d; Apache Kafka: %v; PostgreSQL: %v", *seed, kafkatest.Real(), c.database != nil)
	var waits []time.Duration
	for c.goesOn(); !s.done(); {
		s.round()
		mended := time.Now()
		c.goesOn()
		waits = append(waits, time.Since(mended).Round(time.Millisecond))
	}
	took := time.Since(began)
	epochs := c.complete().Epoch
	c.goesOn()
	c.exact()

	slices.Sort(waits)
	t.Logf("%d kills and pauses in %v; before %d of them, the job had been seen to commit since the fault before:\n%s",
		s.counted, took.Round(time.Second), s.onTheMove, list(s.struck))
	t.Logf("after each of %d rounds, new input reached the tables and the sinks: in %v at the median, and %v at most", len(waits), waits[len(waits)/2], waits[len(waits)-1])
	t.Logf("%d events and %d epochs; %v", c.feed.written(), epochs, c.reads)
	t.Logf("how workers ended:\n%s", list(c.exits()))
}

func list(counts map[string]int) string {
	return strings.Join(lo.Map(slices.Sorted(maps.Keys(counts)), func(key string, _ int) string { return fmt.Sprintf("%5d %s", counts[key], key) }), "\n")
}

func newChaos(t *testing.T) *chaos {
	c := &chaos{rig: newRig(t, options{})}
	// The broker too is to notice soon that it has been away.
	c.broker = kafkatest.Private(t, kafkatest.Security{}, "broker.heartbeat.interval.ms=500", "broker.session.timeout.ms=3000")
	c.feed = c.topicOn(c.broker.Broker)
	c.topics = map[string]string{"output": c.feed.output[1], "closed": c.broker.Topic(2)}
	args := slices.Concat(c.feed.args, c.feed.output, []string{"-closed", c.topics["closed"]})
	if pgtest.Available() {
		c.database = pgtest.Private(t)
		// With no unique key, a row that came twice would stay twice.
		c.database.Run(`CREATE TABLE tickets (n bigint, "user" text, bytes bigint, luck bigint, pot bigint); CREATE INDEX ON tickets (n)`)
		args = append(args, "-postgres", c.database.URL)
	}

	c.config.Etcd.SessionTimeout, c.config.Supervisor.Slots = lease, 1
	start := func(kind, name string) daemon { return daemon{c.daemon(kind, name), c.daemonCommand(kind, name)} }
	c.nimbuses = []*daemon{new(start("nimbus", "n1")), new(start("nimbus", "n2"))}
	for _, name := range []string{"s1", "s2", "s3"} {
		address := fmt.Sprint("127.0.0.1:", devtest.FreePorts(1))
		c.config.Supervisor.Env = map[string]string{"LOTTERY_HTTP": address}
		c.sites = append(c.sites, &site{daemon: start("supervisor", name), name: name, url: "http://" + address})
	}
	c.feed.flow()
	c.must(c.Submit(c.patience(), client.Submission{Name: lotteryName, Binary: program(t, "test/systemtest/lottery"), Args: args, Workers: len(c.sites)}))
	all := c.complete()
	for _, s := range c.sites {
		s.state = lo.KeyBy(all.Workers, func(w client.Worker) string { return w.Supervisor })[s.name].Dir
	}
	c.watch()
	return c
}

func (c *chaos) complete() client.Topology {
	c.Helper()
	return c.await(lotteryName, "have all its workers", func(t client.Topology) bool { return t.Status == client.Active && len(t.Workers) == len(c.sites) })
}

// watch starts the readers of the tables, and one of the sink's topic.
func (c *chaos) watch() {
	ctx, cancel := context.WithCancel(c.Context())
	c.stop = func() { cancel(); c.background.Wait() }
	c.Cleanup(c.stop)
	c.reads = newReads(c.feed, lo.Map(c.sites, func(s *site, _ int) string { return s.url }))
	for _, table := range []string{"users", "users", "pots"} {
		c.background.Go(func() {
			if err := c.reads.keepReading(ctx, table); err != nil {
				c.Error(err)
			}
		})
	}
	consumer := c.broker.Client(kgo.ConsumeTopics(c.topics["output"]), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	c.background.Go(func() {
		for ctx.Err() == nil {
			for record := range consumer.PollFetches(ctx).RecordsAll() {
				c.inTopic.Store(max(c.inTopic.Load(), decode[ticket](string(record.Value)).N))
			}
		}
	})
}

// goesOn waits until an event that is yet to be written is in the tables and in each sink.
func (c *chaos) goesOn() {
	c.Helper()
	written := c.feed.written()
	c.until(func() error {
		if c.Failed() {
			c.FailNow()
		}
		for _, d := range c.daemons() {
			if d.Ended() {
				c.Fatalf("%q has ended by itself", d.command)
			}
		}
		read, consumed := c.reads.newest.Load(), c.inTopic.Load()
		return cmp.Or(
			lo.Validate(read > written, "the tables have reached event %d, and should pass %d", read, written),
			lo.Validate(consumed > written, "the topic has reached event %d, and should pass %d", consumed, written))
	})
	if c.database != nil {
		c.until(func() error { // which also outlives the connections to a server that was killed
			return c.database.QueryRowContext(c.patience(), "SELECT n FROM tickets WHERE n > $1 LIMIT 1", written).Scan(new(int64))
		})
	}
}

func (c *chaos) daemons() []*daemon {
	return append(lo.Map(c.sites, func(s *site, _ int) *daemon { return &s.daemon }), c.nimbuses...)
}

// exitNote is what a worker's shim adds to its log.
var exitNote = regexp.MustCompile(` \d+ ended at \S+ (.*)`)

// exits counts how workers ended. A supervisor starts each again, which would otherwise hide a panic or a refusal.
func (c *chaos) exits() map[string]int {
	counts := map[string]int{}
	walk(c.dir, func(path string, _ int64) {
		if filepath.Base(path) != "worker.log" {
			return
		}
		lines := strings.Split(string(lo.Must(os.ReadFile(path))), "\n")
		for i, line := range lines {
			note := exitNote.FindStringSubmatch(line)
			if note == nil {
				continue
			}
			exit, lastWords := note[1], lines[max(i-1, 0)]
			switch {
			case exit == "signal: killed" || exit == "signal: terminated" || exit == "exit status 0":
			case strings.Contains(lastWords, "cannot start: stream events: "):
				exit += ", as it started while the broker was away"
			default:
				c.Errorf("a worker ended with %s:\n%s", exit, strings.Join(lines[max(i-40, 0):i], "\n"))
			}
			counts[exit]++
		}
	})
	return counts
}
