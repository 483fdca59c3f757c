package sqlsink_test

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/failpoint"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/test/pgtest"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
	"github.com/galestream/gale/trident/sqlsink"
)

// childEnv makes the test binary run childJob: "parallelism step folder url".
const childEnv = "GALE_TEST_SINK_CHILD"

// folder has a job's input and its state.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

// feed makes the input n sales, of which each has its number as its count.
func (f folder) feed(n int) folder {
	lines := lo.Times(n, func(i int) string { return fmt.Sprintf("{\"shop\":\"s%d\",\"count\":%d}\n", i%97, i) })
	lo.Must0(os.WriteFile(f.path("input"), []byte(strings.Join(lines, "")), 0o600))
	return f
}

func (f folder) job(db *sql.DB) *trident.Topology {
	t := trident.New("shops")
	sales := t.Stream("sales", file.Lines(f.path("input")), format.JSON[sale]())
	sales.To("copy", sqlsink.Postgres(db, "sales"))
	sales.GroupBy("shop").PersistentAggregate("totals", ops.Sum("count")).NewValues().To("totals", sqlsink.Postgres(db, "totals"))
	return t
}

func (f folder) config(state string) trident.Config {
	return trident.Config{Dir: f.path(state), BatchRows: 100, Logger: slog.New(slog.DiscardHandler)}
}

func (f folder) run(t *testing.T, db *pgtest.Schema, state string) error {
	job, err := f.job(db.DB).Run(t.Context(), f.config(state))
	if err != nil {
		return err
	}
	return job.Close()
}

func hasEachOnce(t *testing.T, db *pgtest.Schema, n int) {
	t.Helper()
	want := fmt.Sprintf("SELECT 's' || i %% 97 AS shop, i FROM generate_series(0, %d) i", n-1)
	equal(t, db.Lines("SELECT * FROM sales ORDER BY count"), db.Lines(want))
	equal(t, db.Lines("SELECT * FROM totals ORDER BY shop"), db.Lines("SELECT shop, sum(i) FROM ("+want+") AS want GROUP BY shop ORDER BY shop"))
}

// childJob prints a line whenever it comes to the step.
func childJob() {
	var parallelism int
	var at, url string
	var f folder
	lo.Must(fmt.Sscanf(os.Getenv(childEnv), "%d %s %q %s", &parallelism, &at, &f, &url))
	failpoint.Set(func(step string) error {
		if step == at {
			fmt.Println(step)
		}
		return nil
	})
	config := f.config("state")
	config.Parallelism = parallelism
	lo.Must(f.job(lo.Must(sql.Open("pgx", url))).Run(context.Background(), config))
	os.Exit(0)
}

func TestKilledAtRandomMoments(t *testing.T) {
	t.Parallel()
	const rows, kills = 12_000, 9
	db, f, random := pgtest.New(t), folder(t.TempDir()).feed(rows), rand.New(rand.NewPCG(1, 2))
	killed := 0
	for ; killed < kills; killed++ {
		cmd := exec.CommandContext(t.Context(), os.Args[0])
		step := []string{"sink/before-write", "sink/after-write", "commit/after"}[killed%3]
		cmd.Env, cmd.Stderr = append(os.Environ(), fmt.Sprintf("%s=%d %s %q %s", childEnv, 1+killed%4, step, f, db.URL)), t.Output()
		steps := bufio.NewScanner(lo.Must(cmd.StdoutPipe()))
		ok(t, cmd.Start())
		for range 1 + random.IntN(3) {
			steps.Scan()
		}
		timer := time.AfterFunc(time.Duration(random.IntN(2)*random.IntN(8000))*time.Microsecond, func() { _ = cmd.Process.Kill() })
		err := cmd.Wait()
		timer.Stop()
		if cmd.ProcessState.Exited() {
			ok(t, err)
			break
		}
		has(t, db, "SELECT count(*) = count(DISTINCT count) AND count(*) = coalesce(max(count) + 1, 0) FROM sales", "t")
	}
	t.Logf("killed %d times", killed)
	if killed < 3 {
		t.Fatal("the job ended too soon to be tested")
	}
	ok(t, f.run(t, db, "state"))
	hasEachOnce(t, db, rows)
}

