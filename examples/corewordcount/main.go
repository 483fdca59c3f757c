// Corewordcount prints each word of a text file and its count, most frequent
// first. It is Storm's classic topology: a spout, a split bolt and a count bolt.
//
//	go run ./examples/corewordcount README.md
//
// On a cluster every worker needs the file, and prints the words of its own count tasks.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"math"
	"os"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/cluster"
	"github.com/galestream/gale/core/patterns"
)

// lineSpout emits its task's share of a file's lines, untracked: a replay would
// count twice. Each task reads the file from its start, and so does a new one.
type lineSpout struct {
	path          string
	task          *core.Task
	file          *os.File
	lines         *bufio.Scanner
	number, tasks int
}

func (s *lineSpout) Open(task *core.Task) (err error) {
	s.task, s.tasks = task, len(task.Tasks(task.Component()))
	if info, err := os.Stat(s.path); err == nil && !info.Mode().IsRegular() {
		// A pipe can have only one reader, so the first task takes all its lines.
		s.tasks = 1
		if task.Index() > 0 {
			s.path = os.DevNull
		}
	}
	if s.file, err = os.Open(s.path); err != nil {
		return err
	}
	s.lines = bufio.NewScanner(transform.NewReader(s.file, unicode.BOMOverride(transform.Nop)))
	s.lines.Buffer(nil, math.MaxInt)
	return nil
}

func (s *lineSpout) Next(out *core.SpoutCollector) error {
	for s.lines.Scan() && s.lines.Err() == nil {
		s.number++
		if !utf8.Valid(s.lines.Bytes()) {
			s.task.Abort(fmt.Errorf("line %d is not UTF-8; convert the file to UTF-8 text", s.number))
			break
		}
		if s.number%s.tasks == s.task.Index() {
			return out.Emit(s.lines.Text())
		}
	}
	if err := s.lines.Err(); err != nil { // returned, it would only be logged and retried
		s.task.Abort(err)
	}
	return io.EOF
}

func (s *lineSpout) Close() error { return s.file.Close() }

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
	result *sync.Map // the counts of each bolt that has ended
}

func (b *countBolt) Execute(in core.Tuple, _ *core.Collector) error {
	b.counts[strings.Clone(in.Field("word").(string))]++ // a word would keep its whole line in memory
	return nil
}

func (b *countBolt) Cleanup() error {
	b.result.Store(b, b.counts)
	return nil
}

func countWords(ctx context.Context, path string, config core.Config, w io.Writer) error {
	var results sync.Map
	b := core.NewBuilder("corewordcount")
	b.Spout("lines", func() core.Spout { return &lineSpout{path: path} }).Output("line").Executors(2)
	b.BasicBolt("split", func() core.Bolt { return core.BoltFunc(split) }).
		From("lines", core.Shuffle()).Output("word").Executors(2)
	b.BasicBolt("count", func() core.Bolt { return &countBolt{counts: map[string]int64{}, result: &results} }).
		From("split", core.Fields("word")).Executors(4).
		OnEpoch(func(context.Context, core.Epoch, []int) { results.Clear() }) // the counting starts again
	topology, err := b.Build()
	if err != nil {
		return err
	}
	job, err := topology.Start(ctx, config)
	if err != nil {
		return err
	}
	if !job.WaitFinished() {
		return job.Wait()
	}

	counts := make(map[string]int64)
	for _, result := range results.Range {
		maps.Copy(counts, result.(map[string]int64))
	}
	out := bufio.NewWriter(w)
	for _, r := range patterns.Top(len(counts), maps.All(counts)) {
		fmt.Fprintf(out, "%s\t%d\n", r.Key, r.Count) // Flush reports the error
	}
	return errors.Join(out.Flush(), job.Wait())
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Print("usage: corewordcount FILE")
		os.Exit(2)
	}
	if err := countWords(context.Background(), os.Args[1], core.Config{Cluster: cluster.FromEnv()}, os.Stdout); err != nil {
		log.Fatal(err)
	}
}
