package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/galestream/gale/bench/nexmark/internal/queries"
)

var (
	//go:embed reference.py
	referenceScript string
	//go:embed reference.sql
	referenceSQL string
	//go:embed requirements.txt
	requirement string
)

// duckDB answers queries in a Python that has it.
type duckDB struct{ python string }

// A request is what reference.py reads.
type request struct {
	// Setup is SQL that runs first, with the given variables.
	Setup     string
	Variables map[string]string
	Questions []question
	// Lines asks for the rows themselves, beside their digest.
	Lines bool
}

type question struct {
	Name, SQL string
	// Skip has the positions of columns to leave out.
	Skip []int
}

type answer struct {
	digest
	// Lines has a row's values between tabs: texts as they are, and the others as in the digest.
	Lines []string
}

func installDuckDB(ctx context.Context, dir string) (duckDB, error) {
	venv := filepath.Join(dir, "python")
	d := duckDB{filepath.Join(venv, "bin", "python")}
	if d.isInstalled(ctx) {
		return d, nil
	}
	log.Print("installing DuckDB into ", venv)
	if _, err := output(exec.CommandContext(ctx, "python3", "-m", "venv", venv)); err != nil {
		return d, err
	}
	_, err := output(exec.CommandContext(ctx, d.python, "-m", "pip", "install", "--quiet", strings.TrimSpace(requirement)))
	return d, err
}

func (d duckDB) isInstalled(ctx context.Context) bool {
	return exec.CommandContext(ctx, d.python, "-c", "import duckdb").Run() == nil
}

// newRequest asks for some queries' results over an input.
func newRequest(in input, chosen []queries.Query) request {
	r := request{Setup: referenceSQL, Variables: map[string]string{"events": in.eventsFile, "side_input": in.sideFile}}
	for _, q := range chosen {
		r.Questions = append(r.Questions, question{Name: q.Name, SQL: "FROM " + q.Name, Skip: q.Arbitrary})
	}
	return r
}

func (d duckDB) ask(ctx context.Context, r request) (answers map[string]answer, err error) {
	text, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, d.python, "-c", referenceScript)
	cmd.Stdin = bytes.NewReader(text)
	if text, err = output(cmd); err != nil {
		return nil, err
	}
	err = json.Unmarshal(text, &answers)
	return answers, err
}

// keptDigests returns the right results of some queries. It keeps them in dir, and asks DuckDB only for those that are not there.
func (d duckDB) keptDigests(ctx context.Context, dir string, in input, chosen []queries.Query) (map[string]digest, error) {
	path := filepath.Join(dir, fmt.Sprintf("%s-answers-%08x.json", in.name, crc32.ChecksumIEEE([]byte(referenceScript+referenceSQL))))
	digests := map[string]digest{}
	var kept map[string]digest
	if text, err := os.ReadFile(path); err == nil && json.Unmarshal(text, &kept) == nil {
		maps.Copy(digests, kept)
	}
	var missing []queries.Query
	for _, q := range chosen {
		if _, ok := digests[q.Name]; !ok {
			missing = append(missing, q)
		}
	}
	if len(missing) == 0 {
		return digests, nil
	}
	log.Print("asking DuckDB for the answers")
	answers, err := d.ask(ctx, newRequest(in, missing))
	if err != nil {
		return nil, err
	}
	for name, a := range answers {
		digests[name] = a.digest
	}
	text, err := json.Marshal(digests)
	if err != nil {
		return nil, err
	}
	return digests, os.WriteFile(path, text, 0o644)
}

func quoteSQL(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// output runs a command. Its error has what the command complained of.
func output(cmd *exec.Cmd) ([]byte, error) {
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	text, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("running %s: %w\n%s", cmd.Path, err, &complaints)
	}
	return text, nil
}
