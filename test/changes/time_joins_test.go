package changes_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

var dawn = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

const disorder = 5

// event is a row of one side of a join by time. On a table's side it may be a delete.
type event struct {
	id, second int64
	key        number
	deletes    bool
}

func (e event) time() time.Time { return dawn.Add(time.Duration(e.second) * time.Second) }

type eventRow struct {
	ID  int64
	Key *int64
	At  time.Time
}

// timedSide is an input whose rows are a little out of order, but never late.
type timedSide struct {
	input  *tridenttest.Input[eventRow]
	events []event
}

func (s *timedSide) feed(random *rand.Rand, now int64, isTable bool) {
	var records []tridenttest.Record
	for range random.IntN(25) {
		e := event{id: int64(len(s.events) + 1), second: now - random.Int64N(disorder), key: some(random.Int64N(5))}
		if random.IntN(8) == 0 {
			e.deletes = isTable
			e.key.valid = isTable
		}
		s.events = append(s.events, e)
		record := tridenttest.Record{Partition: int(e.key.n % 2), Key: fmt.Append(nil, e.key.n), Time: e.time()}
		if !e.deletes {
			record.Value = fmt.Appendf(nil, `{"id":%d,"key":%v,"at":%q}`, e.id, e.key, e.time().Format(time.RFC3339))
		}
		records = append(records, record)
	}
	s.input.FeedRecords(records...)
}

// match is a row of a join: its sides' ids, with zero for none, and its event time.
type match struct {
	Left   int64     `gale:"id,omitempty"`
	Right  int64     `gale:"right.id,omitempty"`
	Second time.Time `gale:"window_start"`
	Count  int
}

func compareMatches(a, b match) int {
	return cmp.Or(cmp.Compare(a.Left, b.Left), cmp.Compare(a.Right, b.Right), a.Second.Compare(b.Second))
}

// runTimeJoin feeds random rows to a join, with crashes, and compares its output with that of brute force.
func runTimeJoin(t *testing.T, random *rand.Rand, rightIsTable bool, join func(left *trident.Stream, right trident.Relation) *trident.Stream, want func(left, right []event) []match) {
	t.Helper()
	h := newHarness(t, random)
	h.SetTime(dawn.Add(24 * time.Hour))
	left, right := &timedSide{input: tridenttest.NewInput[eventRow](h, 2)}, &timedSide{input: tridenttest.NewInput[eventRow](h, 2)}
	topology := trident.New("timed")
	stream := func(name string, s *timedSide) *trident.Stream {
		return topology.Stream(name, s.input.Source(), format.JSON[eventRow]()).EventTime("at", disorder*time.Second)
	}
	var other trident.Relation
	if rightIsTable {
		column := []string{"at", ""}[random.IntN(2)]
		other = topology.Table("right", right.input.Source(), format.JSON[eventRow](), "key").Versions(column, disorder*time.Second)
	} else {
		other = stream("right", right)
	}
	out := tridenttest.NewOutput[match]()
	join(stream("left", left), other).GroupBy("id", "right.id").Window(ops.Tumbling(time.Second)).
		PersistentAggregate("matches", ops.Count()).Closed().To("out", out.Sink())

	h.Start(topology)
	now := int64(0)
	for range 12 {
		now += random.Int64N(6)
		left.feed(random, now, false)
		right.feed(random, now, rightIsTable)
		if random.IntN(5) == 0 {
			tune(h, random)
			h.Crash()
		}
	}
	h.Finish()
	got, wanted := out.Rows(), want(left.events, right.events)
	slices.SortFunc(got, compareMatches)
	slices.SortFunc(wanted, compareMatches)
	if diff := gocmp.Diff(wanted, got); diff != "" || len(wanted) == 0 {
		t.Errorf("the matches (-want +got):\n%s", diff)
	}
	if letters := h.DeadLetters(); len(letters) > 0 {
		t.Errorf("there are dead letters, such as %v", letters[0])
	}
}

func matchAt(second int64, left, right event) match {
	return match{Left: left.id, Right: right.id, Second: event{second: second}.time(), Count: 1}
}

func TestIntervalJoinsAgreeWithBruteForce(t *testing.T) {
	eachSeed(t, *seeds/2, func(t *testing.T, random *rand.Rand) {
		kind := joinKinds[random.IntN(4)]
		lower := random.Int64N(12) - 6
		upper := lower + random.Int64N(8)
		join := func(left *trident.Stream, right trident.Relation) *trident.Stream {
			return left.Join("join", right, kind, trident.On("key", "key"), trident.Within(time.Duration(lower)*time.Second, time.Duration(upper)*time.Second))
		}
		pairs := func(l, r event) bool {
			return l.key.valid && l.key == r.key && r.second-l.second >= lower && r.second-l.second <= upper
		}
		runTimeJoin(t, random, false, join, func(lefts, rights []event) (all []match) {
			for _, l := range lefts {
				found := lo.Filter(rights, func(r event, _ int) bool { return pairs(l, r) })
				for _, r := range found {
					all = append(all, matchAt(max(l.second, r.second), l, r))
				}
				if len(found) == 0 && keepsLeft(kind) {
					all = append(all, matchAt(l.second+max(upper, 0), l, event{}))
				}
			}
			for _, r := range rights {
				if keepsRight(kind) && !slices.ContainsFunc(lefts, func(l event) bool { return pairs(l, r) }) {
					all = append(all, matchAt(r.second+max(-lower, 0), event{}, r))
				}
			}
			return all
		})
	})
}

func TestJoinsAsOfAgreeWithBruteForce(t *testing.T) {
	eachSeed(t, *seeds/2, func(t *testing.T, random *rand.Rand) {
		kind := joinKinds[random.IntN(2)]
		join := func(left *trident.Stream, right trident.Relation) *trident.Stream {
			return left.Join("join", right, kind, trident.On("key", "key"), trident.AsOf())
		}
		runTimeJoin(t, random, random.IntN(2) == 0, join, func(lefts, rights []event) (all []match) {
			for _, l := range lefts {
				var version event
				for _, r := range rights {
					if l.key.valid && l.key == r.key && r.second <= l.second && (version.id == 0 || r.second >= version.second) {
						version = r
					}
				}
				if version.deletes {
					version = event{}
				}
				if version.id != 0 || keepsLeft(kind) {
					all = append(all, matchAt(l.second, l, version))
				}
			}
			return all
		})
	})
}
