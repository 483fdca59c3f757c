// Package pgtest gives a test a schema of its own on a real PostgreSQL server.
//
// GALE_TEST_POSTGRES has the server's URL, as `.ci/postgres url` prints it.
// Without it the test is skipped; with it, a server that is not there fails the test.
package pgtest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver
	"github.com/samber/lo"
)

const (
	envServer = "GALE_TEST_POSTGRES"
	// patience bounds each helper. It is only ever used up by a failure.
	patience = time.Minute
)

// Schema is a pool of connections to an empty schema, which is dropped when the test ends.
type Schema struct {
	*sql.DB
	// Name is also the application_name of its connections, by which pg_stat_activity finds them.
	Name string
	// URL leads another pool, or another process, to the same schema.
	URL string

	t testing.TB
}

// Available reports whether the tests have PostgreSQL.
func Available() bool { return os.Getenv(envServer) != "" }

func skipUnlessAvailable(t testing.TB) {
	t.Helper()
	if !Available() {
		t.Skipf("needs PostgreSQL: run .ci/postgres start, and set %s to what .ci/postgres url prints", envServer)
	}
}

// New creates a schema, or skips the test.
func New(t testing.TB) *Schema {
	t.Helper()
	skipUnlessAvailable(t)
	s := newSchema(t, os.Getenv(envServer))
	t.Cleanup(func() { s.Run("DROP SCHEMA " + s.Name + " CASCADE") })
	return s
}

// Database is New in a database of the test's own, for extensions and publications, which reach beyond a schema.
func Database(t testing.TB) *Schema {
	t.Helper()
	outer := New(t)
	outer.Run("CREATE DATABASE " + outer.Name)
	t.Cleanup(func() { outer.Run("DROP DATABASE " + outer.Name + " WITH (FORCE)") })
	u := lo.Must(url.Parse(outer.URL))
	u.Path = "/" + outer.Name
	return newSchema(t, u.String())
}

func newSchema(t testing.TB, server string) *Schema {
	t.Helper()
	s := connectTo(t, server, "test_"+strings.ToLower(rand.Text()))
	s.Run("CREATE SCHEMA " + s.Name)
	return s
}

func connectTo(t testing.TB, server, schema string) *Schema {
	t.Helper()
	s := &Schema{Name: schema, URL: server, t: t}
	s.URL = s.With("search_path", s.Name, "application_name", s.Name)
	s.DB = s.Connect()
	return s
}

// With returns the URL with more parameters, given as names and values in turn.
func (s *Schema) With(parameters ...string) string {
	s.t.Helper()
	u, err := url.Parse(s.URL)
	if err != nil || u.Host == "" {
		s.t.Fatalf("%s is not a URL", envServer)
	}
	query := u.Query()
	for _, pair := range lo.Chunk(parameters, 2) {
		query.Set(pair[0], pair[1])
	}
	u.RawQuery = query.Encode()
	return u.String()
}

// Connect returns another pool, which is closed when the test ends. It takes the parameters of With.
func (s *Schema) Connect(parameters ...string) *sql.DB {
	s.t.Helper()
	db := lo.Must(sql.Open("pgx", s.With(parameters...)))
	s.t.Cleanup(func() { _ = db.Close() })
	return db
}

// Run executes statements, and fails the test on an error.
func (s *Schema) Run(statements string) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if _, err := s.ExecContext(ctx, statements); err != nil {
		s.t.Fatalf("%s: %v", statements, err)
	}
}

// Lines returns a query's rows as the server writes a record, less the parentheses: a,"b c",,1.50.
func (s *Schema) Lines(query string) []string {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	rows, err := s.QueryContext(ctx, "SELECT whole::text FROM ("+query+") AS whole")
	if err != nil {
		s.t.Fatalf("%s: %v", query, err)
	}
	var lines []string
	for rows.Next() {
		var line string
		lo.Must0(rows.Scan(&line))
		lines = append(lines, line[1:len(line)-1])
	}
	if err := rows.Err(); err != nil {
		s.t.Fatalf("%s: %v", query, err)
	}
	return lines
}

// Await repeats a query until it has a row.
func (s *Schema) Await(query string) {
	s.t.Helper()
	tick, deadline := time.Tick(5*time.Millisecond), time.Now().Add(patience)
	for len(s.Lines(query)) == 0 {
		if now := <-tick; now.After(deadline) {
			s.t.Fatalf("no row after %v: %s", patience, query)
		}
	}
}
