package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/galestream/gale/cmd/gale/internal/cli"
	"github.com/galestream/gale/test/kafkatest"
)

const asEvents = "--format debezium --primary-key id "

var orderEvents = []string{
	`{"before":null,"after":{"id":1,"shop":"north","amount":10},"op":"c"}`,
	`{"before":null,"after":{"id":2,"shop":"north","amount":20},"op":"c"}`,
	`{"before":null,"after":{"id":1,"shop":"north","amount":15},"op":"u"}`,
	`{"before":{"id":2,"shop":"","amount":0},"after":null,"op":"d"}`,
}

func TestDebeziumEvents(t *testing.T) {
	stdout, stderr := aggregateOf(t, 0, write(t, orderEvents...), asEvents+"--by shop --sum amount --max amount")
	equal(t, stdout, jsonLines(`{"shop":"north","count":1,"sum":15,"max":15}`))
	contains(t, stderr, "4 applied to the table")

	_, stderr = aggregateOf(t, cli.ExitFailure, write(t, orderEvents...), asEvents+"--sum amont")
	contains(t, stderr, `no record has the field "amont"`)

	stdout, _ = aggregateOf(t, 0, write(t, orderEvents[1], orderEvents[3]), asEvents+"--sum amount --distinct shop")
	equal(t, stdout, jsonLines(`{"count":0,"sum":null,"distinct":0}`))

	truncated := write(t, orderEvents[0], `{"before":null,"after":null,"op":"t"}`)
	_, stderr = aggregateOf(t, cli.ExitFailure, truncated, asEvents)
	contains(t, stderr, "truncated", "--skip-truncates")
	stdout, _ = aggregateOf(t, 0, truncated, asEvents+"--skip-truncates")
	equal(t, stdout, jsonLines(`{"count":1}`))
}

func TestDebeziumDecimals(t *testing.T) {
	const schema = `{"type":"struct","fields":[{"type":"struct","field":"after","fields":[` +
		`{"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"amount"}]}]}`
	bare := []string{
		`{"after":{"id":1,"amount":"B88="},"op":"c"}`, `{"after":{"id":2,"amount":"AfQ="},"op":"c"}`,
		`{"after":{"id":3,"amount":"LxI="},"op":"c"}`, `{"before":{"id":4},"op":"d"}`,
	}
	wrapped := write(t, lo.Map(bare, func(e string, _ int) string { return `{"schema":` + schema + `,"payload":` + e + `}` })...)
	for flags, want := range map[string]string{
		"--sum amount":         `{"count":3,"sum":145.49}`,
		"--where amount>5":     `{"count":2}`,
		"--where amount=19.99": `{"count":1}`,
	} {
		stdout, _ := aggregateOf(t, 0, wrapped, asEvents+flags)
		equal(t, stdout, jsonLines(want))
	}
	for flags, code := range map[string]int{"--sum amount": cli.ExitFailure, "--where amount>5": cli.ExitFailure, "--where amount=19.99": cli.ExitDeadLetters} {
		_, stderr := aggregateOf(t, code, write(t, bare...), asEvents+flags)
		contains(t, stderr, "nothing gives its scale")
	}
}

func TestExplodedArrayThatAnUpdateLeavesOut(t *testing.T) {
	input := write(t, `{"after":{"id":1,"sizes":[1,2]},"op":"c"}`,
		`{"after":{"id":1,"sizes":[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,108,117,101]},"op":"u"}`)
	stdout, _ := aggregateOf(t, 0, input, asEvents+"--explode sizes --sum sizes")
	equal(t, stdout, jsonLines(`{"count":2,"sum":3}`))
	stdout, _ = aggregateOf(t, 0, input, asEvents+"--explode sizes")
	equal(t, stdout, jsonLines(`{"count":2}`))
}

func TestPrimaryKeyWithDistinctAndPer(t *testing.T) {
	input := writeNamed(t, "orders.csv", "id,region,shop,buyer,amount\n"+
		"1,eu,a,ann,50\n2,eu,b,bob,20\n3,eu,b,cy,10\n4,us,c,ann,5\n5,us,d,bob,7\n1,us,c,ann,3\n")
	stdout, _ := aggregateOf(t, 0, input, "--primary-key id --by region,shop --sum amount --distinct buyer --top 1 --per region --order sum")
	equal(t, stdout, jsonLines(
		`{"region":"eu","shop":"b","count":2,"sum":30,"distinct":2}`,
		`{"region":"us","shop":"c","count":2,"sum":8,"distinct":1}`))
	stdout, _ = aggregateOf(t, 0, input, "--by region --distinct shop")
	equal(t, stdout, jsonLines(`{"region":"eu","count":3,"distinct":2}`, `{"region":"us","count":3,"distinct":2}`))
}

func TestDeletesReachTheOutput(t *testing.T) {
	broker := kafkatest.New(t)
	topic, folder := broker.Topic(1), t.TempDir()
	for _, output := range []string{folder, "kafka://" + broker.Addr + "/" + topic} {
		input := write(t, orderEvents[1])
		flags := asEvents + "--by shop --sum amount --state " + t.TempDir() + " --output " + output
		aggregateOf(t, 0, input, flags)
		lo.Must0(os.WriteFile(input, []byte(jsonLines(orderEvents[1], orderEvents[3])), 0o600))
		aggregateOf(t, 0, input, flags)
	}
	files := lo.Map(lo.Must(filepath.Glob(filepath.Join(folder, "*.jsonl"))), func(path string, _ int) string { return string(lo.Must(os.ReadFile(path))) })
	equal(t, strings.Join(files, ""), jsonLines(`{"shop":"north","count":1,"sum":20,"_deleted":false}`, `{"shop":"north","count":1,"sum":20,"_deleted":true}`))
	records := broker.Consume(topic)
	equal(t, len(records), 2)
	equal(t, [][]byte{records[0].Value, records[1].Key, records[1].Value}, [][]byte{[]byte(`{"shop":"north","count":1,"sum":20}`), []byte("north"), nil})
}

func TestMistakesWithTables(t *testing.T) {
	for flags, want := range map[string]string{
		"--format debezium":                                   "needs the table's --primary-key",
		"--primary-key id --input y.csv":                      "all files of one format",
		"--skip-truncates":                                    "is for --format debezium",
		"--by a --top 1 --per b":                              "takes some of the --by fields",
		"--by a --per a":                                      "--per needs --top",
		"--primary-key items.id --explode items":              "cannot be in the list",
		"--primary-key id --time t --window 1h --lateness 1m": "does not go with --lateness",
	} {
		_, stderr := aggregateOf(t, cli.ExitUsage, "x", flags)
		contains(t, stderr, want)
	}
}
