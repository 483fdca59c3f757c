package main

import (
	"net"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/kafka"
	"github.com/galestream/gale/trident/file"
)

const kafkaForm = "kafka://host:port[,host:port]/topic"

// parseTopic reads a flag that has the form of a URL.
func parseTopic(url string) (brokers []string, topic string, ok bool) {
	address, isKafka := strings.CutPrefix(url, "kafka://")
	hosts, topic, _ := strings.Cut(address, "/")
	brokers = strings.Split(hosts, ",")
	return brokers, topic, isKafka && topic != "" && lo.EveryBy(brokers, func(broker string) bool {
		_, _, err := net.SplitHostPort(broker)
		return err == nil && !strings.Contains(broker, "@")
	})
}

func (f *aggregateFlags) source() (coordinator.Source, error) {
	if !strings.Contains(f.input, "://") {
		return f.files(), nil
	}
	brokers, topic, ok := parseTopic(f.input)
	if !ok {
		return nil, usageError("--input must be a file, a glob, or %s", kafkaForm)
	}
	var options []kafka.Option
	if !f.follow {
		options = append(options, kafka.StopAtEnd())
	}
	if f.skipLost {
		options = append(options, kafka.SkipLost())
	}
	if f.group != "" {
		options = append(options, kafka.Group(f.group))
	}
	return kafka.Topic(brokers, topic, options...), nil
}

func (f *aggregateFlags) files() coordinator.Source {
	var options []file.Option
	if f.follow {
		options = append(options, file.Follow())
	}
	if f.skipLost {
		options = append(options, file.SkipLost())
	}
	return file.Lines(f.input, options...)
}

// sink returns nil without --output.
func (f *aggregateFlags) sink() (coordinator.Sink, error) {
	if f.output == "" {
		return nil, nil
	}
	if !strings.Contains(f.output, "://") {
		return file.Folder(f.output), nil
	}
	brokers, topic, ok := parseTopic(f.output)
	if !ok {
		return nil, usageError("--output must be a folder or %s", kafkaForm)
	}
	return kafka.Sink(brokers, topic), nil
}
