package main

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/bench/internal/digest"
	"github.com/galestream/gale/kafka"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/file"
)

// sketches gives every row a visitor of its own, so a page has as many visitors as rows.
func sketches(ctx context.Context, t *trial) error {
	const pages = 5000
	const tolerance = 0.05 // six standard errors
	want := map[int64]int64{}
	random := rand.New(rand.NewPCG(3, 0))
	err := writeFile(t.path("views.jsonl"), func(w io.Writer) {
		for visitor := range t.scaled(8_000_000) {
			page := random.Int64N(pages)
			fmt.Fprintf(w, `{"page":%d,"visitor":%d}`+"\n", page, visitor)
			want[page]++
		}
	})
	if err != nil {
		return err
	}
	return t.measureJob(ctx, t.name, jobSpec{Job: "sketches"}, func(printed io.Reader) error {
		var got map[int64]int64
		if err := json.NewDecoder(printed).Decode(&got); err != nil {
			return err
		}
		if len(got) != len(want) {
			return fmt.Errorf("the table has %d pages; want %d", len(got), len(want))
		}
		for page, exact := range want {
			if math.Abs(float64(got[page]-exact)) > tolerance*float64(exact) {
				return fmt.Errorf("page %d has %d visitors; want about %d", page, got[page], exact)
			}
		}
		return nil
	})
}

func sketchesJob(ctx context.Context, _ jobSpec) (any, error) {
	type view struct{ Page, Visitor int64 }
	type reach struct{ Page, Distinct int64 }
	t := trident.New("sketches")
	table := t.Stream("views", file.Lines("views.jsonl"), format.JSON[view]()).
		GroupBy("page").PersistentAggregate("reach", ops.ApproxDistinct("visitor"))
	got := map[int64]int64{}
	return got, runAndScan(ctx, t, jobConfig(), table, func(row reach) { got[row.Page] = row.Distinct })
}

func longKeys(ctx context.Context, t *trial) error {
	want := digest.Digest{}
	random := rand.NewChaCha8([32]byte{})
	err := writeFile(t.path("users.jsonl"), func(w io.Writer) {
		noise := make([]byte, 1000)
		for range t.scaled(200_000) {
			_, _ = random.Read(noise) // It never fails.
			user := hex.EncodeToString(noise)
			fmt.Fprintf(w, `{"user":"%s"}`+"\n", user)
			want.Add(0, user, 1, 0)
		}
	})
	if err != nil {
		return err
	}
	return t.measureJob(ctx, t.name, jobSpec{Job: "long-keys"}, hasDigest(want))
}

func longKeysJob(ctx context.Context, _ jobSpec) (any, error) {
	t := trident.New("keys")
	counts := t.Stream("users", file.Lines("users.jsonl"), format.JSON[userRow]()).
		GroupBy("user").PersistentAggregate("counts", ops.Count())
	return digestCounts(ctx, t, jobConfig(), counts)
}

// zstd pads records with one letter, so that a single fetch stands for gigabytes.
func zstd(ctx context.Context, t *trial) error {
	const recordsPerBatch, users = 1000, 100
	b, err := startBroker(
		kgo.ProducerBatchCompression(kgo.ZstdCompression()),
		kgo.BrokerMaxWriteBytes(256*mib),
		kgo.ProducerBatchMaxBytes(128*mib), // before compression
	)
	if err != nil {
		return err
	}
	defer b.close()

	padding := strings.Repeat("x", 120_000)
	values := make([][]byte, users)
	for user := range values {
		values[user] = fmt.Appendf(nil, `{"user":"%s","padding":"%s"}`, userName(user), padding)
	}
	counts := map[int]int64{}
	random := rand.New(rand.NewPCG(4, 0))
	total := t.scaled(16 * recordsPerBatch)
	for first := 0; first < total; first += recordsPerBatch {
		partition := int32(first / recordsPerBatch % partitions)
		var records []*kgo.Record
		for range min(recordsPerBatch, total-first) {
			user := random.IntN(users)
			records = append(records, &kgo.Record{Partition: partition, Value: values[user]})
			counts[user]++
		}
		if err := b.send(ctx, records); err != nil {
			return err
		}
	}
	want := digest.Digest{}
	for user, count := range counts {
		want.Add(0, userName(user), count, 0)
	}
	return t.measureJob(ctx, t.name, jobSpec{Job: "zstd", Broker: b.address()}, hasDigest(want))
}

func zstdJob(ctx context.Context, spec jobSpec) (any, error) {
	t := trident.New("zstd")
	counts := t.Stream("users", kafka.Topic([]string{spec.Broker}, topicName, kafka.StopAtEnd()), format.JSON[userRow]()).
		GroupBy("user").PersistentAggregate("counts", ops.Count())
	return digestCounts(ctx, t, jobConfig(), counts)
}
