//go:build unix

package debezium

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/test/devtest"
	"github.com/galestream/gale/trident"
)

var (
	seed   = flag.Uint64("seed", 1, "decides the transactions and the order of the kills")
	rounds = flag.Int("rounds", 4, "how often the job is killed; Connect is killed in every third round")
)

const shopTables = `
CREATE TABLE customers (id int PRIMARY KEY, region text);
CREATE TABLE orders (id int PRIMARY KEY, customer int, product text NOT NULL, amount numeric(10, 2) NOT NULL, note text);
ALTER TABLE orders ALTER note SET STORAGE EXTERNAL;
CREATE VIEW placed AS SELECT o.*, c.region FROM orders o LEFT JOIN customers c ON o.customer = c.id;
CREATE VIEW sales AS SELECT region, product, count(*) AS orders, sum(amount) AS revenue, max(amount) AS largest, count(DISTINCT customer) AS buyers
	FROM placed GROUP BY region, product;
CREATE VIEW best AS SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY region ORDER BY revenue DESC, product) AS rank FROM sales) AS ranked
	WHERE rank <= 3`

const changeBothTables = `
INSERT INTO customers VALUES (-1, 'r0') ON CONFLICT (id) DO UPDATE SET region = md5(customers.region);
INSERT INTO orders VALUES (-1, -1, 'p0', 0) ON CONFLICT (id) DO UPDATE SET amount = orders.amount + 1`

// compared has the columns of each table or view that its copy must have too.
var compared = map[string]string{
	"orders": "id, customer, product, amount::numeric(10, 2), md5(note)",
	"placed": "id, customer, product, amount::numeric(10, 2), md5(note), region",
	"sales":  "region, product, orders, revenue::numeric(20, 2), largest::numeric(10, 2), buyers",
	"best":   "region, rank, product, revenue::numeric(20, 2)",
}

// shop makes random transactions.
type shop struct{ *rand.Rand }

func (s shop) orNull(value string) string {
	if s.IntN(10) == 0 {
		return "NULL"
	}
	return value
}

func (s shop) statement() string {
	const orders, customers = 150, 20
	id, otherID := s.IntN(orders), s.IntN(orders)
	person, otherPerson := s.IntN(customers), s.IntN(customers)
	buyer := s.orNull(strconv.Itoa(person))
	region := s.orNull(fmt.Sprintf("'r%d'", s.IntN(4)))
	amount := fmt.Sprintf("%d / 100.0", s.IntN(6_000_000)-3_000_000)
	// A note of over 2 kB is stored out of line, and is not logged by an update that leaves it alone.
	note := s.orNull(fmt.Sprintf("repeat('%04d', %d)", s.IntN(10000), 1+700*s.IntN(2)))
	insert := fmt.Sprintf("INSERT INTO orders VALUES (%d, %s, 'p%d', %s, %s) ON CONFLICT DO NOTHING", id, buyer, s.IntN(6), amount, note)
	statements := []string{
		insert, insert, insert,
		fmt.Sprintf("UPDATE orders SET amount = %s WHERE id = %d", amount, id),
		fmt.Sprintf("UPDATE orders SET amount = amount + 1 WHERE customer = %d", person),
		fmt.Sprintf("UPDATE orders SET customer = %s, product = 'p%d' WHERE id = %d", buyer, s.IntN(6), id),
		fmt.Sprintf("UPDATE orders SET note = %s WHERE id = %d", note, id),
		fmt.Sprintf("DELETE FROM orders WHERE id = %d", id),
		// The note is written anew, since a new key has no stored value for a placeholder to keep.
		fmt.Sprintf("UPDATE orders SET id = %d, note = note || '' WHERE id = %d AND NOT EXISTS (SELECT FROM orders WHERE id = %[1]d)", otherID, id),
		fmt.Sprintf("INSERT INTO customers VALUES (%d, %s) ON CONFLICT (id) DO UPDATE SET region = excluded.region", person, region),
		fmt.Sprintf("DELETE FROM customers WHERE id = %d AND id %% 3 = 0", person),
		fmt.Sprintf("UPDATE customers SET id = %d WHERE id = %d AND NOT EXISTS (SELECT FROM customers WHERE id = %[1]d)", otherPerson, person),
	}
	return statements[s.IntN(len(statements))]
}

func (s shop) transaction() string {
	statements := lo.Times(1+s.IntN(6), func(int) string { return s.statement() })
	end := "COMMIT"
	if s.IntN(10) == 0 {
		end = "ROLLBACK"
	}
	return "BEGIN; " + strings.Join(statements, "; ") + "; " + end
}

