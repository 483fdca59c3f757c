// Package avro reads Avro records in the framing of a Confluent schema registry.
//
// Package github.com/twmb/avro parses and checks the schemas. A payload is walked
// in place, so the arrays and maps that no column can hold cost no memory.
package avro
