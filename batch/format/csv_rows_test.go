package format_test

import (
	"strings"
	"testing"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
)

var keyAndAmount = []format.Field{{Name: "k", Type: batch.String}, {Name: "n", Type: batch.DecimalType(2)}}

// checkRefusedLines wants a dead letter with the cause for each line that is marked with "!", and for no other.
func checkRefusedLines(t *testing.T, f batch.Format, cause string, files ...string) {
	t.Helper()
	for _, file := range files {
		records, err := framed(f, strings.ReplaceAll(file, "!", ""))
		if err != nil {
			t.Fatal(err)
		}
		lines := strings.Split(strings.ReplaceAll(file, "!", ""), "\n")
		for _, refusal := range decode(t, f, records).Refused {
			lines[refusal.Index] = "!" + lines[refusal.Index]
			if !strings.Contains(refusal.Cause.Error(), cause) {
				t.Errorf("%q: %q lacks %q", file, refusal.Cause, cause)
			}
		}
		if got := strings.Join(lines, "\n"); got != file {
			t.Errorf("with ! for a dead letter, got\n%s\nwant\n%s", got, file)
		}
	}
}

func TestKeysThatLookLikeTotals(t *testing.T) {
	for _, word := range []string{"Total", "SUM", "Gesamt", "subtotal:"} {
		for _, file := range []string{
			"k,n,tip\nW,40,\n",
			"k,n,tip\nW,40,\nb,10,1\nc,7,\n",
			"k,n,tip\nb,10,1\nW,40,\nc,7,\nW,5,2\n",
			"k,n,tip\nb,10,1\n\nW,40,\n\nc,7,\n",
			"k,n,tip\nb,10,1\nc,7,1\nW,5,2\n", // a small sum by chance
			"k,n,tip\nb,10,1\nW,40,\nc,,\n",
			"k,n,tip\nb,10,150\nc,7,\nW,40,150\nd,1,1\n", // a repeat of the column's only number
			"k,n\nb,333\nc,333\nW,667\n",
			"k,n\nb,3.33\nc,3.33\nW,6.69\n",
			"tip,k,n\n1,b,10\n,W,40\n2,c,7\n",
			"k,n,tip\nb,10,1\nc,7,1\nW Energies,40,\n",
			"k,n,fuel\nb,10,x\nW,10,x\nW,40,y\n",

			"k,n,tip\nb,10,1\nc,7,1\n!W,17,2\nd,1,1\n",
			"k,n,tip\nb,10,1\nW,40,\n!W,50,1\n",
			"k,n,mean\nb,10,1\nc,7,2\n!W,17,1.5\n",
			"k,n,tip\nb,10,1\nc,7,1\n!W,99,\n,,\nSource: the till,,\n",
			"k,n,tip\nb,10,1\nc,7,1\n!W,99,\nk,n,tip\nd,1,1\ne,2,2\n!W,3,3\n",
			"k,n,note\nb,1,x\nc,2,x\n!W,3,\nd,5,x\n!W,5,\n!W,8,\ne,1,x\n",
			"k,n\nb,1000.33\nc,1000.33\n!W,2000.67\n",
			"k,n\nb,3.33\nc,3.33\nd,3.33\n!W,10.00\n",
			"k;n\nb;-33,3 €\nc;-33,3 €\nd;-33,3 €\n!W;-100 €\n",
			"k,n\nb,10.25\nc,27.60\n!W,38\n",
			"day,k,n,unit\n1,b,20,EUR\n1,c,30,EUR\n!,W,50,EUR\n",
			"k,n\nb,20\nc,30\n!W (2 shops),50\n",
			"k,n\nb,10\nc,5\n!W,15\nd,6\n!W,6\n!W,21\n",
		} {
			checkRefusedLines(t, format.CSVFields(keyAndAmount), "format.Strict (--strict)", strings.ReplaceAll(file, "W", word))
		}
	}
	checkRefusedLines(t, format.CSVFields(keyAndAmount), "format.Strict (--strict)",
		"k,n\nb,10\nTotal,10\n",
		"k,n\nb,10\n!Subtotal,10\nc,5\nd,6\n!Subtotal,11\n!Grand Total,21\n")
	checkOutcomes(t, format.CSVFields(keyAndAmount, format.Columns("k", "n", "tip")), map[string]string{"Total,40,": `{"k":"Total","n":40}`})
}

func TestAColumnKeepsToOneCurrency(t *testing.T) {
	checkRefusedLines(t, format.CSVFields(keyAndAmount), "a column keeps to one",
		"k,n\na,$10\n!a,10 €\n!a,¥1000\na,5\na,($2)\na,USD 3\n",
		"k,n\na,7\na,10 EUR\na,€2\n!a,CHF 1\n!a,1GBP\na,$ -\n",
		"k,n\na,$1\n!a,R$1\n!a,US$1\n!a,$1 CAD\n",
		"k,n,other\na,£1,$1\na,£2,€2\n",
	)
	checkFiles(t, format.CSVFields(keyAndAmount), map[string]string{
		"k;n\na;-1.234,50 EUR\n": `{"k":"a","n":-1234.5}`,
		"k,n\na,12 KGS2\n":       ` line 2: column "n": found…`,
		"k,n\na,12 PCS\n":        ` line 2: column "n": found "12 PCS", want a number`,
	})
}

func TestEmptyCellsAndEmptyStrings(t *testing.T) {
	const a, null, empty = `{"k":"a"}`, `{"k":null}`, `{"k":""}`
	for name, newFormat := range map[string]func([]format.Field, ...format.Option) batch.Format{",": format.CSVFields, "\t": format.TSVFields} {
		for text, want := range map[string]string{
			"k\na\n\"\"\na\n\"\"\n":                a + null + a + null,
			"k\r\n\"\"\r\na\r\n\"\"":               null + a + null,
			"k\na\n\n\na\n\n\n":                    a + a,
			"k\na\n\"\"\n\n":                       a + null,
			"k\n\"\"\n\na\n":                       null + a,
			"k,n\n\"\",1\n,2\na,3\n":               empty + null + a,
			"k,n\na,1\n\"\",2\n":                   a + empty,
			"k,n\n\"a\",1\n\"\",2\n,\n":            a + null,
			"k,n\n\"a\",\"1\"\n\"\",\"2\"\n":       a + null,
			"k,n\n\"a\",\n\"\",\"2\"\n\"\",\"\"\n": a + empty,
		} {
			checkFiles(t, newFormat(keyAndAmount[:1]), map[string]string{strings.ReplaceAll(text, ",", name): want})
		}
	}
	checkOutcomes(t, format.CSVFields(keyAndAmount[:1], format.Columns("k")), map[string]string{`""`: null, "": ""})
	checkOutcomes(t, format.CSVFields(keyAndAmount[:1], format.Columns("k", "n")), map[string]string{`"",1`: empty, ",1": null, `"","1"`: null})
}
