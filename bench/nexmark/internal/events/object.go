package events

import (
	"strconv"
	"time"
)

// An object is JSON that ends inside an object. Each member is followed by a comma, until end.
type object []byte

func (o *object) key(name string) {
	*o = append(*o, '"')
	*o = append(*o, name...)
	*o = append(*o, `":`...)
}

func (o *object) number(name string, value int64) {
	o.key(name)
	*o = strconv.AppendInt(*o, value, 10)
	*o = append(*o, ',')
}

// text takes a value that needs no escapes.
func (o *object) text(name, value string) {
	o.key(name)
	*o = append(*o, '"')
	*o = append(*o, value...)
	*o = append(*o, `",`...)
}

// time writes SQL's form, as Flink's JSON format does.
func (o *object) time(name string, value time.Time) {
	o.key(name)
	*o = value.AppendFormat(*o, `"2006-01-02 15:04:05.000",`)
}

// end closes the object, and appends what follows it.
func (o *object) end(rest string) []byte {
	(*o)[len(*o)-1] = '}'
	return append(*o, rest...)
}
