package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/bench/internal/kafkanode"
	"github.com/galestream/gale/bench/internal/topics"
)

type broker struct {
	*topics.Client
	address string
	// pid is the process whose CPU time counts as the broker's, and data is its folder of logs.
	pid  int
	data string
	// makeCopies fills those partitions of an input's topic that are copies.
	makeCopies func(context.Context, input) error
	// whileStopped ends the process, calls a function, and starts another.
	whileStopped func(func() error) error
	// stop closes the client, and ends the process.
	stop func() error
}

func connect(address string, pid int) (*broker, error) {
	client, err := topics.Connect(address)
	if err != nil {
		return nil, err
	}
	return &broker{Client: client, address: address, pid: pid, stop: func() error { client.Close(); return nil }}, nil
}

func (b *bench) needBroker() error {
	if b.broker != nil {
		return nil
	}
	dir := filepath.Join(b.work, "kafka")
	log.Print("starting Kafka")
	node, err := kafkanode.Start(dir, b.port, topics.BrokerSettings...)
	if err != nil {
		return err
	}
	started, err := connect(node.Address, node.PID)
	if err != nil {
		return errors.Join(err, node.Stop())
	}
	b.broker = started
	started.data = filepath.Join(dir, "data")
	started.makeCopies = started.linkCopies
	started.whileStopped = func(do func() error) error {
		if err := node.Stop(); err != nil {
			return err
		}
		doErr := do()
		restarted, err := kafkanode.Start(dir, b.port, topics.BrokerSettings...)
		if err == nil {
			started.pid = restarted.PID
			started.Fetches = 0
		}
		return errors.Join(doErr, err)
	}
	started.stop = func() error {
		started.Close()
		return node.Stop()
	}
	return nil
}

// folder returns the folder of a partition's files.
func (k *broker) folder(topic string, partition int) string {
	return filepath.Join(k.data, fmt.Sprint(topic, "-", partition))
}

// settle leaves an input's topic both on disk and in the page cache.
func (k *broker) settle(in input) error {
	for partition := range in.storedPartitions() {
		if err := settle(filepath.Join(k.folder(in.name, partition), "*.log")); err != nil {
			return err
		}
	}
	return nil
}

// keepSynced writes a topic's logs to disk a little at a time, until ctx ends. They share the engine's disk,
// where the system would write hundreds of megabytes at once, and hold up every commit meanwhile.
func (k *broker) keepSynced(ctx context.Context, topic string) error {
	for ticks := time.Tick(100 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
		if err := eachFile(filepath.Join(k.data, topic+"-*", "*.log"), (*os.File).Sync); err != nil {
			return fmt.Errorf("%w: %w", errInput, err)
		}
	}
}

// drop deletes the topics whose names contain a text. It also works after an interrupt.
func (k *broker) drop(text string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	listed, err := k.Admin.ListTopics(ctx)
	if err != nil {
		return err
	}
	names := lo.Filter(listed.Names(), func(name string, _ int) bool { return strings.Contains(name, text) })
	_, err = k.Admin.DeleteTopics(ctx, names...)
	return err
}
