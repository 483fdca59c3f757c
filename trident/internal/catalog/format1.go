package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/coordinator/protocol"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident/internal/sink"
	"github.com/galestream/gale/trident/internal/table"
)

// Format 1 described much of a pipeline in printed text. This file reads that text back into fields,
// and is the only one that knows its wording. Nothing here may change.

type catalog1 struct {
	Job     string            `json:"job"`
	Scope   string            `json:"scope"`
	Streams map[string]string `json:"streams"`
	Tables  map[string]table1 `json:"tables"`
	// Timing is such as "clicks{0 5s 10s false} 0views{0 1m0s 10s true} 0": for
	// each stream its name, lateness, idle time, FollowClock and watermark group.
	Timing       string                   `json:"timing"`
	Sinks        map[string]Sink          `json:"sinks"`
	DroppedSinks map[string]uint64        `json:"dropped_sinks"`
	Runs         map[string][]sink.JobRun `json:"runs"`
}

type table1 struct {
	Layout table.Layout `json:"layout"`
	Hidden bool         `json:"hidden"`
	// Aggregators has an aggregate's signatures, and then "expiry" if its keys expire.
	// Other operators put a description there, such as "join of (a int) and (b int)".
	Aggregators []string `json:"aggregators"`
	// Window is "none", or such as "Tumbling(1m0s) with a lateness on time".
	Window string `json:"window"`
	// Input is such as "merge of stream a and late rows of stream b".
	Input string `json:"input"`
	// Derived is such as "closed true, keep 1h0m0s 10 by 0, descending true".
	// Only a table with windows has the first half, and only a ranking the second.
	Derived      string   `json:"derived"`
	Streams      []string `json:"streams"`
	FedBy        []string `json:"fed_by"`
	LeftOutAfter *uint64  `json:"left_out_after"`
	Gaps         []Gap    `json:"gaps"`
}

func migrateFormat1(data []byte) (Catalog, error) {
	var old catalog1
	if err := json.Unmarshal(data, &old); err != nil {
		return Catalog{}, err
	}
	c := Catalog{
		Job: old.Job, Scope: old.Scope, Streams: map[string]Stream{}, Tables: map[string]Table{},
		Sinks: old.Sinks, DroppedSinks: old.DroppedSinks, Runs: old.Runs,
	}
	for name, input := range old.Streams {
		c.Streams[name] = Stream{Input: input, Began: 1, Timing: parseTiming(old.Timing, name)}
	}
	for name, entry := range old.Tables {
		table, err := entry.migrate()
		if err != nil {
			return Catalog{}, fmt.Errorf("table %s: %w", name, err)
		}
		c.Tables[name] = table
	}
	return c, nil
}

// parseTiming may miss a stream whose name runs into the number before it. That costs one empty batch.
func parseTiming(text, stream string) *protocol.Timing {
	m := regexp.MustCompile(`(?:^|\} \d+)` + regexp.QuoteMeta(stream) + `\{0 (\S+) (\S+) (true|false)\} (\d+)`).FindStringSubmatch(text)
	if m == nil {
		return nil
	}
	lateness, latenessErr := time.ParseDuration(m[1])
	idle, idleErr := time.ParseDuration(m[2])
	group, groupErr := strconv.Atoi(m[4])
	if errors.Join(latenessErr, idleErr, groupErr) != nil {
		return nil
	}
	return &protocol.Timing{Group: group, Lateness: lateness, Idle: idle, FollowClock: m[3] == "true"}
}

func (old table1) migrate() (Table, error) {
	contents, contentsErr := old.contents()
	eventTime, timeErr := parseEventTime(old.Window)
	input, inputErr := parseInput(old.Input)
	if err := errors.Join(contentsErr, timeErr, inputErr); err != nil {
		return Table{}, err
	}
	t := Table{
		Layout: old.Layout, Hidden: old.Hidden, Contents: contents, EventTime: eventTime, Input: input,
		EmitsClosed: strings.HasPrefix(old.Derived, "closed true"),
		Streams:     old.Streams, FedBy: old.FedBy, LeftOutAfter: old.LeftOutAfter, Gaps: old.Gaps, Migrated: true,
	}
	if !old.Layout.Ranked {
		return t, nil
	}
	t.Ranking.Of = input[0].Name
	_, err := fmt.Sscanf(rankingText.FindString(old.Derived), "%d by %d, descending %t", &t.Ranking.N, &t.Ranking.By, &t.Ranking.Descending)
	if err != nil {
		return Table{}, fmt.Errorf("%q describes no ranking", old.Derived)
	}
	return t, nil
}

