//go:build linux

package systemtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/test/kafkatest"
)

// A ticket is an event with what the job drew for it.
type ticket struct {
	event
	Luck, Pot int64
}

func decode[T any](text string) (value T) {
	lo.Must0(json.Unmarshal([]byte(text), &value))
	return value
}

// exact stops the feed and checks all that the job has kept, written and shown. What it
// drew is taken from the sink's topic, and everything else has to agree with that.
func (c *chaos) exact() {
	c.feed.stop()
	c.step("check")
	tickets := c.checkTopic()
	if c.database != nil {
		c.checkDatabase(tickets)
	}
	c.checkWindows(tickets)
	c.checkTables(tickets)
	c.stop()
	c.checkSightings(tickets)
}

// consumed waits until a topic has so many committed records, and allows no more.
func consumed[T any](c *chaos, topic string, want int) []T {
	c.Helper()
	var values []string
	c.until(func() error {
		values = kafkatest.Values(c.broker.Consume(c.topics[topic]))
		return lo.Validate(len(values) >= want, "the topic %s has %d records of %d", topic, len(values), want)
	})
	c.equal("the records in the topic "+topic, len(values), want)
	return lo.Map(values, func(value string, _ int) T { return decode[T](value) })
}

// checkTopic returns a ticket for each event, in order.
func (c *chaos) checkTopic() []ticket {
	events := c.feed.from(0)
	tickets := consumed[ticket](c, "output", len(events))
	slices.SortFunc(tickets, func(a, b ticket) int { return cmp.Compare(a.N, b.N) })
	for i, want := range events {
		c.equal("a row in the topic", tickets[i].event, want)
	}
	return tickets
}

func (c *chaos) checkDatabase(tickets []ticket) {
	c.database.Await(fmt.Sprint("SELECT FROM tickets HAVING count(*) >= ", len(tickets)))
	lines := c.database.Lines(`SELECT n, "user", bytes, luck, pot FROM tickets ORDER BY n`)
	c.equal("the rows in the database", len(lines), len(tickets))
	for i, t := range tickets {
		c.equal("a row in the database", lines[i], fmt.Sprintf("%d,%s,%d,%d,%d", t.N, t.User, t.Bytes, t.Luck, t.Pot))
	}
}

func (c *chaos) checkWindows(tickets []ticket) {
	var last [partitions]int64
	for _, t := range tickets {
		last[partitionOf(t.User)] = t.N
	}
	watermark, want := timeOf(slices.Min(last[:])), map[string]totals{}
	for _, t := range tickets {
		if end := timeOf(t.N).Truncate(time.Second).Add(time.Second); !end.After(watermark) {
			key := fmt.Sprint(t.Pot, " at ", end.Unix())
			want[key] = totals{want[key].count + 1, want[key].luck + t.Luck}
		}
	}
	type window struct {
		row
		End time.Time `json:"window_end"`
	}
	c.must(differs(lo.SliceToMap(consumed[window](c, "closed", len(want)), func(w window) (string, totals) {
		return fmt.Sprint(w.Pot, " at ", w.End.Unix()), totals{w.Count, w.Luck}
	}), want))
}

// checkTables comes after the sinks, whose rows have committed.
func (c *chaos) checkTables(tickets []ticket) {
	for table, key := range map[string]func(user string, pot int64) string{
		"users": func(user string, _ int64) string { return user },
		"pots":  func(_ string, pot int64) string { return fmt.Sprint(pot) },
	} {
		want := map[string]totals{}
		for _, t := range tickets {
			k := key(t.User, t.Pot)
			want[k] = totals{want[k].count + 1, want[k].luck + t.Luck}
		}
		var got *reading
		c.until(func() (err error) {
			got, err = c.reads.read(c.Context(), table)
			c.must(err)
			return lo.Validate(got != nil, "no worker answers")
		})
		c.must(differs(lo.SliceToMap(got.rows, func(r row) (string, totals) { return key(r.User, r.Pot), totals{r.Count, r.Luck} }), want))
	}
}

// checkSightings finds any reading of an attempt that did not commit, as its luck was drawn again.
func (c *chaos) checkSightings(tickets []ticket) {
	// upTo has, for each event, the luck of its partition so far.
	upTo, running := make([]int64, len(tickets)+1), [partitions]int64{}
	for _, t := range tickets {
		running[partitionOf(t.User)] += t.Luck
		upTo[t.N] = running[partitionOf(t.User)]
	}
	var before totals
	for _, txid := range slices.Sorted(maps.Keys(c.reads.seen)) {
		s := c.reads.seen[txid]
		if s.last != nil {
			c.equal(fmt.Sprint("the luck that was read at txid ", txid), s.luck, lo.SumBy(s.last[:], func(n int64) int64 { return upTo[n] }))
		}
		if s.count < before.count || s.luck < before.luck {
			c.Fatalf("txid %d was read with %+v, and an earlier one with %+v", txid, s.totals, before)
		}
		before = s.totals
	}
}
