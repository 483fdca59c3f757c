package distinct_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/test/operatortest"
	"github.com/galestream/gale/trident"
	"github.com/galestream/gale/trident/tridenttest"
)

type event struct{ Key, N int }

func TestTheFirstRowOfEachKeyPassesUnderAnyTuning(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	events := lo.Times(900, func(n int) event { return event{random.IntN(300), n} })
	operatortest.Each(t, func(t *testing.T, tuning operatortest.Tuning) {
		topology, out := trident.New("first"), tridenttest.NewOutput[event]()
		operatortest.Stream(topology, "events", events).GroupBy("Key").Distinct("seen", time.Hour).To("out", out.Sink())
		operatortest.Finish(t, topology, tuning)
		operatortest.Equal(t, out.Rows(), lo.UniqBy(events, func(e event) int { return e.Key }))
	})
}

func TestAKeyIsRememberedFromItsFirstRow(t *testing.T) {
	h := tridenttest.New(t)
	in, out := tridenttest.NewInput[event](h, 1), tridenttest.NewOutput[event]()
	topology := trident.New("first")
	topology.Stream("events", in.Source(), format.JSON[event]()).GroupBy("Key").Distinct("seen", time.Minute).To("out", out.Sink())
	h.Start(topology)
	for n := range 5 {
		in.Feed(event{1, n})
		h.Advance(30 * time.Second)
	}
	operatortest.Equal(t, out.Rows(), []event{{1, 0}, {1, 2}, {1, 4}})
}
