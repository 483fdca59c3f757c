package main

import (
	"log/slog"
	"math"
	"net"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/kafka"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

type aggregateFlags struct {
	input, format string
	by            []string
	sum           string
	scale         int
	state, group  string
	follow        bool

	skipLost, skipTrial    bool
	parallelism, batchRows int
	memory                 byteSize
}

func (f *aggregateFlags) declare(cmd *cobra.Command) {
	f.memory = 512 << 20
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.input, "input", "", "a file (gzip too), a glob, or kafka://host:port[,host:port]/topic")
	flags.StringVar(&f.format, "format", "", "json, one object a line or record (default: from the file's name)")
	flags.StringSliceVar(&f.by, "by", nil, "fields to group by, with dots for nested ones; keys are text, and a missing one is null")
	flags.StringVar(&f.sum, "sum", "", "a numeric field to add up exactly")
	flags.IntVar(&f.scale, "scale", batch.DefaultScale, "decimal places that --sum keeps; a float's 15 to 17 digits are rounded, and any other number with more is a dead letter")
	flags.StringVar(&f.state, "state", "", "keep state in this folder and resume from it (default: a one-off run)")
	flags.BoolVar(&f.follow, "follow", false, "keep reading as the input grows; needs --state")
	flags.StringVar(&f.group, "group", "", "the Kafka consumer group that offsets are mirrored to; give each job its own (default gale.aggregate.input)")
	flags.BoolVar(&f.skipLost, "skip-lost", false, "go on when unread records are gone, and read a replaced or cut file as a new one")
	flags.BoolVar(&f.skipTrial, "skip-trial", false, "go on although a new job's first 1,000 records all fail")
	flags.IntVar(&f.parallelism, "parallelism", 0, "tasks in each stage (default: the number of cores)")
	flags.IntVar(&f.batchRows, "batch-rows", 0, "the most records in one batch (default 262144)")
	flags.Var(&f.memory, "memory", "memory for the table; what does not fit stays on disk")
	lo.Must0(cmd.MarkFlagRequired("input"))
	lo.Must0(cmd.MarkFlagDirname("state"))
}

func (f *aggregateFlags) check() error {
	f.by = lo.Map(f.by, func(key string, _ int) string { return strings.TrimSpace(key) })
	switch {
	case f.input == "-":
		return usageError("--input cannot be standard input, because a pipe cannot be read again after a crash; save it to a file first")
	case f.group != "" && (f.state == "" || !strings.HasPrefix(f.input, "kafka://")):
		return usageError("--group needs a Kafka input and --state; no other run mirrors offsets")
	case f.follow && f.state == "":
		return usageError("--follow needs --state, or the counts would end with the process")
	case slices.Contains(f.by, ""):
		return usageError("--by has an empty field name")
	case len(lo.FindDuplicates(f.by)) > 0:
		return usageError("--by names %q twice", lo.FindDuplicates(f.by)[0])
	case slices.Contains(f.by, "count") || f.sum != "" && slices.Contains(f.by, "sum"):
		return usageError(`a key cannot be named "count" or "sum", like the results; write it with a capital, which still matches the field`)
	case f.scale < 0 || f.scale > batch.MaxScale:
		return usageError("--scale must be from 0 to %d", batch.MaxScale)
	case f.parallelism < 0 || f.parallelism > 256:
		return usageError("--parallelism must be from 1 to 256")
	case f.batchRows < 0 || f.batchRows > 1<<30:
		return usageError("--batch-rows must be from 1 to %d", 1<<30)
	}
	if format := f.inputFormat(); format != "json" {
		return usageError("cannot read the format %q; the input must be JSON Lines (--format json)", format)
	}
	return nil
}

func (f *aggregateFlags) inputFormat() string {
	extension := filepath.Ext(strings.TrimSuffix(strings.ToLower(f.input), ".gz"))
	if f.format == "" && !strings.Contains(f.input, "://") && (extension == ".csv" || extension == ".tsv") {
		return extension[1:]
	}
	return lo.CoalesceOrEmpty(strings.ToLower(f.format), "json")
}

// fields returns the fields that the flags name.
func (f *aggregateFlags) fields() []string {
	return lo.Uniq(lo.Compact(append(slices.Clone(f.by), f.sum)))
}

func (f *aggregateFlags) config(logger *slog.Logger) trident.Config {
	return trident.Config{
		Dir: f.state, Temporary: f.state == "",
		Parallelism: f.parallelism, BatchRows: f.batchRows, Memory: int64(f.memory),
		SkipTrial: f.skipTrial, Logger: logger,
	}
}

func (f *aggregateFlags) source() (coordinator.Source, error) {
	scheme, address, isURL := strings.Cut(f.input, "://")
	if !isURL {
		return f.files(), nil
	}
	hosts, topic, _ := strings.Cut(address, "/")
	brokers := strings.Split(hosts, ",")
	valid := lo.EveryBy(brokers, func(broker string) bool {
		_, _, err := net.SplitHostPort(broker)
		return err == nil && !strings.Contains(broker, "@")
	})
	if scheme != "kafka" || !valid || topic == "" {
		return nil, usageError("--input must be a file, a glob, or kafka://host:port[,host:port]/topic")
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

// byteSize is a flag such as 512MiB.
type byteSize int64

func (b *byteSize) String() string { return strings.ReplaceAll(humanize.IBytes(uint64(*b)), " ", "") }
func (b *byteSize) Type() string   { return "size" }

func (b *byteSize) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	if err != nil || n < 1<<20 || n > math.MaxInt64>>13 {
		return usageError("want a size of at least 1MiB, such as 512MiB or 2GiB")
	}
	*b = byteSize(n)
	return nil
}
