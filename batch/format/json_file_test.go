package format_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
)

func TestAFileThatIsNotJSONLinesIsNamed(t *testing.T) {
	const array, pretty = "stop: the file is a JSON array…", "stop: the file is pretty-printed…"
	checkFiles(t, ints("a"), map[string]string{
		"[\n{\"a\":1},\n{\"a\":2}\n]\n": array, "[{\"a\":1},\r\n {\"a\":2}]": array, "[" + strings.Repeat(`{"a":1},`, 1000): array,
		"\n{\n  \"a\": 1\n}\n{\n  \"a\": 2\n}\n": pretty, "{\"rows\": [\n{\"a\":1}\n]}": pretty,
		// These have a bad first record, which is a dead letter like any other.
		"{\"a\":\n{\"a\":1}\n": "", "{\n{\"a\":1}\n": "", "[1]\n{\"a\":1}\n": "", "[INFO] started\n{\"a\":1}\n": "", "{\"a\":\"x": "",
	})
	if _, err := ints("a").(batch.FileFormat).Layout([]byte("[\n"), false); !errors.Is(err, batch.ErrShortSample) {
		t.Errorf("for an array that has only begun: %v", err)
	}
}

func TestNestedStructs(t *testing.T) {
	type place struct {
		City string `json:"town" gale:"city"`
		At   struct{ Lat *float64 }
	}
	type visit struct {
		ID   int
		From place `json:"from"`
		To   place `json:"dest" gale:"to"`
	}
	rows := decode(t, format.JSON[visit](), recordsOf(`{"id":1,"from":{"town":"a","at":{"lat":0.5}},"dest":{"town":"b"}}`)).Rows
	const want = `{"ID":1,"from.city":"a","from.At.Lat":0.5,"to.city":"b","to.At.Lat":null}`
	if got := encode(t, rows)[0]; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	var v visit
	lo.Must0(lo.Must(batch.NewReader[visit](rows.Schema())).Read(rows, 0, &v))
	if v.ID != 1 || v.From.City != "a" || *v.From.At.Lat != 0.5 || v.To != (place{City: "b"}) {
		t.Errorf("got %+v", v)
	}
}
