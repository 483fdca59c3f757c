// Package format turns raw records into rows, and rows back into records.
//
// [JSON] and [JSONFields] read one JSON object from each record. [CSV], [TSV] and
// [CSVFields] read a row of cells, and [Text] reads each record as a string. A bad
// record is refused with a cause for people to read; it never fails its batch,
// and is never mended in silence. [JSONEncoder] writes rows as JSON.
//
// The rules and limits are set out in docs/formats.md.
package format
