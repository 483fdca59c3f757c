package trident_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

func TestServesOnLoopbackUntilClosed(t *testing.T) {
	topology, users := byUser(memlog.New("log", 1).Spread(line("a", 5)).Bounded())
	topology.DRPC("sum").StateQuery(users, "args").Return()
	job := run(t, topology, trident.Config{HTTP: ":0", Token: "secret"})
	address, onLoopback := strings.CutPrefix(job.URL(), "http://127.0.0.1:")
	equal(t, onLoopback, true)

	for _, path := range []string{"/", "/api/topology", "/api/job", "/api/tables", "/api/tables/users", "/api/dead-letters", "/metrics", "/drpc/sum/a"} {
		for token, want := range map[string]int{"secret": http.StatusOK, "secre": http.StatusUnauthorized, "": http.StatusUnauthorized} {
			if status, body := fetch(t, http.MethodGet, job.URL()+path, token, ""); status != want {
				t.Errorf("%s with token %q: %d %.200s", path, token, status, body)
			}
		}
		status, _ := ask(job, http.MethodGet, path, "Authorization", "Bearer secret", "Sec-Fetch-Site", "cross-site")
		equal(t, status, http.StatusForbidden)
	}
	for _, probe := range []string{"/healthz", "/readyz"} {
		_, body := fetch(t, http.MethodGet, job.URL()+probe, "", "")
		equal(t, body, "ok")
	}
	_, body := fetch(t, http.MethodPost, job.URL()+"/drpc/sum", "secret", "a")
	contains(t, body, `"txid":1`, `"sum":5`)
	status, _ := fetch(t, http.MethodGet, job.URL()+"/api/tables/users?key="+strings.Repeat("k", 100<<10), "secret", "")
	equal(t, status, http.StatusRequestHeaderFieldsTooLarge)

	closeJob(t, job)
	again, err := net.Listen("tcp", "127.0.0.1:"+address)
	if err != nil {
		t.Fatalf("the port is still taken: %v", err)
	}
	again.Close()
	refused(t, job, "/healthz", http.StatusServiceUnavailable)
}

func TestABadAddressChangesNothing(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	topology, _ := byUser(memlog.New("log", 1).Bounded())
	dir := filepath.Join(t.TempDir(), "state")
	for want, config := range map[string]trident.Config{
		"choose another port": {HTTP: taken.Addr().String()}, "set a token": {HTTP: "0.0.0.0:0"}, "other machines": {HTTP: "[::]:0"},
		"a host and a port": {HTTP: "8080"}, "line end": {HTTP: ":0", Token: "secret\n"}, "the name alone": {Hosts: []string{"gale.example:80"}},
	} {
		config.Dir = dir
		_, err := topology.Start(t.Context(), config)
		contains(t, err, want)
		if _, err := os.Stat(dir); !os.IsNotExist(err) {
			t.Fatalf("%+v made the folder", config)
		}
	}
	equal(t, run(t, topology, trident.Config{Dir: dir}).URL(), "")
}

func TestNewestDeadLetters(t *testing.T) {
	log := memlog.New("log", 1).Spread(line("a", 1))
	topology, _ := byUser(log.Follow())
	job := start(t, topology, trident.Config{})
	type letters struct {
		Total   int
		Letters []struct{ Record string }
	}
	equal(t, strings.Contains(getText(t, job, "/api/dead-letters"), `"letters":[]`), true)
	newest := func(limit int) (records []string) {
		got := getJSON[letters](t, job, fmt.Sprint("/api/dead-letters?limit=", limit))
		equal(t, int64(got.Total), job.Stats().DeadLetters)
		for _, l := range got.Letters {
			records = append(records, l.Record)
		}
		return records
	}
	log.Spread("one", "two")
	syncJob(t, job)
	equal(t, newest(1), []string{"two"})
	equal(t, newest(3), []string{"two", "one"})
	log.Spread("three", strings.Repeat("x", 5000))
	syncJob(t, job)
	equal(t, newest(3), []string{strings.Repeat("x", 1000) + "…", "three", "two"})
	contains(t, getText(t, job, "/metrics"), `gale_dead_letters_total{topology="test"} 4`, `gale_records_total{topology="test"} 5`)
}

func TestStatusAndProbesFollowTheJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failing atomic.Bool
		var delay atomic.Int64
		log := memlog.New("log", 1)
		topology, _ := byUser(log.Follow(), ops.Row(func(_ context.Context, _ event, emit func(struct{})) error {
			time.Sleep(time.Duration(delay.Load()))
			emit(struct{}{})
			if failing.Load() {
				return errInjected
			}
			return nil
		}))
		job := start(t, topology, trident.Config{Retries: 3})
		expect := func(state trident.State, health, ready int) {
			t.Helper()
			synctest.Wait()
			equal(t, job.Status().State, state)
			refused(t, job, "/healthz", health)
			refused(t, job, "/readyz", ready)
			contains(t, getText(t, job, "/metrics"), fmt.Sprintf(`gale_status{state=%q,topology="test"} 1`, state))
		}
		expect(trident.Running, 200, 200)

		failing.Store(true)
		log.Spread(line("a", 1))
		expect(trident.Retrying, 200, 503)
		contains(t, getText(t, job, "/api/job"), "injected", `"retries":1`)
		failing.Store(false)
		syncJob(t, job)
		expect(trident.Running, 200, 200)
		equal(t, job.Status().Latency, 100*time.Millisecond)

		delay.Store(int64(70 * time.Second))
		log.Spread(line("a", 1))
		time.Sleep(65 * time.Second)
		expect(trident.Stalled, 200, 503)
		equal(t, job.Status().Latency, 65*time.Second)
		delay.Store(0)
		syncJob(t, job)
		expect(trident.Running, 200, 200)
		equal(t, len(getJSON[struct{ History []any }](t, job, "/api/job").History), 70)

		failing.Store(true)
		log.Spread(line("a", 1))
		contains(t, job.Wait(), "giving up")
		expect(trident.Failed, 503, 503)
	})
}

func TestLatencyIncludesTheWaitInTheSource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lines, _ := events(20, 5)
		topology, _ := byUser(memlog.New("log", 1).Spread(lines...).Bounded(), ops.Peek(func(event) { time.Sleep(time.Second) }))
		job := run(t, topology, trident.Config{BatchRows: 1, Parallelism: 1})
		// The last record spent three seconds in the job, and the rest waiting to be read.
		equal(t, job.Status().Latency, 20*time.Second)
		equal(t, job.Status().State, trident.Finished)
		contains(t, getText(t, job, "/metrics"), `gale_latency_seconds_sum{topology="test"} 210`, `gale_commit_seconds_count{topology="test"} 20`)
	})
}

func TestHistoryEndsWithTheJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lines, _ := events(5, 5)
		topology, _ := byUser(memlog.New("log", 1).Spread(lines...).Bounded(), ops.Peek(func(event) { time.Sleep(700 * time.Millisecond) }))
		job := start(t, topology, trident.Config{BatchRows: 1, Parallelism: 1})
		job.Handler()
		time.Sleep(time.Hour)
		history := getJSON[struct {
			History []struct {
				Rate float64 `json:"records_per_second"`
			}
		}](t, job, "/api/job").History
		records := 0.0
		for _, sample := range history {
			records += sample.Rate
		}
		equal(t, len(history), 4)
		equal(t, records, 5.0)
	})
}
