//go:build linux

package soak

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/samber/lo"
)

// usage is one sample. tables counts the descriptors of Badger's table files, and descriptors all others.
type usage struct{ heap, objects, resident, goroutines, descriptors, tables, state, disk, batches int64 }

type measure struct {
	name string
	of   func(usage) int64
	unit float64
	// noise is how far it may move by chance, in units.
	noise float64
	// slow is set if it rises until Badger compacts, after about 100 MiB of writes. Only a long run can judge it.
	slow bool
}

const (
	mib     = 1 << 20
	periods = 12
)

var measures = []measure{
	// Badger keeps a buffer of 12 MiB for a while after each use. The count of objects shows a smaller leak.
	{"heap MiB", func(u usage) int64 { return u.heap }, mib, 14, false},
	{"heap objects", func(u usage) int64 { return u.objects }, 1, 2000, false},
	{"goroutines", func(u usage) int64 { return u.goroutines }, 1, 5, false},
	{"descriptors", func(u usage) int64 { return u.descriptors }, 1, 5, false},
	{"state KiB", func(u usage) int64 { return u.state }, 1 << 10, 4, false},
	{"resident MiB", func(u usage) int64 { return u.resident }, mib, 16, true},
	{"table files", func(u usage) int64 { return u.tables }, 1, 4, true},
	{"disk MiB", func(u usage) int64 { return u.disk }, mib, 8, true},
}

func (m measure) spread(samples []usage) (floor, median, peak float64) {
	values := lo.Map(samples, func(u usage, _ int) float64 { return float64(m.of(u)) / m.unit })
	slices.Sort(values)
	return values[0], values[len(values)/2], values[len(values)-1]
}

// levelsOff compares the last third of a run with the second; the first is for filling up. Flushes and
// compactions make a sawtooth, which comes back to its floor, and a leak is what raises the floor.
// Teeth of several lengths add up, so the floor is given a little of their height to move in.
// The median catches teeth that grow, and has more room since it depends on where they are cut.
func (m measure) levelsOff(history []usage) error {
	third := len(history) / 3
	floor, median, _ := m.spread(history[third : 2*third])
	lateFloor, lateMedian, _ := m.spread(history[2*third:])
	return lo.Validate(lateFloor <= 1.02*floor+(median-floor)/2+m.noise && lateMedian <= 1.3*median+m.noise,
		"%s: no levelling off: from the second third to the last, the floor went from %.1f to %.1f, and the median from %.1f to %.1f",
		m.name, floor, lateFloor, median, lateMedian)
}

func TestALeakIsToldFromASawtooth(t *testing.T) {
	heap := measures[0]
	for tooth := 10; tooth <= 120; tooth++ {
		for name, c := range map[string]struct {
			mib   func(at int) int
			level bool
		}{
			"a sawtooth":           {func(at int) int { return 60 + 50*(at%tooth)/tooth }, true},
			"a rise that ends":     {func(at int) int { return min(at, 120) + 50*(at%tooth)/tooth }, true},
			"a leak under a tooth": {func(at int) int { return 60 + 50*(at%tooth)/tooth + at/2 }, false},
			"teeth that grow":      {func(at int) int { return 10 + at*at/100*(at%min(tooth, 30))/30 }, false},
			"two sawteeth":         {func(at int) int { return 20 + 100*(at%tooth)/tooth + 30*(at%37)/37 }, true},
		} {
			history := lo.Times(360, func(at int) usage { return usage{heap: int64(c.mib(at)) * mib} })
			if err := heap.levelsOff(history); (err == nil) != c.level {
				t.Errorf("%s, %d samples to a tooth: %v", name, tooth, err)
			}
		}
	}
}

// tabulate gives each measure's range in each period.
func tabulate(history []usage) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "to batch")
	for _, m := range measures {
		fmt.Fprint(table, "\t", m.name)
	}
	for period := range slices.Chunk(history, len(history)/periods) {
		fmt.Fprint(table, "\n", period[len(period)-1].batches)
		for _, m := range measures {
			floor, _, peak := m.spread(period)
			fmt.Fprintf(table, "\t%.0f to %.0f", floor, peak)
		}
	}
	fmt.Fprintln(table)
	lo.Must0(table.Flush())
	return text.String()
}
