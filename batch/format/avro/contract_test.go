package avro_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format/avro"
	"github.com/galestream/gale/batch/format/internal/formattest"
	"github.com/galestream/gale/batch/format/registry"
	"github.com/galestream/gale/batch/format/registry/registrytest"
	"github.com/galestream/gale/internal/permanent"
)

func TestAnIDIsLookedUpInTheContextOfItsTopic(t *testing.T) {
	const currency = `{"name":"currency","type":"string"}`
	code := func(symbol string) string { return `{"type":"enum","name":"shop.Code","symbols":["` + symbol + `"]}` }
	server := registrytest.Start(t,
		registrytest.Schema{ID: 1, Subject: "sales-value", Text: saleWith(shopField, currency)},
		registrytest.Schema{ID: 1, Subject: ":.staging:trial-value", Text: saleWith(currency, shopField)},
		registrytest.Schema{ID: 2, Subject: "code", Text: code("WRONG")},
		registrytest.Schema{ID: 3, Subject: ":.staging:code", Text: code("EUR")},
		registrytest.Schema{ID: 4, Subject: ":.staging:trial-value", References: []string{"code"}, Text: saleWith(shopField, `{"name":"currency","type":"Code"}`)})
	both := registrytest.Frame(1, slices.Concat(sized('a'), sized('b'))...)
	coded := registrytest.Frame(4, append(sized('a'), 0)...)
	const inDefault, inStaging = `{"Shop":"a","Currency":"b"}`, `{"Shop":"b","Currency":"a"}`
	for _, c := range []struct {
		context, partition string
		record             []byte
		want               string
	}{
		{"", "sales/0", both, inDefault},
		{"", "trial/0", both, inStaging},
		{"", "trial/0", coded, `{"Shop":"a","Currency":"EUR"}`},
		{"", "copy/0", coded, `{"Shop":"a","Currency":"EUR"}`},
		{".", "copy/0", both, inDefault},
		{".staging", "copy/0", both, inStaging},
	} {
		client := lo.Must(registry.New(registry.Config{URL: server.URL, Context: c.context}))
		if got := formattest.DecodeFrom(t, avro.Format[priced](client), c.partition, c.record)[0]; got != c.want {
			t.Errorf("%s in the context %q: got %s, want %s", c.partition, c.context, got, c.want)
		}
	}
	_, err := avro.Format[priced](server.Client).NewDecoder(nil).Decode(formattest.Records(both))
	if !permanent.Is(err) || !strings.Contains(err.Error(), `the contexts "." and ".staging" have different schemas with this id; name the producers' context in registry.Config.Context`) {
		t.Errorf("with nothing to tell the context by, got %v", err)
	}
}

func TestEncryptedFieldsAreRefusedByName(t *testing.T) {
	const tagged, untagged = `{"name":"card","type":["null","string"],"confluent:tags":["PII"]}`, `{"name":"card","type":["null","string"]}`
	const byTag = `{"domainRules":[{"name":"hide","kind":"TRANSFORM","type":"ENCRYPT","mode":"WRITEREAD","tags":["PII"]}]}`
	const refused, read = `field "Card": the schema's rule "hide" encrypts it`, `{"Count":3,"Card":"x"}`
	record := registrytest.Frame(1, append(longs(3, 1), sized('x')...)...)
	for _, c := range []struct{ field, rules, metadata, want string }{
		{tagged, byTag, "", refused},
		{untagged, byTag, `{"tags":{"**.card":["PII"]}}`, refused},
		{untagged, byTag, `{"tags":{"shop.Sale.*":["PII"]}}`, refused},
		{untagged, `{"domainRules":[{"name":"hide","type":"ENCRYPT"}]}`, "", refused},
		{untagged, `{"encodingRules":[{"name":"seal","type":"ENCRYPT_PAYLOAD"}]}`, "", `its rule "seal" encrypts or encodes whole records`},
		{untagged, byTag, `{"tags":{"*.card":["PII"],"**.card":["PCI"]}}`, read},
		{tagged, strings.Replace(byTag, `"kind"`, `"disabled":true,"kind"`, 1), "", read},
		{tagged, "", "", read},
	} {
		server := registrytest.Start(t, registrytest.Schema{ID: 1, Text: saleWith(`{"name":"count","type":"int"}`, c.field), RuleSet: c.rules, Metadata: c.metadata})
		formattest.Expect(t, avro.Format[struct {
			Count int
			Card  *string
		}](server.Client), record, c.want)
		if c.want == refused {
			formattest.Expect(t, avro.Format[struct{ Count int }](server.Client), record, `{"Count":3}`)
		}
	}
}