// The hook is the whole process's, so this test runs alone.
func TestEveryRowOnceWhenAJobStopsAroundAWrite(t *testing.T) {
	db, f := pgtest.New(t), folder(t.TempDir())
	for i, step := range []string{"sink/before-write", "sink/after-write"} {
		f.feed(300 * (i + 1))
		remove := failpoint.Set(func(at string) error {
			return lo.Ternary(at == step, coordinator.Permanent(errors.New("crash")), nil)
		})
		err := f.run(t, db, "state")
		remove()
		says(t, err, "crash")
		ok(t, f.run(t, db, "state"))
		hasEachOnce(t, db, 300*(i+1))
	}
}

func TestConnectionKilledInADelivery(t *testing.T) {
	db, f := pgtest.New(t), folder(t.TempDir()).feed(100)
	ok(t, f.run(t, db, "state"))
	release := gate(t, db)
	job, err := f.feed(1000).job(db.DB).Start(t.Context(), f.config("state"))
	ok(t, err)
	defer job.Close()
	for range 2 {
		db.Await("SELECT pg_terminate_backend(pid, 10000)" + waitingFor(db, "relation"))
	}
	db.Await("SELECT" + waitingFor(db, "relation"))
	says(t, job.Sinks()[0].Err, "57P01")
	release()
	ok(t, job.Wait())
	hasEachOnce(t, db, 1000)
}

func TestStateAndTableThatDoNotBelongTogether(t *testing.T) {
	db, f := pgtest.New(t), folder(t.TempDir())
	ok(t, f.feed(100).run(t, db, "state"))
	ok(t, os.CopyFS(f.path("backup"), os.DirFS(f.path("state"))))
	ok(t, f.feed(300).run(t, db, "state"))
	refused := func(state, why string) {
		t.Helper()
		err := f.run(t, db, state)
		says(t, err, why)
		equal(t, errors.Is(err, trident.ErrMarker), true)
	}
	f.feed(900)
	refused("wiped", "the state was wiped")
	refused("backup", "the state is an older copy")
	hasEachOnce(t, db, 300)

	db.Run("CREATE TABLE rebuilt AS TABLE sales; DROP TABLE sales")
	refused("state", "emptied or replaced")
	db.Run("DROP TABLE sales; ALTER TABLE rebuilt RENAME TO sales")
	refused("state", "emptied or replaced")
	db.Run("UPDATE gale_markers SET target = 'sales' WHERE job = 'shops' AND sink = 'copy'")
	ok(t, f.run(t, db, "state"))
	hasEachOnce(t, db, 900)

	db.Run("DROP TABLE sales, totals")
	ok(t, f.run(t, db, "afresh"))
	hasEachOnce(t, db, 900)
	has(t, db, "SELECT target FROM gale_markers ORDER BY sink", "sales", "totals")
}

func TestRefusedRowIsNamedAndCanBeSetAside(t *testing.T) {
	db, f := pgtest.New(t), folder(t.TempDir()).feed(500)
	db.Run("CREATE TABLE sales (shop text, count int CONSTRAINT lucky CHECK (count <> 213))")
	err := f.run(t, db, "state")
	says(t, err, `"Count":213`)
	says(t, err, `violates check constraint "lucky"`)

	refused, _ := errors.AsType[*trident.RefusedError](err)
	stored := lo.Must(trident.Inspect(f.path("state")))
	ok(t, errors.Join(stored.SetAside(refused.Sink, refused.Txid, refused.Row), stored.Close()))
	ok(t, f.run(t, db, "state"))
	has(t, db, "SELECT count(*), 499 * 500 / 2 - sum(count) FROM sales", "499,213")
}
