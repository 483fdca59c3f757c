package debezium

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format"
	"github.com/galestream/gale/internal/rowchange"
)

// placeholder stands for a large value that an update has not changed, and that PostgreSQL therefore has not logged.
const placeholder = "__debezium_unavailable_value"

// An array of UUIDs has this one element in its place. One of integers or dates has an element for each of its bytes.
const placeholderAsUUID = "b68a35a7-17ad-35b3-af2a-ae46edb4545a"

// spellings has the placeholder, and the JSON of a text, a bytea, an hstore and the arrays that stand for it.
var spellings = []string{
	placeholder,
	jsonOf(placeholder),
	jsonOf([]byte(placeholder)),
	base64.StdEncoding.EncodeToString([]byte(placeholder)),
	jsonOf(map[string]string{placeholder: placeholder}),
	jsonOf([]string{placeholder}),
	jsonOf([]string{placeholderAsUUID}),
	jsonOf([]rune(placeholder)),
}

func jsonOf(value any) string { return string(lo.Must(json.Marshal(value))) }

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
	if c.IsNull(row) {
		return false
	}
	switch c.Type().Kind {
	case batch.KindString, batch.KindBytes, batch.KindJSON:
		return slices.Contains(spellings, c.Text(row))
	case batch.KindMap:
		first, end := int(c.Offsets()[row]), int(c.Offsets()[row+1])
		return end == first+1 && isPlaceholder(c.Elements().Field(0), first)
	case batch.KindList:
		return isPlaceholderList(c.Elements(), int(c.Offsets()[row]), int(c.Offsets()[row+1]))
	default:
		return false
	}
}

func isPlaceholderList(elements *batch.Column, first, end int) bool {
	if elements.Type().Kind == batch.KindStruct { // its members are the element itself, read in several ways
		elements = elements.Field(0)
	}
	if end == first+1 {
		return isPlaceholder(elements, first) || textOf(elements, first) == placeholderAsUUID
	}
	if end-first != len(placeholder) {
		return false
	}
	for i, b := range []byte(placeholder) {
		text := textOf(elements, first+i)
		asDate := time.Unix(0, 0).UTC().AddDate(0, 0, int(b)).Format(time.DateOnly)
		if text != strconv.Itoa(int(b)) && !strings.HasPrefix(text, asDate) {
			return false
		}
	}
	return true
}

// textOf spells a value in one way, whatever type it was read into.
func textOf(c *batch.Column, row int) string {
	return strings.Trim(string(format.AppendJSON(nil, c, row)), `"`)
}
