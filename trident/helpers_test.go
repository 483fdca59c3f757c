package trident_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"
	"go.uber.org/goleak"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/test/testenv"
	"github.com/galestream/gale/trident"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	if os.Getenv(crashEnv) != "" {
		crashingJob()
	}
	testenv.Prepare()
	goleak.VerifyTestMain(m)
}

type event struct {
	User  string
	Page  string
	Bytes int64
}

type total struct{ Count, Sum int64 }

func line(user string, bytes int) string {
	return fmt.Sprintf(`{"user":%q,"page":"p%d","bytes":%d}`, user, bytes%3, bytes)
}

// events returns n records over some keys, and their totals.
func events(n, keys int) ([]string, map[string]total) {
	lines, totals := make([]string, n), map[string]total{}
	for i := range lines {
		user := fmt.Sprint("u", i*7919%keys)
		lines[i] = line(user, i)
		totals[user] = total{totals[user].Count + 1, totals[user].Sum + int64(i)}
	}
	return lines, totals
}

// byUser counts and sums by user, after the given functions.
func byUser(source coordinator.Source, functions ...ops.Function) (*trident.Topology, *trident.Table) {
	t := trident.New("test")
	s := t.Stream("events", source, format.JSON[event]())
	for _, f := range functions {
		s = s.Each(f)
	}
	return t, s.GroupBy("user").PersistentAggregate("users", ops.Count(), ops.Sum("bytes"))
}

func start(t *testing.T, topology *trident.Topology, config trident.Config) *trident.Job {
	t.Helper()
	config.Temporary = config.Dir == ""
	job, err := topology.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { closeJob(t, job) })
	return job
}

func run(t *testing.T, topology *trident.Topology, config trident.Config) *trident.Job {
	t.Helper()
	job := start(t, topology, config)
	if err := job.Wait(); err != nil {
		t.Fatal(err)
	}
	return job
}

func closeJob(t *testing.T, job *trident.Job) {
	t.Helper()
	if err := job.Close(); err != nil {
		t.Error(err)
	}
}

func rows[T any](t *testing.T, table *trident.Table) []T {
	t.Helper()
	all, _, err := trident.Rows[T](context.Background(), table)
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func totals(t *testing.T, table *trident.Table) map[string]total {
	t.Helper()
	type row struct {
		User       string
		Count, Sum int64
	}
	all := rows[row](t, table)
	byKey := lo.SliceToMap(all, func(r row) (string, total) { return r.User, total{r.Count, r.Sum} })
	equal(t, len(byKey), len(all))
	return byKey
}

func deadLetters(t *testing.T, from interface {
	DeadLetters(context.Context, func(trident.DeadLetter) error) error
}) (all []trident.DeadLetter) {
	t.Helper()
	if err := from.DeadLetters(t.Context(), func(l trident.DeadLetter) error { all = append(all, l); return nil }); err != nil {
		t.Fatal(err)
	}
	return all
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got)\n%.3000s", diff)
	}
}

func contains(t *testing.T, got any, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(fmt.Sprint(got), want) {
			t.Errorf("%q is not in: %v", want, got)
		}
	}
}

var errInjected = errors.New("injected")

// steps watches the failpoints. Set it up before the job starts.
type steps struct {
	mu      sync.Mutex
	hits    map[string]int
	changed chan struct{}
}

// watchSteps calls at, if it is not nil, for the nth hit of each step, from 1.
func watchSteps(t *testing.T, at func(step string, n int) error) *steps {
	s := &steps{hits: map[string]int{}, changed: make(chan struct{}, 1)}
	t.Cleanup(failpoint.Set(func(step string) error {
		s.mu.Lock()
		s.hits[step]++
		n := s.hits[step]
		s.mu.Unlock()
		select {
		case s.changed <- struct{}{}:
		default:
		}
		if at == nil {
			return nil
		}
		return at(step, n)
	}))
	return s
}

// awaitRecords waits until the job has committed n records.
func (s *steps) awaitRecords(t *testing.T, job *trident.Job, n int) {
	t.Helper()
	for timeout := time.After(time.Minute); job.Stats().Records < int64(n); {
		select {
		case <-s.changed:
		case <-job.Done():
			t.Fatalf("the job stopped: %v", job.Wait())
		case <-timeout:
			t.Fatalf("stuck at %+v", job.Stats())
		}
	}
}
