// Corewordcount prints each word of a text file and its count, most frequent
// first. It is Storm's classic topology: a spout, a split bolt and a count bolt.
//
//	go run ./examples/corewordcount README.md
package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"maps"
	"math"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/patterns"
)

// lineSpout emits the lines of a file, untracked: a replay would count twice.
type lineSpout struct {
	lines  *bufio.Scanner
	number int
	task   *core.Task
}

func (s *lineSpout) Open(task *core.Task) error {
	s.task = task
	return nil
}

func (s *lineSpout) Next(out *core.SpoutCollector) error {
	s.number++
	switch more := s.lines.Scan(); {
	case s.lines.Err() != nil: // returned, it would only be logged and retried
		s.task.Abort(s.lines.Err())
	case more && !utf8.Valid(s.lines.Bytes()):
		s.task.Abort(fmt.Errorf("line %d is not UTF-8; convert the file to UTF-8 text", s.number))
	case more:
		return out.Emit(s.lines.Text())
	}
	return io.EOF
}

func split(in core.Tuple, out *core.Collector) error {
	for word := range strings.FieldsSeq(in.Field("line").(string)) {
		if err := out.Emit(word); err != nil {
			return err
		}
	}
	return nil
}

// countBolt needs no lock: each task has its own instance, and its own words.
type countBolt struct {
	counts map[string]int64
	result chan<- map[string]int64
}

func (b *countBolt) Execute(in core.Tuple, _ *core.Collector) error {
	b.counts[strings.Clone(in.Field("word").(string))]++ // a word would keep its whole line in memory
	return nil
}

func (b *countBolt) Cleanup() error {
	b.result <- b.counts
	return nil
}

func countWords(ctx context.Context, text io.Reader, w io.Writer) error {
	const counters = 4
	lines := bufio.NewScanner(transform.NewReader(text, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, math.MaxInt)
	results := make(chan map[string]int64, counters)

	b := core.NewBuilder("corewordcount")
	b.Spout("lines", func() core.Spout { return &lineSpout{lines: lines} }).Output("line")
	b.BasicBolt("split", func() core.Bolt { return core.BoltFunc(split) }).
		From("lines", core.Shuffle()).Output("word").Executors(2)
	b.BasicBolt("count", func() core.Bolt { return &countBolt{make(map[string]int64), results} }).
		From("split", core.Fields("word")).Executors(counters)
	topology, err := b.Build()
	if err != nil {
		return err
	}
	if err := topology.Run(ctx, core.Config{}); err != nil {
		return err
	}

	counts := make(map[string]int64)
	for range counters {
		maps.Copy(counts, <-results)
	}
	out := bufio.NewWriter(w)
	for _, r := range patterns.Top(len(counts), maps.All(counts)) {
		fmt.Fprintf(out, "%s\t%d\n", r.Key, r.Count) // Flush reports the error
	}
	return out.Flush()
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Print("usage: corewordcount FILE")
		os.Exit(2)
	}
	file, err := os.Open(os.Args[1])
	if err == nil {
		err = countWords(context.Background(), file, os.Stdout)
	}
	if err != nil {
		log.Fatal(err)
	}
}
