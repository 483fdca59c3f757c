//go:build unix

package debezium

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/debezium"
	"github.com/galestream/gale/coordinator"
	"github.com/galestream/gale/kafka"
	"github.com/galestream/gale/test/devtest"
	"github.com/galestream/gale/test/kafkatest"
	"github.com/galestream/gale/trident"
)

type (
	plain[T any] struct {
		ID int64 `json:"id"`
		V  *T    `json:"v"`
	}
	list[T any] struct {
		ID int64 `json:"id"`
		V  []T   `json:"v"`
	}
	cents struct {
		ID int64          `json:"id"`
		V  *batch.Decimal `json:"v" gale:",scale=2"`
	}
	days struct {
		ID int64      `json:"id"`
		V  *time.Time `json:"v" gale:",unit=days"`
	}
	micros struct {
		ID int64      `json:"id"`
		V  *time.Time `json:"v" gale:",unit=us"`
	}
)

// refusal begins an outcome that is a part of a dead letter's cause. Any other is the value's JSON.
const refusal = "refused: "

var (
	decimals = debezium.JSON[plain[batch.Decimal]]
	times    = debezium.JSON[plain[time.Time]]
	integers = debezium.JSON[plain[int64]]
	texts    = debezium.JSON[plain[string]]
)

// typeCases each have a table. If bare is set, it is the outcome without schemas.
var typeCases = []struct {
	typ, value string
	format     func(...debezium.Option) batch.Format
	want, bare string
}{
	{"numeric(30, 2)", "-12345678901234567890.12", debezium.JSON[cents], "-12345678901234567890.12", ""},
	{"numeric(10, 2)", "19.99", decimals, "19.99", refusal + "nothing gives its scale"},
	{"numeric(10, 2)", "-26467.32", debezium.JSON[cents], "-26467.32", refusal + "could be digits"},
	{"numeric(10)", "1500", integers, "1500", refusal + "nothing gives its scale"},
	{"numeric", "-1.500", decimals, "-1.5", ""},
	{"numeric", "1e20", decimals, "100000000000000000000", ""},
	{"numeric", "1e40", decimals, refusal + `"after.v"`, ""},
	{"numeric", "NaN", decimals, "null", ""}, // the connector sends a null
	{"float8", "NaN", debezium.JSON[plain[float64]], `"NaN"`, ""},
	{"date", "2026-03-02", times, `"2026-03-02T00:00:00Z"`, refusal + "unit=days"},
	{"date", "1969-07-20", debezium.JSON[days], `"1969-07-20T00:00:00Z"`, ""},
	{"date", "infinity", times, refusal + `"after.v"`, ""},
	{"timestamp", "2026-03-02 09:15:00.000001", times, `"2026-03-02T09:15:00.000001Z"`, ""},
	{"timestamp(3)", "2026-03-02 09:15:00.001", times, `"2026-03-02T09:15:00.001Z"`, ""},
	{"timestamp", "1985-03-04 05:06:07", times, `"1985-03-04T05:06:07Z"`, refusal + "give its unit"},
	{"timestamp", "1970-02-01", debezium.JSON[micros], `"1970-02-01T00:00:00Z"`, ""},
	{"timestamp", "infinity", times, refusal + `"after.v"`, ""},
	{"timestamptz", "1985-03-04 05:06:07+02", times, `"1985-03-04T03:06:07Z"`, ""},
	{"time", "09:30:00.5", integers, "34200500000", ""},
	{"time(3)", "09:30:00.5", integers, "34200500", ""},
	{"interval", "1 day 2 seconds", integers, "86402000000", ""},
	{"uuid", "abcdef00-0000-4000-8000-000000000001", texts, `"abcdef00-0000-4000-8000-000000000001"`, ""},
	{"jsonb", `{"a":1}`, texts, `"{\"a\": 1}"`, ""},
	{"int[]", "{1,NULL}", debezium.JSON[list[*int64]], "[1,null]", ""},
	{"numeric(6, 2)[]", "{1.25}", debezium.JSON[list[batch.Decimal]], "[1.25]", refusal + "nothing gives its scale"},
	{"bytea", `\x00ff`, debezium.JSON[list[byte]], `"AP8="`, ""},
	{"text DEFAULT 'none'", "é", texts, `"é"`, ""},
}

