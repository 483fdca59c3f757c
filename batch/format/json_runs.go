package format

import (
	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/internal/epoch"
	"github.com/galestream/gale/batch/internal/exact"
)

// appendRun takes the records from i on that have known shapes and good values, a
// column at a time, and returns how many they are. It refuses none.
func (d *jsonDecoder) appendRun(records *batch.Records, i int) int {
	items := records.Items[i:min(i+d.reach, d.ledger.NextRefused(len(records.Items)))]
	matched := d.shapes.match(records.Data, items)
	if matched == 0 {
		return 0
	}
	n := matched
	for c := range d.columns {
		n = d.columns[c].convertRun(records.Data, items, d.shapes.values(d.slots[c], n))
	}
	d.ledger.AcceptRun(i, n)
	if n < matched {
		takeBack(d.columns, len(d.ledger.Accepted()))
		d.reach = 1
	} else {
		d.reach = min(d.reach+n, maxRun)
	}
	return n
}

// convertRun is convert for the values found in a run of items. It returns how many are good, up to the first bad one.
func (c *column) convertRun(data []byte, items []batch.Record, found []value) int {
	for row := 0; row < len(found); row++ {
		for before := -1; row != before && row < len(found) && c.custom == nil; {
			before = row
			row += c.takeNulls(found[row:])
			row += c.convertPlain(data, found[row:])
		}
		if row == len(found) {
			break
		}
		v, start := found[row], items[row].Value.Start
		*c.found = value{start: v.start - start, end: v.end - start, class: v.class}
		if c.convert(data[start:]) != nil {
			return row
		}
	}
	return len(found)
}

// takeNulls takes values for as long as they are null or absent, and returns how many.
func (c *column) takeNulls(found []value) (n int) {
	for n < len(found) && found[n].class <= null {
		n++
	}
	if n > 0 && c.out != nil {
		for i, v := range found[:n] {
			if v.class != null {
				c.lacking = append(c.lacking, int32(c.out.Len()+i))
			}
		}
		c.out.AppendNulls(n)
	}
	return n
}

// convertPlain takes values for as long as they are of the column's usual class, and returns how many.
func (c *column) convertPlain(data []byte, found []value) int {
	n := 0
	switch kind, out := c.Type.Kind, c.out; {
	case kind == batch.KindTime:
		for ; n < len(found); n++ {
			var nanos int64
			var ok bool
			if v := &found[n]; v.class == shortInteger {
				number := v.short(data)
				if nanos, ok = epoch.Unit(c.TimeUnit).Plain(number); !ok {
					nanos, ok = c.shortTime(number)
				}
			} else if v.class == asciiString {
				if t, isTime := parseRFC3339(data[v.start+1 : v.end-1]); isTime {
					nanos, ok = batch.Nanos(t)
				}
			}
			if !ok {
				break
			}
			if out != nil {
				out.AppendInt(nanos)
			}
		}
	case out == nil:
		for n < len(found) && found[n].class&^c.sure == 0 {
			n++
		}
	case kind == batch.KindString:
		spans := c.spans[:0]
		for ; n < len(found) && found[n].class == asciiString; n++ {
			spans = append(spans, batch.Span{Start: found[n].start + 1, Len: found[n].end - found[n].start - 2})
		}
		if n > 0 {
			out.AppendSpans(data, spans)
			c.spans = spans
		}
	case kind == batch.KindInt:
		for ; n < len(found) && found[n].class == shortInteger; n++ {
			out.AppendInt(int64(found[n].short(data)))
		}
	case kind == batch.KindDecimal:
		for ; n < len(found); n++ {
			if v := &found[n]; v.class == shortInteger {
				out.AppendDecimal(exact.Whole(v.short(data), c.Type.Scale))
			} else if v.class != otherNumber || c.convertExact(data[v.start:v.end]) != nil {
				break
			}
		}
	}
	return n
}

// short converts a value of the class shortInteger.
func (v *value) short(text []byte) uint64 {
	return parseShortInteger(text[v.start:], int(v.end-v.start))
}
