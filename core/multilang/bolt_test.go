package multilang_test

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/galestream/gale/core"
	"github.com/galestream/gale/core/multilang"
	"github.com/galestream/gale/test/clustertest"
)

var anyOrder = cmpopts.SortSlices(strings.Compare)

func TestAChildInheritsNoSecretsOfTheCluster(t *testing.T) {
	names := []string{"GALE_CREDENTIALS", "GALE_CONFIG", "GALE_HTTP_TOKEN", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_PROFILE", "AWS_REGION", "PYTHONPATH"}
	var commands []any
	for _, name := range names {
		t.Setenv(name, "inherited")
		commands = append(commands, "env "+name)
	}
	r, c := newRig(t), self("obey")
	c.Env = append(c.Env, "AWS_PROFILE=given")
	r.bolt(c, rows(commands...)...)
	r.run()
	for i, want := range []string{"", "", "", "", "", "given", "inherited", "inherited"} {
		if got := receive(t, r.emitted); got != want {
			t.Errorf("%s is %q, want %q", names[i], got, want)
		}
	}
}

func TestHandshake(t *testing.T) {
	r, c := newRig(t), self("obey")
	c.Conf = map[string]any{"mine": 1, "topology.debug": true}
	r.config.MaxSpoutPending = 7
	r.Bolt("side", multilang.Bolt(self("obey"))).FromStream("shell", "extra", core.Fields("k")).Tasks(2)
	r.bolt(c, rows("hello")...).Stream("extra", "k", "v").Tick(time.Hour)
	r.run()

	topology, _ := r.Build()
	names := object{}
	for _, component := range topology.Describe().Components {
		for _, id := range component.Tasks {
			names[string(rune('0'+id))] = component.ID
		}
	}
	var got, want object
	if err := json.Unmarshal([]byte(receive(t, r.emitted).(string)), &got); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal([]byte(`{
		"conf": {"mine": 1, "topology.debug": true, "topology.name": "test", "topology.acker.executors": 1,
			"topology.enable.message.timeouts": true, "topology.message.timeout.secs": 30, "topology.max.spout.pending": 7,
			"topology.subprocess.timeout.secs": 30, "topology.tick.tuple.freq.secs": 3600},
		"context": {"componentid": "shell", "streams": ["default", "extra"],
			"stream->outputfields": {"default": ["value"], "extra": ["k", "v"]},
			"stream->target->grouping": {"default": {"sink": {"type": "FIELDS", "fields": []}}, "extra": {"side": {"type": "FIELDS", "fields": ["k"]}}},
			"source->stream->grouping": {"feed": {"default": {"type": "SHUFFLE"}}},
			"source->stream->fields": {"feed": {"default": ["a", "b"]}}}}`), &want); err != nil {
		t.Fatal(err)
	}
	want["context"].(object)["task->component"] = names
	want["context"].(object)["taskid"] = float64(topology.Tasks("shell")[0])
	equal(t, got, want)
}

// awkward are values that come back from a child as they went.
var awkward = []any{
	int64(math.MaxInt64), int64(math.MinInt64), int64(1<<53 + 1), uint64(math.MaxUint64), json.Number("123456789012345678901234567890"),
	2.0, 0.1, 1e300, true, nil, "", "end", "a\nend\nb", "\r\nend\r\n", "<é😀\u2028\x00>",
	[]any{int64(1), 1.0, []any{}}, object{"k": object{"n": int64(1<<62 + 1)}},
	strings.Repeat("long\nend\n", 300_000),
}

func TestValuesSurvive(t *testing.T) {
	r := newRig(t)
	r.bolt(self("obey"), rows(awkward...)...)
	r.run()
	equal(t, all(r.emitted), awkward)
	r.wantNoErrors()
}

func TestValuesSurviveOnACluster(t *testing.T) {
	r, cluster := newRig(t), clustertest.New(t, 3)
	r.bolt(self("obey"), rows(awkward...)...)
	topology, err := r.Build()
	if err != nil {
		t.Fatal(err)
	}
	for _, job := range []*core.Job{cluster.Start("a", topology, r.config), cluster.Start("b", topology, r.config), cluster.Start("c", topology, r.config)} {
		equal(t, job.Wait(), nil)
	}
	equal(t, all(r.emitted), awkward)
	r.wantNoErrors()
}

func TestGoValuesAsJSON(t *testing.T) {
	r := newRig(t)
	r.bolt(self("obey"), []any{"text", []any{float32(3), []float64{1, 1.5}, map[string]float64{"k": 2}, []byte("hi"), uint8(7), struct{ N int }{1}, time.Unix(0, 0).UTC()}})
	r.run()
	equal(t, all(r.emitted), []any{`[3.0,[1.0,1.5],{"k":2.0},"aGk=",7,{"N":1},"1970-01-01T00:00:00Z"]`})
}

func TestVerdicts(t *testing.T) {
	r := newRig(t)
	r.bolt(self("obey"), rows("good", "fail", "bad")...)
	r.run()
	equal(t, all(r.verdicts), []string{"ack 0", "fail 1", "fail 2"}, anyOrder)
	r.wantNoErrors()
}

func TestTaskIDsAndDirectEmits(t *testing.T) {
	r := newRig(t)
	// A direct emit gets no answer: one would reach the child as a tuple.
	r.bolt(self("obey"), rows(`write {"command":"emit","stream":"to","task":4,"anchors":[$ID],"tuple":[]}`+"\nend\n", "tasks")...).DirectStream("to")
	r.BasicBolt("target", func() core.Bolt {
		return core.BoltFunc(func(core.Tuple, *core.Collector) error { return nil })
	}).FromStream("shell", "to", core.Direct())
	r.run()
	topology, _ := r.Build()
	equal(t, all(r.emitted), []any{"where", []any{int64(topology.Tasks("sink")[0])}})
	equal(t, r.job.Stats()["target"].Executed, 1)
	r.wantNoErrors()
}

func TestLogErrorAndMetrics(t *testing.T) {
	r := newRig(t)
	r.bolt(self("obey"), rows(
		"write \r\n{\"command\": \"log\",\r\n \"msg\": \"plain\"}\r\nend\r\n",
		`write {"command":"log","msg":"grave","level":4}`+"\nend\n",
		`write {"command":"log","msg":"faint","level":1}`+"\nend\n",
		`write {"command":"error","msg":"out of cheese"}`+"\nend\n",
		`write {"command":"metrics","name":"seen","params":9007199254740993}`+"\nend\n",
		"stderr a warning")...)
	r.run()
	r.wantError("out of cheese")
	equal(t, all(r.metrics), []string{"seen 9007199254740993"})
	equal(t, r.restarts(), 0)
	lines := strings.Split(r.log.String(), "\n")
	for text, level := range map[string]string{"text=plain": "INFO", "text=grave": "ERROR", `text="a warning"`: "WARN", "text=faint": ""} {
		i := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, text) })
		if (i < 0) != (level == "") || i >= 0 && !strings.Contains(lines[i], "level="+level) {
			t.Errorf("want %s at level %q", text, level)
		}
	}
}

