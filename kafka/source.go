package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	kafkago "github.com/segmentio/kafka-go"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/internal/suggest"
	"github.com/galestream/gale/kafka/internal/wire"
)

// Topic returns a source of a topic's committed records. Each broker is a
// host:port, and one that answers is enough to find the rest. A new job starts at
// the earliest offsets, and follows the topic for ever unless given [StopAtEnd].
func Topic(brokers []string, topic string, opts ...Option) coordinator.Source {
	return source{newConfig(brokers, topic, opts)}
}

type source struct{ *config }

func (s source) Info() coordinator.SourceInfo {
	return coordinator.SourceInfo{Input: "kafka topic " + s.topic, Bounded: s.bounded}
}

func (s source) Open(ctx context.Context, share coordinator.Share) (coordinator.Reader, error) {
	if err := s.validate(); err != nil {
		return nil, s.wrap(err)
	}
	r, err := openReader(ctx, s.config, share)
	if err != nil {
		return nil, s.wrap(err)
	}
	return r, nil
}

func (s source) Check(ctx context.Context) error {
	if err := s.validate(); err != nil {
		return s.wrap(err)
	}
	ctx, cancel := context.WithTimeout(ctx, s.check)
	defer cancel()
	client := wire.New(s.client)
	defer client.Close()

	for {
		topic, err := client.Topic(ctx, s.topic)
		if errors.Is(err, kafkago.UnknownTopicOrPartition) {
			err = noSuchTopic(ctx, client, s.topic)
		} else if err == nil {
			err = probe(ctx, client, topic)
		}
		// An error code from a broker that does answer is worth another try: the
		// topic may be new, or its leaders changing.
		if _, answered := errors.AsType[kafkago.Error](err); !answered || coordinator.IsPermanent(err) || !sleep(ctx, 200*time.Millisecond) {
			return s.wrap(err)
		}
	}
}

// probe makes sure that some leader can be reached at the address it advertises,
// and lets this user read. It asks from past the end, so no record is sent.
func probe(ctx context.Context, client *wire.Client, topic wire.Topic) error {
	led := byLeader(topic)
	if delete(led, ""); len(led) == 0 {
		return kafkago.LeaderNotAvailable
	}
	_, err := wire.First(ctx, slices.Sorted(maps.Keys(led)), func(ctx context.Context, addr string) (struct{}, error) {
		place := led[addr][0]
		place.Offset = math.MaxInt64
		response, err := client.Fetch(ctx, addr, wire.FetchRequest{Topic: topic.ID, From: []wire.Place{place}, MaxBytes: 1, PartitionBytes: 1})
		if err != nil {
			return struct{}{}, fmt.Errorf("the cluster sends readers to the address in its advertised.listeners, which fails: %w", err)
		}
		defer response.Buffer.Release()
		if err = response.Partitions[place.Partition].Err; errors.Is(err, kafkago.OffsetOutOfRange) {
			err = nil
		}
		return struct{}{}, err
	})
	return err
}

func noSuchTopic(ctx context.Context, client *wire.Client, topic string) error {
	return coordinator.Permanent(fmt.Errorf("no such topic%s", hint(ctx, client, topic)))
}

// hint names the topics that may have been meant. A cluster can have thousands.
func hint(ctx context.Context, client *wire.Client, topic string) string {
	const shown = 8
	names, err := client.TopicNames(ctx)
	if err != nil {
		return ""
	}
	distance := map[string]int{}
	for _, name := range names {
		distance[name] = levenshtein.ComputeDistance(strings.ToLower(topic), strings.ToLower(name))
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(distance[a]-distance[b], cmp.Compare(a, b)) })
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", suggest.Hint(topic, names[:shown]), len(names)-shown)
	}
	return suggest.Hint(topic, names)
}

// sleep reports whether the whole time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
