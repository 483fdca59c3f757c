package avro_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/avro"
	"github.com/galestream/gale/batch/format/internal/formattest"
	"github.com/galestream/gale/batch/format/registry"
	"github.com/galestream/gale/batch/format/registry/registrytest"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/kafka"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/test/kafkatest"
	"github.com/galestream/gale/trident"
)

func TestJobOutlivesAnOutageOfTheRegistry(t *testing.T) {
	server, records := golden(t)
	broker := kafkatest.Fake(t)
	broker.Create("orders", 1)
	for _, value := range [][]byte{records[0], records[2], records[3], records[0], records[2], nil, registrytest.Frame(99)} {
		lo.Must0(broker.Client().ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Value: value}).FirstErr())
	}
	server.Outage.Store(2)

	topology := trident.New("revenue")
	shops := topology.Stream("orders", kafka.Topic(broker.Addrs(), "orders", kafka.StopAtEnd()), avro.Format[order](server.Client)).
		GroupBy("shop").PersistentAggregate("shops", ops.Sum("amount").As("revenue"))
	job := lo.Must(topology.Run(t.Context(), trident.Config{Temporary: true, Logger: slog.New(slog.DiscardHandler)}))
	defer job.Close()
	lo.Must0(job.DeadLetters(t.Context(), func(letter trident.DeadLetter) error {
		t.Log(letter.Step, letter.Cause)
		return nil
	}))

	for shop, want := range map[string]string{"acme": "-39.80", "bolt": "-0.02"} {
		row, _, err := trident.Get[struct{ Revenue batch.Decimal }](t.Context(), shops, shop)
		if err != nil || row.Revenue.String() != want {
			t.Errorf("%s has %v (%v), want %s", shop, row.Revenue, err, want)
		}
	}
	if s := job.Stats(); s.Records != 7 || s.Skipped != 1 || s.DeadLetters != 2 || server.Outage.Load() > 0 {
		t.Errorf("got %+v, want 7 records, 1 skipped and 2 dead letters, after the outage", s)
	}
}

// denying is a registry that knows no id, and says when it has been asked for one.
type denying struct{ asked func() }

func (d denying) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	http.Error(w, `{"error_code":40403}`, http.StatusNotFound)
	if strings.HasPrefix(r.URL.Path, "/schemas/ids/") {
		d.asked()
	}
}

func TestAnAbortEndsTheWaitForAnID(t *testing.T) {
	waiting, asked := context.WithCancel(t.Context())
	defer asked()
	server := httptest.NewServer(denying{asked})
	defer server.Close()
	client := lo.Must(registry.New(registry.Config{URL: server.URL, MaxLag: 24 * time.Hour}))
	topology := trident.New("revenue")
	topology.Stream("orders", memlog.New("orders", 1).Append(0, string(registrytest.Frame(7))).Follow(), avro.Format[order](client)).
		GroupBy("shop").PersistentAggregate("shops", ops.Count())
	job := lo.Must(topology.Start(t.Context(), trident.Config{Temporary: true, Logger: slog.New(slog.DiscardHandler)}))
	<-waiting.Done()
	job.Abort()
	_ = job.Close() // it would take a day if the wait went on
	if s := job.Stats(); s.Records != 0 {
		t.Errorf("got %+v, want the record to be left for the next run", s)
	}
}

func TestFloodOfUnknownIDsCostsFewRequests(t *testing.T) {
	server, records := golden(t)
	values := [][]byte{records[0], records[0]}
	for i := range 20_000 {
		values = append(values, registrytest.Frame(1000+i*7919))
	}
	fates := formattest.Decode(t, avro.Format[order](server.Client), append(values, records[1])...)
	if n := lo.CountBy(fates, func(s string) bool { return strings.HasPrefix(s, "{") }); n != 3 {
		t.Errorf("%d rows, want 3", n)
	}
	if n := server.Requests.Load(); n > 100 {
		t.Errorf("%d requests", n)
	}
}

func TestTheSourcesRefusalsArePassedOnUnread(t *testing.T) {
	server, values := golden(t)
	records, cause := formattest.Records(values[0]), errors.New("cut short")
	records.Refused = []batch.Refusal{{Index: 0, Cause: cause}}
	decoded := lo.Must(avro.Format[order](server.Client).NewDecoder(nil).Decode(records))
	if len(decoded.Refused) != 1 || !errors.Is(decoded.Refused[0].Cause, cause) || decoded.Rows.Len()+int(server.Requests.Load()) > 0 {
		t.Errorf("got %+v after %d requests", decoded, server.Requests.Load())
	}
}
