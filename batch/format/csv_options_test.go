package format_test

import (
	"strings"
	"testing"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
)

func TestStrictCSVTakesEveryRow(t *testing.T) {
	fields := []format.Field{{Name: "k", Type: batch.String}}
	const a = `{"k":"a"}`
	checkFiles(t, format.CSVFields(fields, format.Strict()), map[string]string{
		"k,n\na,1\na,2\nTotal,3\n,6\n":     a + a + `{"k":"Total"}{"k":null}`,
		"k,n\nk,n\nn,k\n,\n\n a ,1\n":      `{"k":"k"}{"k":"n"}{"k":null}{"k":" a "}`,
		"k,n,m\na,1,\"x\nb,2,y\nc,3,z\"\n": a,
		"Sales\nk,n\na,1\n":                `stop: the header on line 1 has no column "k"; the columns seen are "Sales"; format.Strict…`,
		"k\na\n\n\"\"\na\n\n\n":            a + `{"k":null}{"k":""}` + a,
		"\nk\na\n":                         "stop: …",
		"":                                 "",
	})
	for text, want := range map[string]string{
		"Sales\n\nk,n\na,1\na,2\nTotal,3\n": "delete the lines above the header, and start with new state and format.Strict",
		"b,1\nk,n\na,1\n":                   "format.Strict",
		"k,n\nn,k\n":                        "format.Strict",
		"k,n,m\na,1,\"x\nb,2,y\nc,3,z\"\n":  "format.Strict",
	} {
		if got := readFile(t, format.CSVFields(fields), text); !strings.Contains(got, want) {
			t.Errorf("%q: %s lacks %q", text, got, want)
		}
	}
}

func TestANamedCurrency(t *testing.T) {
	checkRefusedLines(t, format.CSVFields(keyAndAmount, format.Currency("€")), "call for the currency EUR", "k,n\n!a,$1\na,2 EUR\na,€3\na,4\n")
	checkRefusedLines(t, format.CSVFields(keyAndAmount, format.Currency(format.AnyCurrency)), "", "k,n\na,$1\nb,2 EUR\n")
	checkRefusedLines(t, format.CSVFields(keyAndAmount, format.Currency("CHF", "n"), format.Currency("$")), "CHF", "k,n\n!a,$1\nb,2 CHF\n")
	for want, f := range map[string]batch.Format{
		"is no currency":        format.CSVFields(keyAndAmount, format.Currency("euro")),
		"not one of the fields": format.CSVFields(keyAndAmount, format.Currency("EUR", "m")),
		"are for CSV":           format.JSON[sale](format.Currency("EUR")),
	} {
		if _, err := f.Schema(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