func TestTablesEqualTheDatabasesThoughAllIsKilled(t *testing.T) {
	r, s := newRig(t), shop{rand.New(rand.NewPCG(*seed, 0))}
	r.db.Run(shopTables)
	trade := func(transactions int) {
		for range transactions {
			r.db.Run(s.transaction())
		}
	}
	trade(50)
	ordersTopic := r.topic(r.connector(append([]string{"table.include.list=.*[.]orders"}, withoutSchemas...)...), "orders")
	customersTopic := r.topic(r.connector("table.include.list=.*[.]customers"), "customers")
	r.broker.Create(ordersTopic, 3)
	r.broker.Create(customersTopic, 2)
	r.startConnect()

	dir := t.TempDir()
	startJob := func() *devtest.Process {
		return devtest.Spawn(t, []string{jobEnv + "=1"}, os.Args[0], r.broker.Addr, ordersTopic, customersTopic, r.db.URL, dir, strconv.Itoa(1+s.IntN(3)))
	}
	job := startJob()
	for round := range *rounds {
		before := r.delivered()
		trade(20 + s.IntN(40))
		// The kills come while events are under way.
		awaitWhile(t, job, func() error {
			if r.delivered() == before {
				r.db.Run(changeBothTables)
				return errors.New("nothing more has been delivered")
			}
			return nil
		})
		trade(s.IntN(40))
		if round%3 == 1 {
			r.awaitStoredOffsets()
			r.killConnect()
			trade(s.IntN(40))
			r.startConnect()
		}
		if code := job.End(syscall.SIGKILL); code != -1 {
			t.Fatalf("the job had ended with the code %d", code)
		}
		trade(s.IntN(20))
		job = startJob()
	}
	trade(20)
	// These come last in their partitions, so the copies cannot be equal by chance while repeated events are under way.
	r.db.Run("UPDATE customers SET region = region || '.'; UPDATE orders SET amount = amount + 0.01")
	awaitWhile(t, job, r.compareCopies)
	job.End(syscall.SIGKILL)
	r.checkStore(dir)
}

func awaitWhile(t *testing.T, job *devtest.Process, try func() error) {
	t.Helper()
	devtest.Eventually(t, func() error {
		if job.Ended() {
			t.Fatal("the job has ended")
		}
		return try()
	})
}

// awaitStoredOffsets waits until both connectors have stored a place in the log. One that is killed
// before that takes its snapshot again, and the rows that are deleted meanwhile never reach its topic as deletes.
func (r *rig) awaitStoredOffsets() {
	devtest.Eventually(r.t, func() error {
		offsets, err := os.ReadFile(filepath.Join(r.dir, "offsets"))
		if strings.Count(string(offsets), `"lsn_proc"`) == 2 {
			return nil
		}
		r.db.Run(changeBothTables)
		return errors.Join(err, fmt.Errorf("the stored offsets are %q", offsets))
	})
}

// delivered returns a text that changes with each delivery.
func (r *rig) delivered() string {
	if r.db.Lines("SELECT to_regclass('gale_markers') IS NULL")[0] == "t" {
		return ""
	}
	return strings.Join(r.db.Lines("SELECT sink, txid FROM gale_markers WHERE txid > 0 ORDER BY sink"), " ")
}

func (r *rig) sorted(query string) []string { return slices.Sorted(slices.Values(r.db.Lines(query))) }

func (r *rig) compareCopies() error {
	// Each is made of the one before, so the first that differs shows where to look.
	for _, table := range []string{"orders", "placed", "sales", "best"} {
		columns := compared[table]
		if r.db.Lines("SELECT to_regclass('copy_" + table + "') IS NULL")[0] == "t" {
			return fmt.Errorf("%s has no copy", table)
		}
		if diff := cmp.Diff(r.sorted("SELECT "+columns+" FROM "+table), r.sorted("SELECT "+columns+" FROM copy_"+table)); diff != "" {
			return fmt.Errorf("%s (-database +copy):\n%s", table, diff)
		}
	}
	return nil
}

// checkStore compares the job's own tables with the database's.
func (r *rig) checkStore(dir string) {
	stored := lo.Must(trident.Inspect(dir))
	defer stored.Close()
	for _, table := range []string{"orders", "sales", "best"} {
		rows := rowsOf(r.t, lo.Must(stored.Table(table)))
		given := fmt.Sprintf("json_populate_recordset(NULL::%s, '[%s]')", table, strings.Join(rows, ","))
		if diff := cmp.Diff(r.sorted("SELECT "+compared[table]+" FROM "+table), r.sorted("SELECT "+compared[table]+" FROM "+given)); diff != "" {
			r.t.Errorf("%s (-database +Gale):\n%s", table, diff)
		}
	}
	// An update that is repeated may find that its row has been deleted since.
	lo.Must0(stored.DeadLetters(r.t.Context(), func(letter trident.DeadLetter) error {
		if !strings.Contains(letter.Cause, "placeholder") {
			r.t.Errorf("a dead letter: %s", letter.Cause)
		}
		return nil
	}))
	r.t.Logf("%d events, %d dead letters", stored.Stats().Records, stored.Stats().DeadLetters)
}

// rowsOf returns a table's rows as JSON.
func rowsOf(t *testing.T, table *trident.Table) (rows []string) {
	lo.Must(table.Scan(t.Context(), func(b *batch.Batch) error {
		for row := range b.Len() {
			rows = append(rows, string(lo.Must(format.JSONEncoder().AppendRow(nil, b, row))))
		}
		return nil
	}))
	return rows
}
