package batch

import "slices"

// Content returns all values of a string or bytes column. Value i is data[offsets[i]:offsets[i+1]].
func (c *Column) Content() (data []byte, offsets []int32) { return slices.Clip(c.data), c.offsets }

// AppendSpans appends a copy of each span of data to a string or bytes column. No span may be null.
func (b *Builder) AppendSpans(data []byte, spans []Span) {
	c := &b.col
	at, size := len(c.data), 0
	for _, s := range spans {
		size += int(s.Len)
	}
	checkSize(at + size)
	if cap(c.data)-at < size+slack {
		c.data = spareBytes.grow(c.data, size+slack)
	}
	c.data = c.data[:at+size]
	c.offsets = spareOffsets.grow(c.offsets, len(spans))[:c.n+1+len(spans)]
	content, ends := c.data[:at+size+slack], c.offsets[c.n+1:][:len(spans)]
	for i, s := range spans {
		copyShort(content[at:], data[s.Start:], int(s.Len))
		at += int(s.Len)
		ends[i] = int32(at)
	}
	c.n += len(spans)
}
