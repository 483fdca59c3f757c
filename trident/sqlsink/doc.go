// Package sqlsink writes a stream to a database table, each row exactly once.
//
// [Postgres] uses only database/sql, so the program chooses the driver. The rows
// of a delivery and the marker that covers them commit in one transaction.
// docs/postgres.md has the types, and the rules for a table that already exists.
package sqlsink
