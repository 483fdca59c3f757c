//go:build unix

package debezium

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/test/devtest"
	"github.com/galestream/gale/test/kafkatest"
	"github.com/galestream/gale/test/pgtest"
	"github.com/galestream/gale/test/testenv"
)

func TestMain(m *testing.M) {
	if os.Getenv(jobEnv) != "" {
		runJob(os.Args[1:])
	}
	testenv.Prepare()
	m.Run()
}

// rig is a database of the test's own, and a Connect that follows it.
type rig struct {
	t      *testing.T
	db     *pgtest.Schema
	broker *kafkatest.Broker
	dir    string
	// options are for .ci/debezium.
	options []string
}

func newRig(t *testing.T) *rig {
	if !kafkatest.Real() {
		t.Skip("needs Apache Kafka: run .ci/kafka start, and set GALE_TEST_KAFKA to its address")
	}
	r := &rig{t: t, db: pgtest.Database(t), broker: kafkatest.New(t), dir: t.TempDir()}
	t.Cleanup(func() {
		r.killConnect()
		// A database cannot be dropped while a slot is in use.
		r.db.Await("SELECT WHERE NOT EXISTS (SELECT FROM pg_replication_slots WHERE active AND database = current_database())")
	})
	return r
}

// connector adds one, and returns its name.
func (r *rig) connector(settings ...string) string {
	name := kafkatest.Name()
	r.options = append(r.options, "--connector", name)
	for _, setting := range settings {
		r.options = append(r.options, "--set", setting)
	}
	return name
}

var withoutSchemas = []string{"key.converter.schemas.enable=false", "value.converter.schemas.enable=false"}

func (r *rig) topic(connector, table string) string { return connector + "." + r.db.Name + "." + table }

func (r *rig) startConnect() {
	r.t.Helper()
	// One that was killed may hold its port a little longer.
	port := strconv.Itoa(devtest.FreePorts(1))
	script := []string{devtest.Path(".ci/debezium"), "--dir", r.dir, "--port", port, "--broker", r.broker.Addr, "--database", r.db.URL}
	if output, err := exec.Command("bash", slices.Concat(script, r.options, []string{"start"})...).CombinedOutput(); err != nil {
		r.t.Fatalf(".ci/debezium start: %v\n%s", err, output)
	}
}

func (r *rig) killConnect() {
	path := filepath.Join(r.dir, "connect.pid")
	text, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return
	}
	pid := lo.Must(strconv.Atoi(strings.TrimSpace(string(text))))
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		r.t.Errorf("Connect had ended by itself: %v", err)
	}
	devtest.Eventually(r.t, func() error {
		if devtest.Alive(pid) {
			return fmt.Errorf("process %d is still there", pid)
		}
		return nil
	})
	lo.Must0(os.Remove(path))
}
