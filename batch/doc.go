// Package batch holds tuples as typed columns, the form in which all data moves through Gale.
//
// A [Batch] is a [Schema] and a [Column] for each of its fields, in Arrow's memory
// layout. Batches never change and need no release, so tasks share them freely.
//
//   - [Builder] makes a column. [Writer] and [Reader] carry Go values into and out of
//     rows, by the rules of [SchemaOf]. [Decimal] is the exact number.
//   - [Column.Gather] and [Concat] pick and join rows.
//   - [EncodeRows] gives the canonical bytes of keys and stored values, [Hash] hashes
//     them, and [KeyOf] makes one for a lookup.
//   - [Batch.Arrow] and [FromArrow] cross to Arrow. [AppendFrame] and [ReadFrame]
//     carry a batch between processes, with a checksum.
//   - Sources yield [Records], which a [Format] turns into rows. Package format has the usual ones.
package batch
