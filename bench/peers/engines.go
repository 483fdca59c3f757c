package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"path/filepath"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/bench/internal/jvm"
	"github.com/galestream/gale/bench/internal/process"
	"github.com/galestream/gale/bench/peers/internal/workload"
)

// An engine is a program with one choice of settings.
type engine struct {
	name, title string
	// module is a peer's Maven module, and empty for programs in Go.
	module, variant string
	// commit is a peer's commit interval, if not a second.
	commit time.Duration
	// lean settings are for the least memory, not the most speed.
	lean bool
	// checkout has the Gale to build, or is empty for this one.
	checkout string
}

var engines = []engine{
	{name: "gale", title: "Gale"},
	{name: "gale-structs", title: "Gale, struct closures", variant: "structs"},
	{name: "gale-core", title: "Gale core", variant: "core"},
	{name: "bare", title: "A bare consumer", variant: "bare"},
	{name: "loop", title: "Plain loop"},
	{name: "flink-heap", title: "Flink, heap", module: "flink", variant: "heap"},
	{name: "flink-heap-30s", title: "Flink, heap, 30 s", module: "flink", variant: "heap", commit: 30 * time.Second},
	{name: "flink-combiner", title: "Flink, combiner", module: "flink", variant: "combiner"},
	{name: "flink-combiner-30s", title: "Flink, combiner, 30 s", module: "flink", variant: "combiner", commit: 30 * time.Second},
	{name: "flink-rocksdb", title: "Flink, RocksDB", module: "flink", variant: "rocksdb"},
	{name: "flink-sql", title: "Flink SQL, heap", module: "flink", variant: "sql"},
	{name: "flink-sql-rocksdb", title: "Flink SQL, RocksDB", module: "flink", variant: "sql-rocksdb"},
	{name: "streams", title: "Kafka Streams", module: "streams", variant: "memory"},
	{name: "streams-rocksdb", title: "Kafka Streams, RocksDB", module: "streams", variant: "rocksdb"},
	{name: "trident", title: "Trident", module: "storm", variant: "trident"},
	{name: "storm-core", title: "Storm core", module: "storm", variant: "core"},
	{name: "flink-heap-lean", title: "Flink, heap, lean", module: "flink", variant: "heap", lean: true},
	{name: "flink-rocksdb-lean", title: "Flink, RocksDB, lean", module: "flink", variant: "rocksdb", lean: true},
	{name: "streams-lean", title: "Kafka Streams, lean", module: "streams", variant: "memory", lean: true},
	{name: "streams-rocksdb-lean", title: "Kafka Streams, RocksDB, lean", module: "streams", variant: "rocksdb", lean: true},
	{name: "trident-lean", title: "Trident, lean", module: "storm", variant: "trident", lean: true},
	{name: "flink-heap-10ms", title: "Flink, every 10 ms", module: "flink", variant: "heap", commit: 10 * time.Millisecond},
	{name: "flink-heap-100ms", title: "Flink, every 100 ms", module: "flink", variant: "heap", commit: 100 * time.Millisecond},
	{name: "streams-10ms", title: "Kafka Streams, every 10 ms", module: "streams", variant: "memory", commit: 10 * time.Millisecond},
	{name: "streams-100ms", title: "Kafka Streams, every 100 ms", module: "streams", variant: "memory", commit: 100 * time.Millisecond},
	{name: "trident-1ms", title: "Trident, every 1 ms", module: "storm", variant: "trident", commit: time.Millisecond},
}

func engineNames() []string { return lo.Map(engines, func(e engine, _ int) string { return e.name }) }

func engineNamed(name string) engine {
	return lo.FindOrElse(engines, engine{name: name, title: name}, func(e engine) bool { return e.name == name })
}

func (e engine) isPeer() bool { return e.module != "" }

// A source is what an engine reads: a topic, which may be filled during the run, or a file.
type source struct {
	topic, file string
	live        bool
}

// command returns the command line of one run.
func (b *bench) command(ctx context.Context, t task, e engine, from source, name string) ([]string, error) {
	address := ""
	if from.topic != "" {
		address = b.broker.address
	}
	if !e.isPeer() {
		program, err := b.program(e, "bench/peers/galejob")
		profile := lo.Ternary(b.profile == "", "", filepath.Join(b.profile, t.name+"."+e.name))
		return []string{program, "-job", t.job, "-variant", e.variant, "-name", name, "-dir", b.scratch(), "-profile", profile,
			"-broker", address, "-topic", from.topic, "-file", from.file, "-output", outputOf(name),
			fmt.Sprint("-partitions=", t.input.partitions()), fmt.Sprint("-live=", from.live)}, err
	}
	classPath, err := b.classPath(ctx, e.module)
	args := append([]string{"java", "-cp", classPath, "-XX:+ExitOnOutOfMemoryError", "-Djava.net.preferIPv4Stack=true",
		"-Djava.io.tmpdir=" + b.scratch(), "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"}, heapFlags(t, e, from.live)...)
	visits, _ := t.input.Generator.(workload.Visits)
	for key, value := range map[string]any{
		"job": t.job, "variant": e.variant, "name": name, "dir": b.scratch(), "broker": address, "topic": from.topic,
		"output": outputOf(name), "partitions": t.input.partitions(),
		"parallelism": cores, "commitMillis": cmp.Or(e.commit, time.Second).Milliseconds(),
		"lean": e.lean, "live": from.live, "keysRepeat": visits.Skewed || visits.Keys < million,
	} {
		args = append(args, fmt.Sprintf("-Dpeer.%s=%v", key, value))
	}
	return append(args, "gale.peers."+e.module+".Main"), err
}

func heapFlags(t task, e engine, live bool) []string {
	switch {
	case e.lean: // the heap starts small, and keeps close to what is live
		return []string{"-XX:+UseSerialGC", "-Xms48m", "-Xmn32m", "-Xmx4g", "-XX:MinHeapFreeRatio=10", "-XX:MaxHeapFreeRatio=20", "-Xss512k"}
	case live:
		return []string{"-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-Xms2g", "-Xmx2g"}
	case t.input.keys > million:
		return []string{"-XX:+UseParallelGC", "-XX:+UseTransparentHugePages", "-Xms8g", "-Xmx8g"}
	default:
		return []string{"-XX:+UseParallelGC", "-XX:+UseTransparentHugePages", "-Xms4g", "-Xmx4g"}
	}
}

type built struct {
	path string
	err  error
}

// once builds a thing the first time that it is needed.
func (b *bench) once(name string, build func() (string, error)) (string, error) {
	if _, ok := b.built[name]; !ok {
		log.Print("building ", name)
		path, err := build()
		b.built[name] = built{path, err}
	}
	return b.built[name].path, b.built[name].err
}

func (b *bench) program(e engine, pkg string) (string, error) {
	dir := b.work
	if e.checkout != "" {
		dir = filepath.Join(b.work, "against")
	}
	return b.once(filepath.Join(e.checkout, pkg), func() (string, error) {
		return process.BuildFrom(e.checkout, dir, "github.com/galestream/gale/"+pkg)
	})
}

func (b *bench) classPath(ctx context.Context, module string) (string, error) {
	return b.once(module, func() (string, error) { return jvm.ClassPath(ctx, b.root, module) })
}
