package main

import (
	"bytes"
	"context"
	"fmt"
	"math/big"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/trident"
)

func TestEveryNumberCountsInASum(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	values := []string{"0.31415926535897", "4.5e-12", "1e-19", "5e-19", "0.1000000000000000055511151231257827021181583404541015625"}
	for range 2000 {
		values = append(values, strconv.FormatFloat(r.NormFloat64()*r.Float64()/997, 'g', -1, 64))
	}
	for range 50 {
		values = append(values, "78999999999999999999.000000000000000001")
	}
	sum := new(big.Rat)
	for _, v := range values {
		rounded := lo.Must(new(big.Rat).SetString(v)).FloatString(18)
		sum.Add(sum, lo.Must(new(big.Rat).SetString(rounded)))
	}
	want := fmt.Sprintf(`{"count":%d,"sum":%s}`+"\n", len(values), strings.TrimRight(sum.FloatString(18), "0"))

	for format, lines := range map[string][]string{
		"json": lo.Map(values, func(v string, i int) string { return fmt.Sprintf([]string{`{"cost":%s}`, `{"cost":"%s"}`}[i%2], v) }),
		"csv":  append([]string{"cost"}, values...),
	} {
		state := t.TempDir()
		stdout, _ := gale(t, 0, "aggregate", "--input", write(t, lines...), "--format", format, "--sum", "cost", "--batch-rows", "300", "--state", state)
		equal(t, stdout, want)
		stdout, _ = gale(t, 0, "state", "dump", "aggregate", "--state", state)
		equal(t, stdout, want)
	}
}

func TestEqualNumbersAreOneKey(t *testing.T) {
	input := write(t, `{"code":404}`, `{"code":404.00}`, `{"code":"404"}`, `{"code":4.04E2}`, `{"code":"404.0"}`, `{"code":-0}`, `{"code":0}`, `{"code":0.50}`, `{"code":5e-1}`)
	stdout, _ := gale(t, 0, "aggregate", "--input", input, "--by", "code")
	equal(t, stdout, `{"code":"0","count":2}
{"code":"0.5","count":2}
{"code":"404","count":4}
{"code":"404.0","count":1}
`)
}

// Each backup is of a job that had read the first two records, and whose sink had taken no row.
func TestAJobOfFormat1KeepsItsKeysAndItsSumGoesOn(t *testing.T) {
	requests := memlog.New("requests", 1).Append(0,
		`{"status":200,"cost":1.25,"at":"2026-03-02T09:00:00Z"}`,
		`{"status":200.0,"cost":-70000000000000000000.000000001,"at":"2026-03-02T09:10:00Z"}`,
		`{"status":200,"cost":1e-15,"at":"2026-03-02T09:20:00Z"}`,
		`{"status":200.0,"cost":0.5,"at":"2026-03-02T09:30:00Z"}`)
	stored := []string{"200 1 1.25", "200.0 1 -70000000000000000000.000000001"}
	final := []string{"200 2 1.250000000000001", "200.0 2 -69999999999999999999.500000001"}

	for name, c := range map[string]struct {
		args    string
		windows int
	}{
		"totals":  {"--by status --sum cost", 1},
		"windows": {"--by status --sum cost --time at --window 2h --slide 1h --top 2", 2},
	} {
		var flags aggregateFlags
		cmd, dir := &cobra.Command{}, t.TempDir()
		flags.declare(cmd)
		lo.Must0(cmd.ParseFlags(strings.Fields(c.args + " --input in.jsonl")))
		lo.Must0(flags.check(cmd))
		backup := lo.Must(os.ReadFile(filepath.Join("testdata", "format-1-"+name+".gale")))
		lo.Must0(trident.Restore(t.Context(), dir, bytes.NewReader(backup)))

		type row struct {
			Status string
			Count  int64
			Sum    batch.Decimal
		}
		sent := map[string]int{}
		topology, _ := flags.pipeline(requests.Bounded(), trident.Deliver(func(_ context.Context, _ string, r row) error {
			sent[fmt.Sprint(r.Status, " ", r.Count, " ", r.Sum.Trim())]++
			return nil
		}))
		job, err := topology.Run(t.Context(), trident.Config{Dir: dir})
		if err != nil {
			t.Fatal(err)
		}
		lo.Must0(job.Close())
		equal(t, sent, lo.SliceToMap(append(stored, final...), func(row string) (string, int) { return row, c.windows }))
	}
}