const (
	typePattern = `(?:bool|int|uint|float|string|bytes|time|decimal\(\d+\))`
	// schemaPattern captures what is between a schema's parentheses.
	schemaPattern = `\((|.*? ` + typePattern + `)\)`
)

var (
	fieldText          = regexp.MustCompile(`(?s)(.*?) (` + typePattern + `)(?:, |$)`)
	joinText           = regexp.MustCompile(`(?s)^join of ` + schemaPattern + ` and ` + schemaPattern + `$`)
	waitingText        = regexp.MustCompile(`(?s)^waiting rows ` + schemaPattern + `$`)
	rankingText        = regexp.MustCompile(`\d+ by .*`)
	eventTimeText      = regexp.MustCompile(`(?s)^(timers|Tumbling|Sliding|Session)(?:\((.*?)\))? with (a|no) lateness on (.*)$`)
	namedOriginText    = regexp.MustCompile(`^(stream|new values of table|closed windows of table|output of|window join) ([^ (]+)(?: and |$)`)
	unnamedOriginText  = regexp.MustCompile(`^(late rows|merge|join) of `)
	batchAggregateText = regexp.MustCompile(`(?s)^(.*?) by ` + schemaPattern + ` in each batch of `)
)

var originKinds1 = map[string]OriginKind{
	"stream":                  FromStream,
	"new values of table":     NewValues,
	"closed windows of table": ClosedWindows,
	"output of":               Emitted,
	"window join":             WindowJoined,
	"late rows":               LateRows,
	"merge":                   Merged,
	"join":                    BatchJoined,
}

var types1 = map[string]batch.Type{
	"bool": batch.Bool, "int": batch.Int, "uint": batch.Uint, "float": batch.Float,
	"string": batch.String, "bytes": batch.Bytes, "time": batch.Time,
}

func (old table1) contents() (Contents, error) {
	state := old.Layout.State
	first := lo.FirstOrEmpty(old.Aggregators)
	join := joinText.FindStringSubmatch(first)
	switch {
	case old.Layout.Ranked:
		return Contents{Operator: Rank}, nil
	case old.Hidden && first == "distinct":
		return Contents{Operator: Distinct}, nil
	case old.Hidden && join != nil:
		return Contents{Operator: WindowJoin, Parts: []Part{{LeftPart, parseSchema(join[1])}, {RightPart, parseSchema(join[2])}}}, nil
	case len(state) == len(old.Layout.Results)+1 && state[len(state)-1].Name == "#timers":
		parts := []Part{{StatePart, state[:len(state)-1]}}
		if waiting := waitingText.FindStringSubmatch(lo.LastOrEmpty(old.Aggregators)); waiting != nil {
			parts = append(parts, Part{WaitingPart, parseSchema(waiting[1])})
		}
		return Contents{Operator: Process, Parts: parts}, nil
	default:
		return old.aggregateContents()
	}
}

// aggregateContents cuts the state into slots. Each begins with its result, and ends where the next begins.
func (old table1) aggregateContents() (Contents, error) {
	c := Contents{Operator: Aggregate}
	signatures, state, results := old.Aggregators, old.Layout.State, old.Layout.Results
	if len(signatures) == len(results)+1 && len(state) > 0 {
		c.Expires = true
		signatures = signatures[:len(results)]
		state = state[:len(state)-1]
	}
	bounds := append(slices.Clip(results), len(state))
	if len(signatures) != len(results) || !slices.IsSorted(bounds) || bounds[0] != 0 {
		return Contents{}, fmt.Errorf("the aggregators %q do not fit the state %v", old.Aggregators, old.Layout.State)
	}
	since := uint64(1)
	if len(old.Gaps) > 0 && old.Gaps[0].From == 1 {
		since = old.Gaps[0].To + 1
	}
	for i, signature := range signatures {
		types := lo.Map(state[bounds[i]:bounds[i+1]], func(f batch.Field, _ int) batch.Type { return f.Type })
		c.Slots = append(c.Slots, Slot{Signature: signature, State: types, Since: since})
	}
	return c, nil
}

