package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReport(t *testing.T) {
	path := filepath.Join(t.TempDir(), "results.jsonl")
	add := func(engine string, round int, s status, millions int64) {
		r := result{Workload: "q5", Engine: engine, Round: round, Scale: 1, Status: s, Records: millions * million, Seconds: 1, Commits: 1, CPU: 2}
		if engine == "trident" {
			r.CPU = 1
		}
		if err := appendResult(path, r); err != nil {
			t.Fatal(err)
		}
	}
	add("gale", 1, failed, 0)
	add("gale", 1, ok, 30)
	add("gale", 2, ok, 10)
	add("gale", 3, ok, 12)
	add("flink-sql", 1, ok, 3)
	add("trident", 1, ok, 2)
	add("streams", 1, ok, 77)
	add("streams", 2, wrong, 0)
	add("flink-rocksdb", 1, slow, 5)

	var out strings.Builder
	if err := writeReport(&out, path, 1); err == nil || !strings.Contains(err.Error(), "1 of 8 runs") {
		t.Errorf("a wrong result gave: %v", err)
	}
	for _, want := range []string{
		"| Nexmark q5 | 12.0 (10.0 to 30.0) | Flink SQL, heap | 3.00 | 4.00 times (without Kafka Streams) | 1.00 and 1.00 | 2.00 | 6.00 times |",
		"| Nexmark q5 | 0.167 (0.0667 to 0.200) | Trident | 0.500 | 3.00 times (without Kafka Streams) | 1.00 and 1.00 |",
		"| Kafka Streams | 2 | **wrong result** |",
		"| Flink, RocksDB | 1 | too slow: loads at 5.00 |",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
	svg, err := os.ReadFile(filepath.Join(filepath.Dir(path), "chart.svg"))
	if err != nil {
		t.Fatal(err)
	}
	var drawn struct {
		Rects []struct{} `xml:"rect"`
	}
	if err := xml.Unmarshal(svg, &drawn); err != nil || len(drawn.Rects) != 4 {
		t.Errorf("%d rectangles, %v; want the background and three bars", len(drawn.Rects), err)
	}
}
