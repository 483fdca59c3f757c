package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/recordkey"
	"github.com/galestream/gale/trident/internal/col"
	"github.com/galestream/gale/trident/internal/shuffle"
	"github.com/galestream/gale/trident/internal/task"
)

// Tombstones says that a record without a value deletes the key that its own key spells.
type Tombstones struct {
	// Tables has the bolts that go by Key. Without a Format for every key, that is one string, bytes or int column.
	Key    batch.Schema
	Tables []string
	// Format, if set, decodes keys, and Columns has the places of Key in its schema. With OnlyFramed it is for
	// the keys that are in a schema registry's frame. Any others are read as their first bytes suggest.
	Format     batch.Format
	Columns    []int
	OnlyFramed bool
	// Unframed, if set, has just the columns of Key. It decodes the keys that are in no such frame, in place of Format.
	Unframed batch.Format
	// IsKeyField is set if Key comes from the records' keys. Format then reads these as it does for rows.
	IsKeyField bool
	// Parse is set if the Go type of Key reads itself. It takes the text of a key that Format did not read.
	Parse func(to *batch.Builder, text []byte) error
}

// send returns the number of tombstones among the records.
func (t *Tombstones) send(w *task.Work, records *batch.Records) (found int, _ error) {
	keys, items, refused, err := t.read(w.Task.Context(), records)
	if err != nil {
		return 0, err
	}
	for _, refusal := range refused {
		w.Reject("tombstone", refusal.Index, refusal.Cause)
	}
	if len(items) == 0 {
		return len(refused), nil
	}
	part := shuffle.Keyed(keys, batch.Hash(nil, keys), nil, nil)
	part.Side = shuffle.TombstonesSide
	part.Order = col.Build(len(items), func(dst []byte, row int) []byte { return w.Place.AppendOrder(dst, int(items[row])) })
	for _, table := range t.Tables {
		w.SendByKey(table, part)
	}
	return len(items) + len(refused), nil
}

// read returns the encoded keys of the tombstones among some records, and those records' indexes.
func (t *Tombstones) read(ctx context.Context, records *batch.Records) (keys *batch.Column, items []int32, refused []batch.Refusal, _ error) {
	var all []int
	for i, item := range records.Items {
		// One that the source refused has only a part of its key, and is a dead letter already.
		if item.Value.Len < 0 && !slices.ContainsFunc(records.Refused, func(r batch.Refusal) bool { return r.Index == i }) {
			all = append(all, i)
		}
	}
	if len(all) == 0 {
		return nil, nil, nil, nil
	}
	decoded, err := t.decode(ctx, records, all)
	if err != nil {
		return nil, nil, nil, fmt.Errorf("decoding the keys of tombstones: %w", err)
	}
	var reader recordkey.Reader
	byLook := batch.NewBuilder(t.Key[0].Type)
	for _, i := range all {
		var cause error
		if decoded[i].encoded == nil {
			cause = t.appendUndecoded(&reader, byLook, records.Key(i), decoded[i].refusal)
		}
		if cause == nil {
			items = append(items, int32(i))
		} else {
			refused = append(refused, batch.Refusal{Index: i, Cause: cause})
		}
	}
	values := byLook.Finish()
	others, next := batch.EncodeRows([]*batch.Column{values}, values.Len()), 0
	keys = col.Build(len(items), func(dst []byte, row int) []byte {
		if key := decoded[int(items[row])].encoded; key != nil {
			return append(dst, key...)
		}
		next++
		return append(dst, others.Bytes(next-1)...)
	})
	return keys, items, refused, nil
}

// decodedKey is what Format made of a key: its encoding, or else a refusal. It is zero if Format was not asked.
type decodedKey struct {
	encoded []byte
	refusal error
}

