package format_test

import (
	"strings"
	"testing"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
)

const loggedVisit = `192.0.2.7 - - [05/Apr/2026:10:15:00 +0200] `

func TestAccessLogLines(t *testing.T) {
	const start = `{"ip":"192.0.2.7","user":null,"time":"2026-04-05T08:15:00Z",`
	const root = start + `"method":"GET","path":"/","status":200,"bytes":5,`
	checkOutcomes(t, format.AccessLog(), map[string]string{
		loggedVisit + `"GET / HTTP/1.0" 200 5`:                               root + `"referrer":null,"agent":null}`,
		loggedVisit + `"GET / HTTP/1.1" 200 5 "-" "a \"b\" c\\"`:             root + `"referrer":null,"agent":"a \\\"b\\\" c\\\\"}`,
		loggedVisit + `"GET / HTTP/2.0" 200 5 "http://a/" "" "10.0.0.1" 0.2`: root + `"referrer":"http://a/","agent":""}`,
		loggedVisit + `"HEAD /a b?c=1 HTTP/1.1" 304 -`:                       start + `"method":"HEAD","path":"/a b?c=1","status":304,"bytes":null,"referrer":null,"agent":null}`,
		loggedVisit + `"\x16\x03 \x01" 400 0 "-" "-"`:                        start + `"method":null,"path":null,"status":400,"bytes":0,"referrer":null,"agent":null}`,
		`::1 - a b [05/Apr/2026:08:15:00 +0000] "-" 408 -`: `{"ip":"::1","user":"a b","time":"2026-04-05T08:15:00Z",` +
			`"method":null,"path":null,"status":408,"bytes":null,"referrer":null,"agent":null}`,
		" ":       "",
		tombstone: "",
		"example.com:80 " + loggedVisit + `"GET /" 200 5`:      "!virtual host",
		strings.Repeat(loggedVisit+`"GET /" 200 5 "-" "a"`, 2): "!no referrer and agent",
		strings.Repeat(loggedVisit+"\"GET /\" 200 5\n", 2):     "!several lines",
		"started":                             "!does not begin with an address",
		`a - - [error] "GET /" 200 5`:         "!no time in its brackets",
		loggedVisit + `"GET / HT`:             "!no request in quotes",
		loggedVisit + `"GET /" 200`:           "!no status and size",
		loggedVisit + `"GET /" 200 5 "-" "Mo`: "!no referrer and agent",
		loggedVisit + "\"GET /\xff\" 200 5":   "!is not UTF-8",
	})
}

func TestAccessLogFieldsTakeOtherTypes(t *testing.T) {
	f := format.AccessLogFields(format.Field{Name: "Status", Type: batch.String}, format.Field{Name: "size", Path: "bytes", Type: batch.DecimalType(2)})
	checkOutcomes(t, f, map[string]string{loggedVisit + `"GET /" 200 5`: `{"Status":"200","size":5}`})

	_, err := format.AccessLogFields(format.Field{Name: "url", Type: batch.String}).Schema()
	if err == nil || !strings.Contains(err.Error(), `no field "url"; its fields are ip, user`) {
		t.Errorf("got %v", err)
	}
}

func FuzzAccessLog(f *testing.F) {
	f.Add(loggedVisit + `"GET / HTTP/1.1" 200 5 "-" "a \"b\""`)
	f.Fuzz(func(t *testing.T, line string) {
		if got := outcome(t, format.AccessLog(), line); strings.HasPrefix(got, "refused: invalid JSON") {
			t.Error(got)
		}
	})
}
