package debezium

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/batch/format/internal/envelope"
	"github.com/galestream/gale/internal/permanent"
	"github.com/galestream/gale/internal/rowchange"
)

// NewDecoder reads only the key of an event's "before". In a delete its other columns may be made up, as a time of zero is.
func (f *events) NewDecoder(columns []int) batch.Decoder {
	width := f.width()
	_, keys := f.ForKey(f.key)
	whole := f.rows.InEnvelope([]envelope.Part{
		{Member: "after", Columns: lo.Range(width), Decimals: f.decimals},
		{Member: "before", Columns: f.key, Decimals: f.decimals},
	}, "op")
	return &decoder{
		events: f, schema: lo.Must(f.Schema()), wanted: columns,
		values: whole.NewDecoder(lo.Range(width + len(f.key) + 1)), keys: keys.NewDecoder(lo.Range(len(f.key))),
	}
}

type decoder struct {
	*events
	schema       batch.Schema
	wanted       []int
	values, keys batch.Decoder
}

// SetContext passes on the context that ends a wait for a schema registry.
func (d *decoder) SetContext(ctx context.Context) {
	for _, inner := range []batch.Decoder{d.values, d.keys} {
		if waiter, ok := inner.(interface{ SetContext(context.Context) }); ok {
			waiter.SetContext(ctx)
		}
	}
}

// reading is the work of one Decode.
type reading struct {
	// These have a value for each event. before has only the key's columns.
	after, before []*batch.Column
	ops           *batch.Column

	// events has the one that each row is made of, and isDelete whether that is of its before.
	events   []int32
	isDelete []bool
	changes  *batch.Builder
}

func (r *reading) add(event int, change rowchange.Change) {
	r.events = append(r.events, int32(event))
	r.isDelete = append(r.isDelete, change.Deletes())
	r.changes.AppendBytes(change)
}

func (d *decoder) Decode(records *batch.Records) (batch.Decoded, error) {
	decoded, err := d.values.Decode(records)
	if err != nil {
		return decoded, err
	}
	decoded.Refused = slices.DeleteFunc(decoded.Refused, func(r batch.Refusal) bool { return spellsTombstone(records.Value(r.Index)) })
	columns, width := decoded.Rows.Columns(), len(d.schema)-1
	r := &reading{after: columns[:width], before: columns[width : len(columns)-1], ops: columns[len(columns)-1], changes: batch.NewBuilder(batch.Bytes)}
	placeholders := findPlaceholders(r.after)
	moved := d.movedKeys(r)
	var deletes []batch.Record
	for event, origin := range decoded.Origins {
		switch op := r.ops.Text(event); op {
		case "c", "r", "u":
			if moved(event) {
				r.add(event, rowchange.Delete)
			}
			r.add(event, placeholders[event])
		case "d":
			r.add(event, rowchange.Delete)
			deletes = append(deletes, records.Items[origin])
		case "t":
			if !d.skipsTruncates {
				return decoded, permanent.Mark(fmt.Errorf("%s:%d says that the database's table was truncated, which cannot be put in order with "+
					"other partitions' changes; begin a new job from a new snapshot, or keep the old rows with debezium.SkipTruncates or --skip-truncates",
					records.Partition, records.Items[origin].Offset))
			}
		default:
			decoded.Refused = append(decoded.Refused, batch.Refusal{Index: int(origin), Cause: unknownOperation(op)})
		}
	}
	slices.SortStableFunc(decoded.Refused, func(a, b batch.Refusal) int { return cmp.Compare(a.Index, b.Index) })
	return d.finish(r, decoded), d.checkKeys(records, deletes)
}

// spellsTombstone holds for a tombstone as a console consumer prints it, or as an old converter wraps it. The delete before it has done its work.
func spellsTombstone(value []byte) bool {
	text := string(bytes.TrimSpace(value))
	return text == "null" || text == `{"schema":null,"payload":null}`
}

