package trident_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/coordinator/memlog"
	"github.com/galestream/gale/ops"
	"github.com/galestream/gale/trident"
)

func TestTheLatestWindowEndsWithTheNewestRowsSlide(t *testing.T) {
	type visit struct {
		User string
		Time time.Time
	}
	stamp := func(minute int) string { return time.Unix(int64(minute)*60, 0).UTC().Format(time.RFC3339) }
	// Ann comes in each of the minutes 100 to 140, and Bob stops after minute 130.
	log := memlog.New("log", 1)
	for minute := 100; minute <= 140; minute++ {
		log.Spread(fmt.Sprintf(`{"user":"ann","time":%q}`, stamp(minute)))
		if minute <= 130 {
			log.Spread(fmt.Sprintf(`{"user":"bob","time":%q}`, stamp(minute)))
		}
	}
	topology := trident.New("test")
	users := topology.Stream("in", log.Bounded(), format.JSON[visit]()).EventTime("time", 0).GroupBy("user")
	count := func(name string, w ops.Window) *trident.Table {
		return users.Window(w).PersistentAggregate(name, ops.Count())
	}
	count("sliding", ops.Sliding(15*time.Minute, time.Minute)).TopN("best", 2, "count")
	count("uneven", ops.Sliding(10*time.Minute, 4*time.Minute))
	count("tumbling", ops.Tumbling(25*time.Minute))
	count("sessions", ops.Session(5*time.Minute))
	count("kept", ops.Sliding(15*time.Minute, time.Minute)).Keep(5 * time.Minute)
	job := run(t, topology, trident.Config{Dir: t.TempDir()})

	row := func(user string, start int, count int64) userRow {
		return userRow{User: user, Start: stamp(start), Count: count}
	}
	both := []userRow{row("ann", 126, 15), row("bob", 126, 5)}
	for query, want := range map[string][]userRow{
		"sliding?top=2":     both, // from the ranking
		"sliding?top=9":     both, // from a scan
		"best?top=2":        both,
		"sliding?key=bob":   {row("bob", 116, 15)},
		"sliding?key=carol": {},
		"uneven?top=9":      {row("ann", 136, 5)},
		"tumbling?top=9":    {row("ann", 125, 16), row("bob", 125, 6)},
		"sessions?key=bob":  {row("bob", 100, 31)},
		// Bob's windows that ended by minute 135 have been dropped.
		"kept?key=bob": {row("bob", 121, 10)},
	} {
		t.Run(query, func(t *testing.T) {
			equal(t, getJSON[tablePage](t, job, "/api/tables/"+query+"&window=latest").Rows, want)
		})
	}
}
