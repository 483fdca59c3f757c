// Package registry is a client of a Confluent-compatible schema registry, for
// the formats in packages avro and protobuf. It reads schemas and never writes one.
package registry
