package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/samber/lo"
)

type status string

const (
	ok     status = "ok"
	short  status = "short"  // right, but there was too little input to measure
	slow   status = "slow"   // right, but stopped while loading the keys
	wrong  status = "wrong"  // has no figures
	failed status = "failed" // gave no result, and has no figures
)

// A result is one line of the results file.
type result struct {
	Workload string  `json:"workload"`
	Engine   string  `json:"engine"`
	Round    int     `json:"round"`
	Scale    float64 `json:"scale"`
	Status   status  `json:"status"`
	Note     string  `json:"note,omitempty"`

	// Read counts the records that the check covers, and Rows the rows that it compared.
	Read int64 `json:"read,omitempty"`
	Rows int64 `json:"rows,omitempty"`

	// These are of the timed part.
	Records           int64   `json:"records,omitempty"`
	Seconds           float64 `json:"seconds,omitempty"`
	Commits           int     `json:"commits,omitempty"`
	CPU               float64 `json:"cpu_seconds,omitempty"`
	BrokerCPU         float64 `json:"broker_cpu_seconds,omitempty"`
	P50               float64 `json:"p50_ms,omitempty"`
	P99               float64 `json:"p99_ms,omitempty"`
	Allocations       int64   `json:"allocations,omitempty"`
	AllocationRecords int64   `json:"allocation_records,omitempty"`

	WarmSeconds   float64 `json:"warm_seconds,omitempty"`
	PeakRSS       int64   `json:"peak_rss_bytes,omitempty"`
	PeakAnonymous int64   `json:"peak_anonymous_bytes,omitempty"`

	Setting setting `json:"setting"`
}

// missing reports whether a run should have had a figure. A scaled input may well be too short.
func (r result) missing() bool {
	return r.Status == wrong || r.Status == failed || r.Status == short && r.Scale >= 1
}

// A measure is one figure of a result.
type measure func(result) float64

func rate(r result) float64        { return float64(r.Records) / million / r.Seconds }
func seconds(r result) float64     { return r.Seconds }
func p50(r result) float64         { return r.P50 }
func p99(r result) float64         { return r.P99 }
func peakMiB(r result) float64     { return float64(max(r.PeakRSS, r.PeakAnonymous)) / (1 << 20) }
func allocations(r result) float64 { return float64(r.Allocations) / float64(r.AllocationRecords) }

// cpuPerMillion is the engine's CPU seconds for a million records, and so its microseconds for one.
func cpuPerMillion(r result) float64 {
	if r.Records == 0 {
		return 0
	}
	return r.CPU * million / float64(r.Records)
}

func (r result) summary() string {
	checked := fmt.Sprintf("%d rows from %d records are right", r.Rows, r.Read)
	switch {
	case r.Status == wrong || r.Status == failed || r.Read == 0:
		return fmt.Sprintf("%s: %s", strings.ToUpper(string(r.Status)), r.Note)
	case r.Status != ok:
		return fmt.Sprintf("%s: %s; %s", r.Status, r.Note, checked)
	case r.P99 > 0:
		return fmt.Sprintf("p50 %.1f ms, p99 %.1f ms; %s", r.P50, r.P99, checked)
	case r.Records > 0:
		return fmt.Sprintf("%.3f million/s over %.1f s, %.3f µs of CPU a record, %.0f MiB; %s", rate(r), r.Seconds, cpuPerMillion(r), peakMiB(r), checked)
	case r.AllocationRecords > 0:
		return fmt.Sprintf("%.4f allocations a record; %s", allocations(r), checked)
	default:
		return fmt.Sprintf("%.2f s; %s", r.Seconds, checked)
	}
}

type results []result

// with adds a result, in place of any older one of the same run.
func (rs results) with(r result) results {
	return append(slices.DeleteFunc(rs, func(old result) bool {
		return old.Workload == r.Workload && old.Engine == r.Engine && old.Round == r.Round
	}), r)
}

func (rs results) of(workload, engine string) results {
	return lo.Filter(rs, func(r result, _ int) bool { return r.Workload == workload && r.Engine == engine })
}

// measured returns those of one engine's runs that have figures. One wrong result voids them all.
func (rs results) measured() results {
	if slices.ContainsFunc(rs, func(r result) bool { return r.Status == wrong }) {
		return nil
	}
	return lo.Filter(rs, func(r result, _ int) bool { return r.Status == ok })
}

func (rs results) sorted(m measure) []float64 {
	return slices.Sorted(slices.Values(lo.Map(rs, func(r result, _ int) float64 { return m(r) })))
}

// median returns 0 for no results.
func (rs results) median(m measure) float64 {
	if len(rs) == 0 {
		return 0
	}
	values := rs.sorted(m)
	return (values[len(values)/2] + values[(len(values)-1)/2]) / 2
}

// bestPeer returns the measured runs of the peer with the highest median, or with sign -1 the lowest.
func (rs results) bestPeer(workload string, m measure, sign float64) (best results) {
	for _, e := range engines {
		runs := rs.of(workload, e.name).measured()
		if e.isPeer() && len(runs) > 0 && (best == nil || sign*runs.median(m) > sign*best.median(m)) {
			best = runs
		}
	}
	return best
}

// readResults returns the latest result of each run at a scale. A missing file has none.
func readResults(path string, scale float64) (rs results, _ error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	for i, line := range bytes.Split(data, []byte("\n")) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		var r result
		if err := json.Unmarshal(line, &r); err != nil {
			return nil, fmt.Errorf("line %d of %s is no result; delete it: %w", i+1, path, err)
		}
		if r.Scale == scale {
			rs = rs.with(r)
		}
	}
	return rs, nil
}

func appendResult(path string, r result) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(f).Encode(r), f.Sync(), f.Close())
}

// A setting is what a result was measured on.
type setting struct {
	Machine  string `json:"machine"`
	Revision string `json:"revision"`
	Peers    string `json:"peers"`
	Clock    string `json:"clock"`
}

// describeSetting leaves out what it cannot find out.
func describeSetting(root string) setting {
	find := func(text []byte, pattern string) string {
		if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
			return string(match[1])
		}
		return "unknown"
	}
	cpu, _ := os.ReadFile("/proc/cpuinfo")
	pom, _ := os.ReadFile(filepath.Join(root, "bench", "peers", "jvm", "pom.xml"))
	java, _ := exec.Command("java", "-version").CombinedOutput()
	revision, _ := exec.Command("git", "-C", root, "describe", "--always", "--dirty").Output()
	return setting{
		Machine:  fmt.Sprintf("%d cores of %s, %s", cores, find(cpu, `model name\s*: (.*)`), runtime.Version()),
		Revision: find(revision, `(\S+)`),
		Peers: fmt.Sprintf("Flink %s, Kafka Streams %s and Storm %s on Java %s", find(pom, `<flink.version>(.*)</`),
			find(pom, `<kafka.version>(.*)</`), find(pom, `<storm.version>(.*)</`), find(java, `version "(.*?)"`)),
	}
}