func TestNoShellReadsTheArguments(t *testing.T) {
	r := newRig(t)
	r.bolt(self("obey", "a b", "$HOME; *"), rows("args")...)
	r.run()
	equal(t, all(r.emitted), []any{[]any{"a b", "$HOME; *"}})
}

func sum(values []any) (total int64) {
	for _, v := range values {
		total += v.(int64)
	}
	return total
}

func TestBatchesOnTicks(t *testing.T) {
	for name, ackers := range map[string]int{"tracked": 1, "with no ackers": core.NoAckers} {
		t.Run(name, func(t *testing.T) {
			r, c := newRig(t), self("batch")
			c.MaxHeld, r.config.Ackers = 150, ackers
			r.bolt(c, rows(make([]any, 1000)...)...).Tick(30 * time.Millisecond)
			r.run()
			sizes := all(r.emitted)
			equal(t, sum(sizes), 1000)
			if slices.ContainsFunc(sizes, func(n any) bool { return n.(int64) > 150 }) {
				t.Errorf("batches of %v, with MaxHeld 150", sizes)
			}
			r.wantNoErrors()
		})
	}
}

func TestEndWaitsForSlowChild(t *testing.T) {
	r := newRig(t)
	r.config.Ackers = core.NoAckers
	r.bolt(self("slow"), rows(make([]any, 90)...)...)
	r.run()
	equal(t, len(r.emitted), 90)
}