func unknownOperation(op string) error {
	if op == "" {
		return fmt.Errorf("it has no %q, and so is no change event; if the connector unwraps its events, read them as plain rows", "op")
	}
	return fmt.Errorf("its operation %.20q is unknown; want c, r, u or d", op)
}

// movedKeys returns a function that reports whether an event has another key before than after.
func (d *decoder) movedKeys(r *reading) func(event int) bool {
	afterKeys := lo.Map(d.key, func(column, _ int) *batch.Column { return r.after[column] })
	before, after := batch.EncodeRows(r.before, r.ops.Len()), batch.EncodeRows(afterKeys, r.ops.Len())
	return func(event int) bool {
		return !hasNull(r.before, event) && !hasNull(afterKeys, event) && !bytes.Equal(before.Bytes(event), after.Bytes(event))
	}
}

func hasNull(columns []*batch.Column, row int) bool {
	return slices.ContainsFunc(columns, func(c *batch.Column) bool { return c.IsNull(row) })
}

// checkKeys makes sure that the table's key is in that of the deletes' records, which is the database's primary key.
// A delete need have no other true values, so it would remove the wrong row.
func (d *decoder) checkKeys(records *batch.Records, deletes []batch.Record) error {
	keys := &batch.Records{Partition: records.Partition, Topic: records.Topic, Number: records.Number, Data: records.Data}
	for _, item := range deletes {
		keys.Items = append(keys.Items, batch.Record{Offset: item.Offset, Key: batch.Null, Value: item.Key})
	}
	if len(keys.Items) == 0 {
		return nil
	}
	decoded, err := d.keys.Decode(keys)
	if err != nil {
		return err
	}
	for column, lacking := range decoded.Lacking {
		if len(lacking) > 0 {
			return permanent.Mark(fmt.Errorf("the key of the record at %s:%d has no %s, so its delete cannot be matched with a row; give Table the database's primary key",
				records.Partition, keys.Items[decoded.Origins[lacking[0]]].Offset, d.schema[d.key[column]].Name))
		}
	}
	return nil
}

// finish turns what was decoded of the events into their rows.
func (d *decoder) finish(r *reading, events batch.Decoded) batch.Decoded {
	out := batch.Decoded{Refused: events.Refused, Spellings: events.Spellings, Lacking: make([][]int32, len(d.wanted))}
	out.Origins = lo.Map(r.events, func(event int32, _ int) int32 { return events.Origins[event] })
	// A key's values are those of after, and then those of before.
	keyRows := slices.Clone(r.events)
	for row, isDelete := range r.isDelete {
		if isDelete {
			keyRows[row] += int32(r.ops.Len())
		}
	}
	columns := make([]*batch.Column, len(d.wanted))
	for i, column := range d.wanted {
		if column == len(r.after) {
			columns[i] = r.changes.Finish()
			continue
		}
		if k := slices.Index(d.key, column); k >= 0 {
			columns[i] = batch.Concat([]*batch.Column{r.after[column], r.before[k]}).Gather(keyRows)
		} else {
			columns[i] = r.after[column].Gather(r.events)
		}
		out.Lacking[i] = r.rowsOf(events.Lacking[column])
	}
	for _, member := range events.LackingMembers {
		member.Column = slices.Index(d.wanted, member.Column)
		member.Rows = r.rowsOf(member.Rows)
		if member.Column >= 0 && d.wanted[member.Column] < len(r.after) && len(member.Rows) > 0 {
			out.LackingMembers = append(out.LackingMembers, member)
		}
	}
	out.Rows = batch.New(d.schema.Select(d.wanted), columns, len(r.events))
	return out
}

// rowsOf returns the rows, other than deletes, that were made of some events.
func (r *reading) rowsOf(events []int32) (rows []int32) {
	for _, event := range events {
		row, _ := slices.BinarySearch(r.events, event+1)
		if row > 0 && r.events[row-1] == event && !r.isDelete[row-1] {
			rows = append(rows, int32(row-1))
		}
	}
	return rows
}