// parseSchema reads such as "user string, amount decimal(2)".
func parseSchema(text string) (schema batch.Schema) {
	for _, m := range fieldText.FindAllStringSubmatch(text, -1) {
		typ, plain := types1[m[2]]
		if !plain {
			scale, _ := strconv.Atoi(strings.Trim(m[2], "decimal()")) // the pattern has only digits there
			typ = batch.DecimalType(scale)
		}
		schema = append(schema, batch.Field{Name: m[1], Type: typ})
	}
	return schema
}

func parseEventTime(text string) (EventTime, error) {
	if text == "none" {
		return EventTime{}, nil
	}
	m := eventTimeText.FindStringSubmatch(text)
	if m == nil {
		return EventTime{}, fmt.Errorf("%q describes no window", text)
	}
	e := EventTime{HasLateness: m[3] == "a", Columns: strings.Split(m[4], ", ")}
	if m[1] == "timers" {
		return e, nil
	}
	lengths := strings.Split(m[2], ", ")
	size, sizeErr := time.ParseDuration(lengths[0])
	slide, slideErr := time.ParseDuration(lengths[len(lengths)-1])
	e.Window = ops.Sliding(size, slide)
	if m[1] == "Session" {
		e.Window = ops.Session(size)
	}
	return e, errors.Join(sizeErr, slideErr)
}

func parseInput(text string) (Input, error) {
	var input Input
	for rest := text; ; {
		origin, length := parseOrigin(rest)
		if length == 0 {
			return nil, fmt.Errorf("%q describes no input", text)
		}
		input = append(input, origin)
		rest = rest[length:]
		if rest == "" && origin.Name != "" {
			return input, nil
		}
	}
}

// parseOrigin reads the origin that a text begins with. The length is zero if there is none.
func parseOrigin(text string) (_ Origin, length int) {
	if m := namedOriginText.FindStringSubmatch(text); m != nil {
		return Origin{Kind: originKinds1[m[1]], Name: m[2]}, len(m[0])
	}
	if m := unnamedOriginText.FindStringSubmatch(text); m != nil {
		return Origin{Kind: originKinds1[m[1]]}, len(m[0])
	}
	if m := batchAggregateText.FindStringSubmatch(text); m != nil {
		return Origin{Kind: BatchAggregated, Aggregators: splitSignatures(m[1]), Keys: parseSchema(m[2])}, len(m[0])
	}
	return Origin{}, 0
}

// splitSignatures cuts a list at the commas that are outside parentheses.
func splitSignatures(text string) (signatures []string) {
	depth, start := 0, 0
	for i, c := range text {
		switch {
		case c == '(':
			depth++
		case c == ')':
			depth--
		case depth == 0 && strings.HasPrefix(text[i:], ", "):
			signatures = append(signatures, text[start:i])
			start = i + len(", ")
		}
	}
	return append(signatures, text[start:])
}

// reparsed returns a table with its lists of columns as the migration would have read them.
//
// Format 1 did not quote names, so one column "start time, local" of type string reads as
// two: "start" of type time, and "local". A pipeline that has not changed must still match
// such an entry, and does once its own lists have been misread in the same way.
func reparsed(t Table) Table {
	t.Contents.Parts = slices.Clone(t.Contents.Parts)
	for i, part := range t.Contents.Parts {
		if part.Name != StatePart { // which comes from the layout
			t.Contents.Parts[i].Schema = parseSchema(printSchema(part.Schema))
		}
	}
	if len(t.EventTime.Columns) > 0 {
		t.EventTime.Columns = strings.Split(strings.Join(t.EventTime.Columns, ", "), ", ")
	}
	t.Input = slices.Clone(t.Input)
	for i, origin := range t.Input {
		if origin.Kind == BatchAggregated {
			t.Input[i], _ = parseOrigin(strings.Join(origin.Aggregators, ", ") + " by (" + printSchema(origin.Keys) + ") in each batch of ")
		}
	}
	return t
}

func printSchema(schema batch.Schema) string {
	return strings.Join(lo.Map(schema, func(f batch.Field, _ int) string { return f.Name + " " + f.Type.String() }), ", ")
}
