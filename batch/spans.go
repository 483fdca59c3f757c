package batch

import "slices"

// AppendSpans appends a copy of each span of data to a string or bytes column. No span may be null.
func (b *Builder) AppendSpans(data []byte, spans []Span) {
	// A short value is moved as one block, which needs no call. The next value overwrites the excess.
	const block = 16
	c := &b.col
	at, size := len(c.data), 0
	for _, s := range spans {
		size += int(s.Len)
	}
	checkSize(at + size)
	if cap(c.data)-at < size {
		c.data = slices.Grow(c.data, max(size, at/2))
	}
	c.data = c.data[:at+size]
	c.offsets = slices.Grow(c.offsets, len(spans))[:c.n+1+len(spans)]
	content, ends := c.data, c.offsets[c.n+1:][:len(spans)]
	for i, s := range spans {
		from, n := int(s.Start), int(s.Len)
		if n <= block && from+block <= len(data) && at+block <= len(content) {
			*(*[block]byte)(content[at : at+block]) = [block]byte(data[from : from+block])
		} else {
			copy(content[at:], data[from:from+n])
		}
		at += n
		ends[i] = int32(at)
	}
	c.n += len(spans)
}
