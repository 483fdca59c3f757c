package avro_test

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/avro"
	"github.com/galestream/gale/batch/format/internal/formattest"
	"github.com/galestream/gale/batch/format/registry/registrytest"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

func TestOnlyAFieldThatNothingFillsIsLacking(t *testing.T) {
	const note = `{"name":"note","type":["null","string"]}`
	const to = `{"name":"to","type":["null",{"type":"record","name":"Place","fields":[{"name":"city","type":["null","string"]},{"name":"next","type":["null","Place"]}]}]}`
	server := registrytest.Start(t, versions("sales-value", 1, saleWith(note, to),
		saleWith(note, to, currencyField("EUR"), `{"name":"coupon","type":["null","string"],"default":null}`))...)
	f := avro.Format[struct {
		Note, Currency, Coupon, Typo *string
		City                         *string `gale:"to.city"`
	}](server.Client)
	nowhere, somewhere := registrytest.Frame(1, longs(0, 0)...), registrytest.Frame(1, longs(0, 1, 0, 0)...)
	decoded := lo.Must(f.NewDecoder(lo.Range(5)).Decode(formattest.Records(somewhere, registrytest.Frame(1), nowhere)))
	if got := fmt.Sprint(decoded.Lacking); got != "[[] [] [] [0 1] [1]]" {
		t.Errorf("the rows that lack each field are %s", got)
	}
	if got := f.(batch.Sparse).FieldsOf(nowhere); !slices.Equal(got, []string{"note", "to.city", "to.next"}) {
		t.Errorf("the fields are %v", got)
	}
}

func TestANewJobStopsForAFieldThatNoSchemaHas(t *testing.T) {
	type sale struct {
		Shop, Store, Currency string
		Coupon                *string
	}
	server := registrytest.Start(t, versions("sales-value", 1, saleWith(shopField), saleWith(shopField, currencyField("EUR")))...)
	countBy := func(key string) (*trident.Job, error) {
		topology := trident.New("sales")
		topology.Stream("sales", memlog.New("sales", 1).Append(0, string(fromAcme), string(fromAcme)).Bounded(), avro.Format[sale](server.Client)).
			GroupBy(key).PersistentAggregate("counts", ops.Count())
		job := lo.Must(topology.Start(t.Context(), trident.Config{Temporary: true, Logger: slog.New(slog.DiscardHandler)}))
		t.Cleanup(func() { job.Close() })
		return job, job.Wait()
	}
	if _, err := countBy("store"); !errors.Is(err, trident.ErrWrongSchema) || !strings.Contains(err.Error(), `"Store"`) || !strings.Contains(err.Error(), `"shop"`) {
		t.Errorf("by a field of no schema: %v", err)
	}
	for key, want := range map[string][]trident.Lacking{"currency": nil, "coupon": {{Stream: "sales", Field: "Coupon", Records: 2}}} {
		if job, err := countBy(key); err != nil || !slices.Equal(job.Lacking(), want) {
			t.Errorf("by %s: %v, with %v lacking", key, err, job.Lacking())
		}
	}
}
