package simulation

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/galestream/gale/batch"
)

// A result is a row of any table or sink. What it has no column for is zero. Times count from the Unix epoch.
type result struct {
	key                         string
	start, end                  time.Duration
	id, count, luck, last, rank int64
}

// null stands for a column that is null.
const null = -1

func resultsOf(batches ...*batch.Batch) (all []result) {
	for _, rows := range batches {
		for row := range rows.Len() {
			var r result
			for i, field := range rows.Schema() {
				r.set(strings.ToLower(field.Name), rows.Column(i), row)
			}
			all = append(all, r)
		}
	}
	return all
}

func (r *result) set(name string, c *batch.Column, row int) {
	switch name {
	case "key":
		r.key = string(c.Bytes(row))
	case "v":
		r.key = strconv.FormatInt(number(c, row), 10)
	case "window_start":
		r.start = time.Duration(number(c, row))
	case "window_end":
		r.end = time.Duration(number(c, row))
	case "id":
		r.id = number(c, row)
	case "count":
		r.count = number(c, row)
	case "luck":
		r.luck = number(c, row)
	case "last":
		r.last = number(c, row)
	case "rank":
		r.rank = number(c, row)
	default:
		panic("a result has no place for the column " + name)
	}
}

func number(c *batch.Column, row int) int64 {
	switch {
	case c.IsNull(row):
		return null
	case c.Type().Kind == batch.KindDecimal: // a sum, which fits
		return int64(c.Decimals()[row].LowBits())
	default:
		return c.Ints()[row]
	}
}

func (r result) String() string {
	return fmt.Sprintf("{%s [%v, %v) id %d count %d luck %d last %d rank %d}", r.key, r.start.Seconds(), r.end.Seconds(), r.id, r.count, r.luck, r.last, r.rank)
}
