package main

import (
	"bytes"
	"context"
	"os"
	"path/filepath"

	"github.com/galestream/gale/kafka"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
	"github.com/galestream/gale/trident/file/parquet"
	"github.com/galestream/gale/trident/sqlsink"
)

func (j *job) folder() string { return filepath.Join(j.dir, "out") }

// folderLines returns all that the job wrote to its folder as JSON.
func folderLines(j *job) ([]byte, error) {
	paths, err := filepath.Glob(filepath.Join(j.folder(), "*.jsonl"))
	if err != nil {
		return nil, err
	}
	var lines []byte
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		lines = append(lines, data...)
	}
	return lines, nil
}

var sinks = []operation{
	{name: "Every row to Deliver", want: allBytes, build: func(j *job) reading {
		sum := 0
		j.events().To("callback", trident.Deliver(func(_ context.Context, _ string, e event) error {
			sum += int(e.Bytes)
			return nil
		}))
		return func() (float64, error) { return float64(sum), nil }
	}},
	{name: "Every row to JSON", want: allRows, plain: writing(folderLines), build: func(j *job) reading {
		j.events().To("folder", file.Folder(j.folder()))
		return func() (float64, error) {
			lines, err := folderLines(j)
			return float64(bytes.Count(lines, []byte("\n"))), err
		}
	}},
	{name: "Every row to Parquet", want: allBytes, plain: writingParquet, build: func(j *job) reading {
		j.events().To("folder", parquet.Folder(j.folder()))
		return bytesInParquet(j.folder())
	}},
	{name: "Every row to Kafka", want: allBytes, needs: needsKafka, setUp: newOutputTopic, plain: producing, build: func(j *job) reading {
		j.events().To("topic", kafka.Sink(j.servers.brokers(), j.output))
		return bytesInTopic(j)
	}},
	{name: "Every row to PostgreSQL", want: allBytes, needs: needsPostgres, setUp: newOutputTable, plain: copyingRows, build: func(j *job) reading {
		j.events().To("database", sqlsink.Postgres(j.servers.db, j.output))
		return selecting(j, "sum(bytes)")
	}},
	{name: "NewValues to PostgreSQL", want: squares, needs: needsPostgres, setUp: newOutputTable, build: func(j *job) reading {
		count(j.events()).NewValues().To("database", sqlsink.Postgres(j.servers.db, j.output))
		return selecting(j, "sum(n * n)")
	}},
}
