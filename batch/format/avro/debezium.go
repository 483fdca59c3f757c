package avro

import "github.com/twmb/avro"

// debeziumTimes has the types that Debezium writes as plain numbers, with the property connect.name and no logical type.
var debeziumTimes = map[string]string{
	"io.debezium.time.Date":           "date",
	"io.debezium.time.Timestamp":      "local-timestamp-millis",
	"io.debezium.time.MicroTimestamp": "local-timestamp-micros",
	"io.debezium.time.NanoTimestamp":  "local-timestamp-nanos",
}

// debeziumTime returns the logical type that a number stands for, or nil.
func debeziumTime(s *avro.SchemaNode) *node {
	name, _ := s.Props["connect.name"].(string)
	logical, found := debeziumTimes[name]
	if !found || logical == "date" && s.Type != "int" {
		return nil
	}
	return &node{logical: logical, perSecond: ticksPerSecond[logical], local: true}
}

// isVariableDecimal reports whether n is the record of a scale and an unscaled integer that stands for a decimal whose column has no scale.
func (n *node) isVariableDecimal() bool {
	return n.fullName == "io.debezium.data.VariableScaleDecimal" &&
		len(n.fields) == 2 && n.fields[0].node.kind == kindInt && n.fields[1].node.kind == kindBytes
}

func (w *walker) variableDecimal(n *node) {
	scale := w.long()
	unscaled := w.take(w.long())
	if w.err != nil {
		return
	}
	c := n.columns[0]
	if err := w.row.Values[c].SetDecimal(unscaled, int(scale)); err != nil {
		w.fail(w.row.Column(c).Wrap(err))
	}
}
