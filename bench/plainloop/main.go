// Plainloop is the benchmarks' baseline: it counts and sums a file of JSON lines
// by user as most Go programmers would, and keeps nothing durable.
package main

import (
	"bufio"
	"encoding/json"
	"log"
	"os"
)

type total struct {
	User  string `json:"user"`
	Count int64  `json:"count"`
	Sum   int64  `json:"sum"`
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: plainloop FILE")
	}
	f, err := os.Open(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	totals := map[string]*total{}
	lines := bufio.NewScanner(bufio.NewReaderSize(f, 1<<16))
	for lines.Scan() {
		var event struct {
			User  string `json:"user"`
			Bytes int64  `json:"bytes"`
		}
		if err := json.Unmarshal(lines.Bytes(), &event); err != nil {
			log.Fatal(err)
		}
		t := totals[event.User]
		if t == nil {
			t = &total{User: event.User}
			totals[event.User] = t
		}
		t.Count++
		t.Sum += event.Bytes
	}
	if err := lines.Err(); err != nil {
		log.Fatal(err)
	}
	out := bufio.NewWriter(os.Stdout)
	encoder := json.NewEncoder(out)
	for _, t := range totals {
		if err := encoder.Encode(t); err != nil {
			log.Fatal(err)
		}
	}
	if err := out.Flush(); err != nil {
		log.Fatal(err)
	}
}
