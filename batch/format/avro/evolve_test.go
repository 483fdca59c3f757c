package avro_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	library "github.com/twmb/avro"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/avro"
	"github.com/galestream/gale/batch/format/internal/formattest"
	"github.com/galestream/gale/batch/format/registry"
	"github.com/galestream/gale/batch/format/registry/registrytest"
)

func saleWith(fields ...string) string {
	return `{"type":"record","name":"Sale","namespace":"shop","fields":[` + strings.Join(fields, ",") + `]}`
}

func versions(subject string, firstID int, texts ...string) []registrytest.Schema {
	return lo.Map(texts, func(text string, i int) registrytest.Schema {
		return registrytest.Schema{ID: firstID + i, Subject: subject, Text: text}
	})
}

const shopField = `{"name":"shop","type":"string"}`

func currencyField(fallback string) string {
	return fmt.Sprintf(`{"name":"currency","type":"string","default":%q}`, fallback)
}

type priced struct{ Shop, Currency *string }

var fromAcme = registrytest.Frame(1, sized([]byte("acme")...)...)

// The library's own resolution, with the newer schema as the reader's, gives the expected row.
func TestOldRecordsGetDefaultsAndAliasesAsAvroResolvesThem(t *testing.T) {
	older := saleWith(shopField, `{"name":"to","type":{"type":"record","name":"Place","fields":[{"name":"town","type":"string"}]}}`)
	newer := saleWith(`{"name":"store","aliases":["shop"],"type":"string"}`, currencyField("EUR"),
		`{"name":"dest","aliases":["to"],"type":{"type":"record","name":"Address","aliases":["Place"],"fields":[
			{"name":"city","aliases":["town"],"type":"string"},{"name":"floor","type":"int","default":-1}]}}`,
		`{"name":"count","type":["long","null"],"default":7}`, `{"name":"note","type":["null","string"],"default":null}`,
		`{"name":"rate","type":"float","default":0.5}`, `{"name":"paid","type":"boolean","default":true}`,
		`{"name":"till","type":{"type":"enum","name":"Till","symbols":["FRONT","BACK"]},"default":"BACK"}`,
		`{"name":"fee","type":{"type":"bytes","logicalType":"decimal","precision":6,"scale":2},"default":"\u0000\u00fa"}`,
		`{"name":"day","type":{"type":"int","logicalType":"date"},"default":20514}`,
		`{"name":"tax","type":{"type":"record","name":"Tax","fields":[{"name":"code","type":"string"},{"name":"share","type":"double","default":0.2}]},"default":{"code":"A"}}`)
	written := lo.Must(library.MustParse(older).Encode(map[string]any{"shop": "acme", "to": map[string]any{"town": "Lima"}}))
	var resolved map[string]any
	lo.Must(lo.Must(library.Resolve(library.MustParse(older), library.MustParse(newer))).Decode(written, &resolved))
	rewritten := lo.Must(library.MustParse(newer).Encode(resolved))

	type sale struct {
		Store, Currency, Note, Till *string
		Count                       *int
		Rate                        *float64
		Paid                        *bool
		Fee                         *batch.Decimal
		Day                         *time.Time
		Dest                        struct {
			City  *string
			Floor *int
		}
		Tax struct {
			Code  *string
			Share *float64
		}
	}
	const want = `{"Store":"acme","Currency":"EUR","Note":null,"Till":"BACK","Count":7,"Rate":0.5,"Paid":true,"Fee":2.5,"Day":"2026-03-02T00:00:00Z",` +
		`"Dest.City":"Lima","Dest.Floor":-1,"Tax.Code":"A","Tax.Share":0.2}`
	before, after := registrytest.Frame(1, written...), registrytest.Frame(2, rewritten...)
	for _, records := range [][][]byte{{before}, {before, after}, {after, before}} {
		server := registrytest.Start(t, versions("sales-value", 1, older, newer)...)
		for _, got := range formattest.Decode(t, avro.Format[sale](server.Client), records...) {
			if got != want {
				t.Errorf("\n got %s\nwant %s", got, want)
			}
		}
	}
}

func TestAFieldIsFollowedThroughItsNames(t *testing.T) {
	server := registrytest.Start(t, versions("sales-value", 1,
		saleWith(shopField),
		saleWith(shopField, `{"name":"store","type":"string","default":""}`),
		saleWith(`{"name":"store","aliases":["shop"],"type":"string"}`),
		saleWith(`{"name":"outlet","aliases":["store"],"type":"string"}`))...)
	for _, id := range []int{1, 3, 4} {
		record := registrytest.Frame(id, sized('a')...)
		formattest.Expect(t, avro.Format[struct{ Shop string }](server.Client), record, `{"Shop":"a"}`)
		formattest.Expect(t, avro.Format[struct{ Store string }](server.Client), record, `{"Store":"a"}`)
		formattest.Expect(t, avro.Format[struct{ Outlet string }](server.Client), record, `{"Outlet":"a"}`)
	}
}

func TestARunningJobAndARestartedOneAgreeOnDefaults(t *testing.T) {
	all := versions("sales-value", 1, saleWith(shopField), saleWith(shopField, currencyField("EUR")), saleWith(shopField, currencyField("USD")))
	server := registrytest.Start(t, all[0])
	running := avro.Format[priced](server.Client)
	formattest.Expect(t, running, fromAcme, `"Currency":null`)
	for _, added := range all[1:] {
		server.Register(added)
		formattest.Expect(t, running, registrytest.Frame(added.ID, 0, 0), `{"Shop":"","Currency":""}`)
		formattest.Expect(t, running, fromAcme, `"Currency":"EUR"`)
		formattest.Expect(t, avro.Format[priced](lo.Must(registry.New(registry.Config{URL: server.URL}))), fromAcme, `"Currency":"EUR"`)
	}
}

func TestDefaultsComeFromTheRecordsOwnSubject(t *testing.T) {
	first := saleWith(shopField)
	server := registrytest.Start(t, slices.Concat(
		versions("eu-value", 1, first), versions("eu-value", 2, saleWith(shopField, currencyField("EUR"))),
		versions("us-value", 1, first), versions("us-value", 3, saleWith(shopField, currencyField("USD"))))...)
	f := avro.Format[priced](server.Client)
	for partition, want := range map[string]string{
		"eu/0": `"Currency":"EUR"`, "us/12": `"Currency":"USD"`,
		"copy/0": `the subjects "eu-value" and "us-value" fill it differently; name the records' subject in registry.Config.Subject`,
	} {
		if got := formattest.DecodeFrom(t, f, partition, fromAcme)[0]; !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", partition, got, want)
		}
	}
	told := lo.Must(registry.New(registry.Config{URL: server.URL, Subject: "us-value"}))
	if got := formattest.DecodeFrom(t, avro.Format[priced](told), "copy/0", fromAcme)[0]; !strings.Contains(got, "USD") {
		t.Errorf("with the subject named, got %s", got)
	}
}

func TestDefaultsAloneMakeNoRow(t *testing.T) {
	server := registrytest.Start(t, versions("sales-value", 1, saleWith(shopField), saleWith(shopField, currencyField("EUR")))...)
	formattest.Expect(t, avro.Format[struct{ Currency string }](server.Client), fromAcme, "has none of the stream's fields")
}
