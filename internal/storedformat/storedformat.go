// Package storedformat numbers the formats in which Gale stores things.
package storedformat

// Version is written into the store, snapshots, the commit record and a cluster's log entries.
// docs/storage.md describes it, and how it differs from the earlier ones.
const Version = 2

// Readable reports whether this release reads a format: it reads its own and every earlier one.
func Readable(format int) bool { return 1 <= format && format <= Version }
