// Package protobuf reads Protobuf records in the framing of a Confluent schema registry.
//
// The application's own descriptor says what the fields mean. The registry is
// needed as well: a record does not name its message type, and any message can
// pass for any other, so only its schema tells that it is the expected one.
//
// Payloads are walked in place with protowire, so the fields that no column
// reads cost no memory.
package protobuf
