package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/galestream/gale/bench/internal/jvm"
	"github.com/galestream/gale/bench/nexmark/internal/queries"
)

// flinkEngine runs all queries in one JVM, which reads a request on each line and answers it on one.
// The Java class Nexmark is the other side.
type flinkEngine struct {
	input   input
	command []string
	logPath string

	// process is nil until the first query, and after a failure.
	process  *exec.Cmd
	requests io.Writer
	answers  *bufio.Reader
}

// Each query first runs untimed over one in warmUpShare of the events.
const warmUpShare = 10

func newFlink(ctx context.Context, o options, in input, broker, scratch string) (*flinkEngine, error) {
	log.Print("building Flink's jobs")
	root, err := output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/galestream/gale"))
	if err != nil {
		return nil, fmt.Errorf("finding the repository; run this in its bench folder: %w", err)
	}
	classPath, err := jvm.ClassPath(ctx, strings.TrimSpace(string(root)), "flink")
	if err != nil {
		return nil, err
	}
	command := []string{"java", "-cp", classPath, "-XX:+ExitOnOutOfMemoryError", "-XX:+UseParallelGC", "-XX:+UseTransparentHugePages",
		"-Xms8g", "-Xmx8g", "-Djava.net.preferIPv4Stack=true", "-Djava.io.tmpdir=" + scratch, "-Duser.timezone=UTC",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"}
	for key, value := range map[string]any{
		"variant": "sql", "dir": scratch, "broker": broker, "topic": in.name, "sideInput": in.sideFile,
		"partitions": cores, "parallelism": cores, "commitMillis": o.checkpoint.Milliseconds(),
	} {
		command = append(command, fmt.Sprintf("-Dpeer.%s=%v", key, value))
	}
	command = append(command, "gale.peers.flink.nexmark.Nexmark")
	f := &flinkEngine{input: in, command: append(command, o.flinkSettings...), logPath: filepath.Join(o.work, "flink.log")}
	return f, os.WriteFile(f.logPath, nil, 0o644)
}

func (*flinkEngine) name() string { return "Flink" }

func (*flinkEngine) readFolder(folder string) string {
	return fmt.Sprintf(`SELECT auction, bidder, price, time, extra, dt + to_hours(left(hm, 2)::INT)
		FROM read_csv(%s, header = false, hive_partitioning = true, hive_types = {dt: 'DATE', hm: 'VARCHAR'},
			columns = {auction: 'BIGINT', bidder: 'BIGINT', price: 'BIGINT', time: 'TIMESTAMP', extra: 'VARCHAR'})`, quoteSQL(folder+"/*/*/part-*"))
}

// A flinkRequest is for one job.
type flinkRequest struct {
	Query, Folder string
	// Events is about how many to read. Unless WarmUp is set, it is all that the topic has.
	Events    int64
	WarmUp    bool
	Arbitrary []int
	Counted   bool
}

type flinkAnswer struct {
	digest
	// Whole is from the first event on, and Later leaves out the first fifth.
	Whole, Later span
}

type span struct {
	Events    int64
	Wall, CPU time.Duration
}

func (f *flinkEngine) measure(ctx context.Context, q queries.Query, folder string) (measurement, error) {
	r := flinkRequest{Query: q.Name, Folder: folder, Events: f.input.count, Arbitrary: q.Arbitrary, Counted: q.Counted}
	warmUp := r
	warmUp.WarmUp = true
	if f.process != nil { // a new JVM needs all of the topic
		warmUp.Events /= warmUpShare
	}
	if _, err := f.ask(ctx, warmUp); err != nil {
		return measurement{}, err
	}
	if err := os.RemoveAll(folder); err != nil {
		return measurement{}, err
	}
	a, err := f.ask(ctx, r)
	if err != nil {
		return measurement{}, err
	}
	// The start is slow while the job's own code is compiled, and the rest is slow if state grows. Flink gets the better of the two.
	whole := measurement{a.Whole.Events, a.Whole.Wall, a.Whole.CPU, a.digest}
	later := measurement{a.Later.Events, a.Later.Wall, a.Later.CPU, a.digest}
	if later.rate() > whole.rate() {
		return later, nil
	}
	return whole, nil
}

func (f *flinkEngine) ask(ctx context.Context, r flinkRequest) (a flinkAnswer, err error) {
	if f.process == nil {
		if err := f.start(ctx); err != nil {
			return a, err
		}
	}
	sendErr := json.NewEncoder(f.requests).Encode(r)
	line, readErr := f.answers.ReadBytes('\n')
	if err := errors.Join(sendErr, readErr); err != nil {
		f.stop()
		return a, fmt.Errorf("the JVM has ended; see %s: %w", f.logPath, err)
	}
	err = json.Unmarshal(line, &a)
	return a, err
}

func (f *flinkEngine) start(ctx context.Context) (err error) {
	logFile, err := os.OpenFile(f.logPath, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, logFile.Close()) }()
	cmd := exec.CommandContext(ctx, f.command[0], f.command[1:]...)
	cmd.Stderr = logFile
	requests, inErr := cmd.StdinPipe()
	answers, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	f.process = cmd
	f.requests = requests
	f.answers = bufio.NewReader(answers)
	return nil
}

func (f *flinkEngine) stop() {
	if f.process == nil {
		return
	}
	_ = f.process.Process.Kill() // it may have ended already
	_ = f.process.Wait()         // which reports the kill
	f.process = nil
}
