package format_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
)

type request struct {
	Time   time.Time
	User   string
	Method string
	Path   string
	Status int
	Bytes  int64
}

// requests returns records of about 100 bytes. With shuffle, each has its keys in another order.
func requests(n int, shuffle bool) *batch.Records {
	r := rand.New(rand.NewPCG(1, 1))
	lines := make([]string, n)
	for i := range lines {
		members := []any{
			fmt.Sprintf(`"time":%d`, 1767225600000+int64(i)),
			fmt.Sprintf(`"user":"user%d"`, r.IntN(1e6)),
			fmt.Sprintf(`"method":%q`, []string{"GET", "POST"}[r.IntN(2)]),
			fmt.Sprintf(`"path":"/items/%d"`, r.IntN(1e4)),
			fmt.Sprintf(`"status":%d`, 200+100*r.IntN(4)),
			fmt.Sprintf(`"bytes":%d`, r.IntN(1e5)),
		}
		if shuffle {
			r.Shuffle(len(members), func(a, b int) { members[a], members[b] = members[b], members[a] })
		}
		lines[i] = fmt.Sprintf("{%s,%s,%s,%s,%s,%s}", members...)
	}
	return recordsOf(lines...)
}

// events returns records of several shapes in no order, with RFC 3339 times, prices and some text past ASCII.
func events(n int) *batch.Records {
	r := rand.New(rand.NewPCG(1, 1))
	lines := make([]string, n)
	for i := range lines {
		rest := []string{`"bidder":7,"channel":"web"`, `"bidder":null,"channel":"app"`, `"seller":{"id":12,"name":"Zoë"}`, `"tags":["a","b"]`}[r.IntN(4)]
		at := time.UnixMilli(1767225600000 + int64(i)).UTC().Format("2006-01-02T15:04:05.000Z")
		lines[i] = fmt.Sprintf(`{"time":%q,"item":%d,"price":%d.%02d,%s}`, at, r.IntN(1e6), r.IntN(1000), r.IntN(100), rest)
	}
	return recordsOf(lines...)
}

type event struct {
	Time  time.Time
	Item  int64
	Price batch.Decimal
}

var userAndBytes = format.JSONFields(
	format.Field{Name: "user", Type: batch.String, AsWritten: true},
	format.Field{Name: "bytes", Type: batch.DecimalType(batch.DefaultScale)},
)

func BenchmarkJSON(b *testing.B) {
	const n = 8192
	steady, shuffled := requests(n, false), requests(n, true)
	run := func(name string, work func()) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				work()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/record")
		})
	}
	decoding := func(f batch.Format, records *batch.Records, columns ...int) func() {
		d := f.NewDecoder(columns)
		return func() {
			if got, err := d.Decode(records); err != nil || got.Rows.Len() != n {
				b.Fatal(got.Refused, err)
			}
		}
	}
	run("2 declared", decoding(userAndBytes, steady, 0, 1))
	run("2 declared, shuffled keys", decoding(userAndBytes, shuffled, 0, 1))
	run("2 wanted of 6", decoding(format.JSON[request](), steady, 1, 5))
	run("6 wanted", decoding(format.JSON[request](), steady, 0, 1, 2, 3, 4, 5))
	run("mixed shapes", decoding(format.JSON[event](), events(n), 0, 1, 2))
	run("text", decoding(format.Text("line"), steady, 0))
	run("standard library", func() {
		var row struct {
			User  string
			Bytes int64
		}
		for i := range n {
			if err := json.Unmarshal(steady.Value(i), &row); err != nil {
				b.Fatal(err)
			}
		}
	})
	rows, encoder := decode(b, userAndBytes, steady).Rows, format.JSONEncoder()
	var line []byte
	run("encoder", func() {
		for i := range n {
			line, _ = encoder.AppendRow(line[:0], rows, i)
		}
	})
}
