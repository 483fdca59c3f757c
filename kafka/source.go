package kafka

import (
	"context"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/kafka/internal/wire"
)

// Topic returns a source of a topic's committed records. Each broker is a
// host:port, and one that answers is enough to find the rest. A new job starts at
// the earliest offsets, and follows the topic for ever unless given [StopAtEnd].
func Topic(brokers []string, topic string, opts ...Option) coordinator.Source {
	return source{newConfig(asSource, brokers, topic, opts)}
}

type source struct{ *config }

func (s source) Info() coordinator.SourceInfo {
	return coordinator.SourceInfo{Input: "kafka topic " + s.topic, Bounded: s.bounded, LagUnit: "records"}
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
	client := wire.New(s.client)
	defer client.Close()
	return s.wrap(s.examine(ctx, client, probe))
}
