package format

import "slices"

// trailingSample is how much of a file shows whether its rows end with a separator.
const trailingSample = 16 << 10

// allowTrailingSeparator gives the header a last column without a name if most of the first rows have one cell more than it,
// which is empty. A few such rows among others show nothing: they may have a value with a separator and no quotes.
func (l *csvLayout) allowTrailingSeparator() {
	start := l.sample[:min(len(l.sample), trailingSample)]
	plain := &csvLayout{header: l.header, sample: start}
	wider := &csvLayout{header: l.header, sample: start}
	wider.names = append(slices.Clip(l.names), "")
	lead := 0
	for _, r := range wider.rows() {
		if r.endsWithSeparator() {
			lead++
		}
	}
	for _, r := range plain.rows() {
		if r.filled() > 0 {
			lead--
		}
	}
	if lead > 0 {
		l.names = wider.names
		l.trailing = true
	}
}

func (r *row) endsWithSeparator() bool { return len(r.trimmed(len(r.ends)-1)) == 0 && r.filled() > 0 }