// The snapshot has the value in row 1, and the log has it in row 2 and a null in row 3. Row 4 is deleted.
func TestTypes(t *testing.T) {
	r := newRig(t)
	each := func(statements string) {
		var all strings.Builder
		for i, c := range typeCases {
			all.WriteString(strings.NewReplacer("$table", fmt.Sprint("t", i), "$type", c.typ, "$value", "'"+c.value+"'").Replace(statements))
		}
		r.db.Run(all.String())
	}
	each("CREATE TABLE $table (id int PRIMARY KEY, v $type); INSERT INTO $table VALUES (1, $value), (4, NULL);")
	r.db.Run("CREATE TABLE emptied (id int PRIMARY KEY, v int); INSERT INTO emptied VALUES (1, 1)")
	const withTruncates = "skipped.operations=none"
	wrapped, bare := r.connector(withTruncates), r.connector(append([]string{withTruncates}, withoutSchemas...)...)
	r.createTopics([]string{wrapped, bare}, append(lo.Times(len(typeCases), func(i int) string { return fmt.Sprint("t", i) }), "emptied"))
	r.startConnect()
	each("INSERT INTO $table VALUES (2, $value), (3, NULL); DELETE FROM $table WHERE id = 4;")
	r.db.Run("TRUNCATE emptied")

	for _, connector := range []string{wrapped, bare} {
		topology := trident.New(kafkatest.Name())
		tables := make([]*trident.Table, len(typeCases))
		for i, c := range typeCases {
			name := fmt.Sprint("t", i)
			tables[i] = topology.Table(name, r.whenItHas(r.topic(connector, name), 6), c.format(), "id")
		}
		job, err := topology.Run(t.Context(), oneOff())
		if err != nil {
			t.Fatal(err)
		}
		causes := map[string][]string{}
		lo.Must0(job.DeadLetters(t.Context(), func(letter trident.DeadLetter) error {
			causes[letter.Stream] = append(causes[letter.Stream], letter.Cause)
			return nil
		}))
		for i, c := range typeCases {
			want := c.want
			if connector == bare && c.bare != "" {
				want = c.bare
			}
			if rows := rowsOf(t, tables[i]); !isOutcome(rows, causes[tables[i].Name()], want) {
				t.Errorf("%s %s, with schemas %t: got %s and the dead letters %q, want %s", c.typ, c.value, connector == wrapped, rows, causes[tables[i].Name()], want)
			}
		}
		lo.Must0(job.Close())

		topology = trident.New(kafkatest.Name())
		topology.Table("emptied", r.whenItHas(r.topic(connector, "emptied"), 2), integers(), "id")
		if _, err := topology.Run(t.Context(), oneOff()); err == nil || !strings.Contains(err.Error(), "table was truncated") {
			t.Errorf("got %v, want the truncate named", err)
		}
	}
}

func oneOff() trident.Config {
	return trident.Config{Temporary: true, Parallelism: 1, Logger: slog.New(slog.DiscardHandler)}
}

func isOutcome(rows, causes []string, want string) bool {
	const nullRow = `{"id":3,"v":null}`
	slices.Sort(rows)
	if cause, refused := strings.CutPrefix(want, refusal); refused {
		return slices.Equal(rows, []string{nullRow}) && len(causes) == 2 && strings.Contains(causes[0], cause) && strings.Contains(causes[1], cause)
	}
	return len(causes) == 0 && slices.Equal(rows, []string{`{"id":1,"v":` + want + `}`, `{"id":2,"v":` + want + `}`, nullRow})
}

// createTopics spares the connectors a wait for each.
func (r *rig) createTopics(connectors, tables []string) {
	topics := lo.CrossJoinBy2(connectors, tables, r.topic)
	created := lo.Must(kadm.NewClient(r.broker.Client()).CreateTopics(r.t.Context(), 1, 1, nil, topics...))
	lo.Must0(created.Error())
}

// whenItHas waits for some records, and returns the topic as a source that ends there.
func (r *rig) whenItHas(topic string, records int64) coordinator.Source {
	devtest.Eventually(r.t, func() error {
		if end := r.broker.Ends(topic)[0]; end < records {
			return fmt.Errorf("%s has %d records, and not %d", topic, end, records)
		}
		return nil
	})
	return kafka.Topic(r.broker.Addrs(), topic, kafka.StopAtEnd())
}
