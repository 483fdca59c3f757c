package keyindex

// Buckets lists each group's rows, in order.
type Buckets struct{ starts, rows []int32 }

// Bucket sorts rows by their groups, of which there are n.
func Bucket(groups []uint32, n int) Buckets {
	// Counts go two places up, so that their running sum leaves each group's start one place up.
	// Filling the group then moves that to its end, which is the next one's start.
	b := Buckets{starts: make([]int32, n+2), rows: make([]int32, len(groups))}
	for _, g := range groups {
		b.starts[g+2]++
	}
	for g := range n {
		b.starts[g+2] += b.starts[g+1]
	}
	for row, g := range groups {
		b.rows[b.starts[g+1]] = int32(row)
		b.starts[g+1]++
	}
	return b
}

// Of returns a group's rows.
func (b Buckets) Of(group int) []int32 { return b.rows[b.starts[group]:b.starts[group+1]] }
