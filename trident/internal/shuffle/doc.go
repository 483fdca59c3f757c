// Package shuffle moves rows from one bolt to another.
//
// An [Exchange] sends rows as they are. A [Shuffle] sends them to an aggregate by their
// keys, and first combines those with equal keys for as long as that pays, and as far as the
// task's share of memory allows. Both ends of it know a [Grouping], and run its aggregators
// through [Accumulators].
package shuffle
