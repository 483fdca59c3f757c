package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

type event struct {
	Time   time.Time `json:"time"`
	User   string    `json:"user"`
	Page   string    `json:"page"`
	Status int       `json:"status"`
	Bytes  int64     `json:"bytes"`
}

// runJob filters, counts and sums the input, and sends each change of the table to a folder.
func runJob(dir string, parallelism int) error {
	t := trident.New("spread")
	t.Stream("events", file.Lines(filepath.Join(dir, "events-*.jsonl.gz")), format.JSON[event]()).
		Each(ops.Filter("status", func(status int) bool { return status == 200 })).
		GroupBy("user").
		PersistentAggregate("totals", ops.Count().As("count"), ops.Sum("bytes").As("sum")).
		NewValues().
		To("folder", file.Folder(filepath.Join(dir, "out")))
	job, err := t.Start(context.Background(), trident.Config{
		Dir:         filepath.Join(dir, "state"),
		Finish:      true,
		Parallelism: parallelism,
		Logger:      slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return err
	}
	return errors.Join(job.Wait(), job.Close())
}

// check compares each user's last row in the folder with the generator's totals.
func check(dir string, want map[string]totals) error {
	paths, err := filepath.Glob(filepath.Join(dir, "out", "*.jsonl"))
	if err != nil {
		return err
	}
	got := map[string]totals{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		for line := range bytes.Lines(data) {
			var row struct {
				User string
				totals
			}
			if err := json.Unmarshal(line, &row); err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
			got[row.User] = row.totals
		}
	}
	if len(got) != len(want) {
		return fmt.Errorf("the output has %d users, not %d", len(got), len(want))
	}
	for user := range want {
		if got[user] != want[user] {
			return fmt.Errorf("the output has %+v for %s, not %+v", got[user], user, want[user])
		}
	}
	return nil
}