// decode gives the formats the keys of those items that are for them.
func (t *Tombstones) decode(ctx context.Context, records *batch.Records, items []int) (map[int]decodedKey, error) {
	if t.Format == nil {
		return nil, nil
	}
	items = lo.Filter(items, func(i, _ int) bool { return records.Key(i) != nil })
	if !t.OnlyFramed && t.Unframed == nil {
		return t.decodeWith(newDecoder(ctx, t.Format, t.Columns), records, items)
	}
	framed, others := lo.FilterReject(items, func(i, _ int) bool { return recordkey.Framed(records.Key(i)) })
	outcomes, err := t.decodeWith(newDecoder(ctx, t.Format, t.Columns), records, framed)
	if err != nil || t.Unframed == nil {
		return outcomes, err
	}
	more, err := t.decodeWith(newDecoder(ctx, t.Unframed, lo.Range(len(t.Key))), records, others)
	return lo.Assign(outcomes, more), err
}

// decodeWith decodes the keys of some items as if they were values.
func (t *Tombstones) decodeWith(decoder batch.Decoder, records *batch.Records, origins []int) (map[int]decodedKey, error) {
	if len(origins) == 0 {
		return nil, nil
	}
	keys := &batch.Records{Partition: records.Partition, Topic: records.Topic, Number: records.Number, Data: records.Data}
	for _, i := range origins {
		keys.Items = append(keys.Items, batch.Record{Offset: records.Items[i].Offset, Key: batch.Null, Value: records.Items[i].Key})
	}
	decoded, err := decoder.Decode(keys)
	if err != nil {
		return nil, err
	}
	outcomes := map[int]decodedKey{}
	for _, i := range origins {
		outcomes[i] = decodedKey{refusal: fmt.Errorf("it has no value for column %s", strings.Join(t.Key.Names(), " or "))}
	}
	for _, refusal := range decoded.Refused {
		outcomes[origins[refusal.Index]] = decodedKey{refusal: refusal.Cause}
	}
	encoded := batch.EncodeRows(decoded.Rows.Columns(), decoded.Rows.Len())
	for row, origin := range decoded.Origins {
		if row > 0 && decoded.Origins[row-1] == origin {
			outcomes[origins[origin]] = decodedKey{refusal: errors.New("it holds several keys")}
		} else if !slices.ContainsFunc(decoded.Rows.Columns(), func(c *batch.Column) bool { return c.IsNull(row) }) {
			outcomes[origins[origin]] = decodedKey{encoded: encoded.Bytes(row)}
		}
	}
	return outcomes, nil
}

// appendUndecoded takes a key that Format has refused for a cause, or was not given.
func (t *Tombstones) appendUndecoded(reader *recordkey.Reader, keys *batch.Builder, key []byte, cause error) error {
	switch {
	case key == nil:
		return errors.New("it has no key")
	case t.IsKeyField:
		return fmt.Errorf("nothing is deleted: %w", cause)
	case t.Format == nil || t.OnlyFramed:
		// What only looks like a frame may be a Java long, or bytes.
		err := t.appendByLook(reader, keys, key)
		if err == nil {
			return nil
		}
		return fmt.Errorf("its key cannot be read, so nothing is deleted: %w; name the keys' format with Stream.KeyFormat", cmp.Or(cause, err))
	}
	return fmt.Errorf("its key cannot be read in the stream's KeyFormat, so nothing is deleted: %w", cause)
}

func keyKind(t batch.Type) recordkey.Kind {
	switch t {
	case batch.Int:
		return recordkey.Int
	case batch.Bytes:
		return recordkey.Bytes
	}
	return recordkey.String
}

// appendByLook reads a key as its first bytes suggest. A type that reads itself then gets
// its text, since the table holds what that type made of the rows.
func (t *Tombstones) appendByLook(reader *recordkey.Reader, keys *batch.Builder, key []byte) error {
	if t.Parse == nil {
		return reader.Append(keys, recordkey.Column{Name: t.Key[0].Name, Kind: keyKind(t.Key[0].Type)}, key)
	}
	texts := batch.NewBuilder(batch.String)
	if err := reader.Append(texts, recordkey.Column{Name: t.Key[0].Name, Kind: recordkey.String}, key); err != nil {
		return err
	}
	text := texts.Finish()
	if text.IsNull(0) {
		keys.AppendNull()
		return nil
	}
	return t.Parse(keys, text.Bytes(0))
}
