package main

import (
	"context"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/galestream/gale/bench/internal/digest"
	"github.com/galestream/gale/core"
	"github.com/galestream/gale/kafka"
)

// startCore starts the classic word count, with acking. Only its offsets are durable, and its progress is the lines acked.
func startCore() (*job, error) {
	result, tasks := &wordResult{digest: digest.Digest{}}, runtime.GOMAXPROCS(0)
	b := core.NewBuilder("words")
	b.Spout("lines", kafka.Spout([]string{*broker}, *topic, kafka.Group(*name))).Output(kafka.SpoutFields()...).Executors(tasks)
	b.BasicBolt("split", func() core.Bolt { return core.BoltFunc(split) }).
		From("lines", core.LocalOrShuffle()).Output("word").Executors(tasks)
	b.BasicBolt("count", func() core.Bolt { return &countBolt{map[string]*int64{}, result} }).
		From("split", core.Fields("word")).Executors(tasks)
	topology, err := b.Build()
	if err != nil {
		return nil, err
	}
	running, err := topology.Start(context.Background(), core.Config{})
	if err != nil {
		return nil, err
	}
	return &job{
		records: func() int64 { return running.Stats()["lines"].Acked },
		every:   100 * time.Millisecond,
		done:    running.Done(),
		stop:    func() (digest.Digest, error) { return result.digest, running.Stop(context.Background()) },
	}, nil
}

func split(in core.Tuple, out *core.Collector) error {
	for word := range strings.FieldsSeq(string(in.Field("value").([]byte))) {
		if err := out.Emit(word); err != nil {
			return err
		}
	}
	return nil
}

type wordResult struct {
	sync.Mutex
	digest digest.Digest
}

type countBolt struct {
	counts map[string]*int64
	result *wordResult
}

func (b *countBolt) Execute(in core.Tuple, _ *core.Collector) error {
	word := in.Value(0).(string)
	count := b.counts[word]
	if count == nil {
		count = new(int64)
		b.counts[strings.Clone(word)] = count
	}
	*count++
	return nil
}

func (b *countBolt) Cleanup() error {
	b.result.Lock()
	defer b.result.Unlock()
	for word, count := range b.counts {
		b.result.digest.Add(0, word, *count, 0)
	}
	return nil
}
