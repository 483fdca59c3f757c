// Package trident builds exactly-once stream jobs from a fluent description.
//
// A [Topology] reads streams of rows with named, typed columns, passes them
// through the functions of package ops, and keeps aggregates in tables:
//
//	t := trident.New("words")
//	counts := t.Stream("lines", file.Lines("book.txt"), format.Text("line")).
//		Each(ops.Split("line", "word")).
//		GroupBy("word").
//		PersistentAggregate("counts", ops.Count())
//
// Input is taken in batches. A batch's source positions, table changes and dead
// letters commit as one unit, so after any crash each record has counted exactly
// once. [Get] and [Rows] read a table as of one committed batch, during the run
// or after it.
//
// Building never returns an error on the way. [Topology.Start] reports all
// mistakes at once, each with its file and line. The package has no runtime of
// its own: [Topology.Explain] shows the core topology that a job compiles to.
package trident
