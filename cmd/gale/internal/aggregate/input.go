package aggregate

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/cmd/gale/internal/cli"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/kafka"
	"github.com/galestream/gale/trident/file"
	"github.com/galestream/gale/trident/file/parquet"
)

// An input is one stream of the job: all files of one format, or all topics.
// So a file or a topic that is named twice is read once.
type input struct {
	source coordinator.Source
	format string
	isFile bool
}

// openInputs returns them in an order that does not depend on that of the flags, since streams are stored by number.
func (f *aggregateFlags) openInputs() ([]input, error) {
	urls, paths := lo.FilterReject(f.inputs, func(name string, _ int) bool { return isURL(name) })
	if f.readsTable() {
		if err := checkOrderOfChanges(paths); err != nil {
			return nil, err
		}
	}
	byFormat := lo.GroupBy(paths, f.format.nameFor)
	var inputs []input
	for _, name := range slices.Sorted(maps.Keys(byFormat)) {
		inputs = append(inputs, input{source: f.files(name, byFormat[name]), format: name, isFile: true})
	}
	if len(urls) == 0 {
		return inputs, nil
	}
	topics, err := f.topics(urls)
	return append(inputs, input{source: topics, format: f.format.nameFor(urls[0])}), err
}

// streamOf returns a name that is the same for the inputs of one stream.
func (f *aggregateFlags) streamOf(name string) string {
	if isURL(name) {
		return "topics"
	}
	return f.format.nameFor(name)
}

func (f *aggregateFlags) files(formatName string, patterns []string) coordinator.Source {
	options := []file.Option{file.Also(patterns[1:]...)}
	if f.follow {
		options = append(options, file.Follow())
	}
	if f.skipLost {
		options = append(options, file.SkipLost())
	}
	if formatName == "parquet" {
		return parquet.Files(patterns[0], options...)
	}
	return file.Lines(patterns[0], options...)
}

func (f *aggregateFlags) topics(urls []string) (coordinator.Source, error) {
	var brokers, topics []string
	for _, url := range urls {
		hosts, list, ok := parseTopic(url)
		names := strings.Split(list, ",")
		switch {
		case !ok || slices.Contains(names, ""):
			return nil, cli.UsageError("--input must be a file, a glob, or %s[,topic], with any login in --kafka-user", kafkaForm)
		case brokers != nil && !lo.Some(brokers, hosts):
			return nil, cli.UsageError("a job reads from one Kafka cluster, so each --input of topics must name the same brokers")
		}
		brokers = lo.Union(brokers, hosts)
		topics = lo.Union(topics, names)
	}
	options, err := f.kafka.Options(brokers)
	if err != nil {
		return nil, err
	}
	if options, err = f.withStart(options); err != nil {
		return nil, err
	}
	if !f.follow {
		options = append(options, kafka.StopAtEnd())
	}
	if f.skipLost {
		options = append(options, kafka.SkipLost())
	}
	if f.group != "" {
		options = append(options, kafka.Group(f.group))
	} else {
		// Every job of this command has the same name.
		options = append(options, kafka.UniqueGroup())
	}
	return kafka.Topics(brokers, topics, options...), nil
}

const startAtEarliest = "earliest"

func (f *aggregateFlags) withStart(options []kafka.Option) ([]kafka.Option, error) {
	group, isGroup := strings.CutPrefix(f.start, "group:")
	switch {
	case f.start == startAtEarliest:
		return options, nil
	case f.start == "latest":
		return append(options, kafka.StartAtLatest()), nil
	case isGroup && group != "":
		return append(options, kafka.StartAtGroup(group)), nil
	}
	// A bare number might be meant as an offset.
	at, err := f.time.parse(f.start)
	if err != nil || !strings.Contains(f.start, "-") {
		return nil, cli.UsageError("--start takes earliest, latest, a time such as 2026-03-02T09:00:00Z, or group:NAME, not %q", f.start)
	}
	return append(options, kafka.StartAtTime(at)), nil
}
