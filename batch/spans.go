package batch

import "github.com/galestream/gale/internal/short"

// AppendSpans appends a copy of each span of data to a string or bytes column. No span may be null.
func (b *Builder) AppendSpans(data []byte, spans []Span) {
	c := &b.col
	at := len(c.data)
	size := 0
	for _, s := range spans {
		size += int(s.Len)
	}
	checkSize(at + size)
	if cap(c.data)-at < size+short.Slack {
		c.data = spareBytes.grow(c.data, size+short.Slack)
	}
	c.data = c.data[:at+size]
	c.offsets = spareOffsets.grow(c.offsets, len(spans))[:c.n+1+len(spans)]
	content := c.data[:at+size+short.Slack]
	ends := c.offsets[c.n+1:][:len(spans)]
	for i, s := range spans {
		short.Copy(content[at:], data[s.Start:], int(s.Len))
		at += int(s.Len)
		ends[i] = int32(at)
	}
	c.n += len(spans)
}

// AppendPrefix is AppendBytes(v[:n]), and faster for a short value that is not at the end of v. It may read all of v.
func (b *Builder) AppendPrefix(v []byte, n int) {
	c := &b.col
	at := len(c.data)
	if cap(c.data)-at < n+short.Slack {
		c.data = spareBytes.grow(c.data, n+short.Slack)
	}
	short.Copy(c.data[at:cap(c.data)], v, n)
	c.data = c.data[:at+n]
	b.endValue()
}
