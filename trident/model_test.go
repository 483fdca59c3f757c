package trident_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
)

// This file is the brute-force answer for the property test. It shares no code
// with the engine. Times are whole seconds.

type fact struct {
	Partition int
	Key       string
	T, V      int64
	// Offset is its place in its partition, and Behind how far it is behind that partition's watermark.
	Offset, Behind int64
}

// cell is a row of a table, with or without windows.
type cell struct {
	Key             string
	Start, End      int64
	Count, Sum, Max int64
}

type shape struct{ size, slide, gap int64 }

// placed says how far behind each fact is, and returns the largest watermark.
func placed(facts []fact, lateness int64) (all []fact, reached int64) {
	largest := map[int]int64{}
	for _, f := range facts {
		most, seen := largest[f.Partition]
		if !seen {
			most = f.T
		}
		f.Behind = max(0, most-lateness-f.T)
		all, largest[f.Partition] = append(all, f), max(most, f.T)
	}
	return all, lo.Max(lo.Values(largest)) - lateness
}

func onTime(f fact, _ int) bool { return f.Behind == 0 }

func (f fact) isIn(start, end int64) bool { return start <= f.T && f.T < end && end > f.T+f.Behind }

// misses reports whether a fact is too late for any of its windows of a shape, and whether for all.
func (f fact) misses(w shape) (some, all bool) {
	if w.gap > 0 {
		return f.Behind > 0, f.Behind > 0
	}
	all = true
	for start := f.T - w.size + 1; start <= f.T; start++ {
		if start%w.slide == 0 {
			in := f.isIn(start, start+w.size)
			some, all = some || !in, all && !in
		}
	}
	return some, all
}

func total3(key string, start, end int64, facts []fact) cell {
	values := lo.Map(facts, func(f fact, _ int) int64 { return f.V })
	return cell{key, start, end, int64(len(values)), lo.Sum(values), lo.Max(values)}
}

func byKey(facts []fact) map[string][]fact {
	return lo.GroupBy(facts, func(f fact) string { return f.Key })
}

func modelTable(facts []fact) []cell {
	return lo.MapToSlice(byKey(facts), func(key string, own []fact) cell { return total3(key, 0, 0, own) })
}

func modelWindows(facts []fact, w shape) (cells []cell) {
	if w.gap > 0 {
		facts = lo.Filter(facts, onTime)
	}
	for key, own := range byKey(facts) {
		slices.SortStableFunc(own, func(a, b fact) int { return cmp.Compare(a.T, b.T) })
		first, last := own[0].T, own[len(own)-1].T
		for w.gap > 0 && len(own) > 0 {
			n := 1
			for n < len(own) && own[n].T < own[n-1].T+w.gap {
				n++
			}
			cells, own = append(cells, total3(key, own[0].T, own[n-1].T+w.gap, own[:n])), own[n:]
		}
		for start := first - w.size; w.gap == 0 && start <= last; start++ {
			if start%w.slide != 0 {
				continue
			}
			if in := lo.Filter(own, func(f fact, _ int) bool { return f.isIn(start, start+w.size) }); len(in) > 0 {
				cells = append(cells, total3(key, start, start+w.size, in))
			}
		}
	}
	return cells
}

// modelTop returns the best of each window, by window and then by rank.
func modelTop(cells []cell, n int, by func(cell) int64) (top []cell) {
	windows := lo.GroupBy(cells, func(c cell) int64 { return c.Start })
	for _, start := range slices.Sorted(maps.Keys(windows)) {
		in := windows[start]
		slices.SortFunc(in, func(a, b cell) int { return cmp.Or(cmp.Compare(by(b), by(a)), cmp.Compare(a.Key, b.Key)) })
		top = append(top, in[:min(n, len(in))]...)
	}
	return top
}

// modelJoin is a full join of the even values with the odd ones.
func modelJoin(facts []fact, size int64) (pairs []string) {
	for _, c := range modelWindows(facts, shape{size: size, slide: size}) {
		sides := [2][]string{}
		for _, f := range facts {
			if f.Key == c.Key && f.isIn(c.Start, c.End) {
				sides[f.V&1] = append(sides[f.V&1], fmt.Sprint(f.V))
			}
		}
		for _, even := range lo.CoalesceSliceOrEmpty(sides[0], []string{"-"}) {
			for _, odd := range lo.CoalesceSliceOrEmpty(sides[1], []string{"-"}) {
				pairs = append(pairs, fmt.Sprint(c.Key, " ", c.Start, " ", even, " ", odd))
			}
		}
	}
	return pairs
}

// modelBursts folds each key's values, in time order, until it is quiet for a gap.
func modelBursts(facts []fact, gap int64) (bursts []string) {
	facts = lo.Filter(facts, onTime)
	for _, c := range modelWindows(facts, shape{gap: gap}) {
		in := lo.Filter(facts, func(f fact, _ int) bool { return f.Key == c.Key && c.Start <= f.T && f.T < c.End })
		slices.SortStableFunc(in, func(a, b fact) int { return cmp.Compare(a.T, b.T) })
		bursts = append(bursts, fmt.Sprint(c.Key, " ", c.End, " ", lo.Reduce(in, func(h int64, f fact, _ int) int64 { return h*31 + f.V }, 0)))
	}
	return bursts
}
