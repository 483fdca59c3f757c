package debezium

import (
	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/rowchange"
)

// placeholder stands for a large value that an update has not changed, and that PostgreSQL therefore has not logged.
const placeholder = "__debezium_unavailable_value"

// The placeholder has other spellings in columns that are not of plain text.
const (
	placeholderInJSON   = `"` + placeholder + `"`
	placeholderInHstore = "{" + placeholderInJSON + ":" + placeholderInJSON + "}"
	placeholderAsUUID   = "b68a35a7-17ad-35b3-af2a-ae46edb4545a"
)

// findPlaceholders returns the change of each row that has any.
func findPlaceholders(columns []*batch.Column) map[int]rowchange.Change {
	changes := map[int]rowchange.Change{}
	for i, c := range columns {
		if !c.Type().Varies() {
			continue
		}
		for row := range c.Len() {
			if isPlaceholder(c, row) {
				changes[row] = changes[row].Keeping(i)
			}
		}
	}
	return changes
}

func isPlaceholder(c *batch.Column, row int) bool {
	switch c.Type().Kind {
	case batch.KindString, batch.KindBytes, batch.KindJSON:
		text := c.Text(row)
		return text == placeholder || text == placeholderInJSON || text == placeholderInHstore
	case batch.KindMap:
		first, end := int(c.Offsets()[row]), int(c.Offsets()[row+1])
		return end == first+1 && isPlaceholder(c.Elements().Field(0), first)
	case batch.KindList:
		return isPlaceholderList(c.Elements(), int(c.Offsets()[row]), int(c.Offsets()[row+1]))
	default:
		return false
	}
}

// isPlaceholderList allows for a list of numbers, which has the placeholder's bytes.
func isPlaceholderList(elements *batch.Column, first, end int) bool {
	if elements.Type() != batch.Int {
		isUUID := func() bool { return elements.Type() == batch.String && elements.Text(first) == placeholderAsUUID }
		return end == first+1 && (isPlaceholder(elements, first) || isUUID())
	}
	if end-first != len(placeholder) {
		return false
	}
	for i, n := range elements.Ints()[first:end] {
		if n != int64(placeholder[i]) {
			return false
		}
	}
	return true
}
