// Package sink takes a stream's rows to an output, each exactly once.
//
// A [Sink] task writes a batch's rows, in frames, to a journal that commits with the batch:
// the [Outbox]. A goroutine beside it delivers from there. Each write has a marker that says
// how far the output has come, and is then acknowledged in the store.
//
// # Resuming within a batch
//
// A write has a bounded size, so a large batch takes several. A row's number is its place within
// its txid, and is fixed by the commit. A position is thus a txid and a count of its rows,
// whatever the frames and the writes are. Say that txid 7 has 250 rows in three frames, and a write takes one:
//
//	write   rows            marker To         the store then has
//	1       7: 0 to 99      7, "a.b+100"      acknowledged 6, bookmark (7, 100)
//	2       7: 100 to 199   7, "a.b+200"      acknowledged 6, bookmark (7, 200)
//	3       7: 200 to 249   7, "a.b"          acknowledged 7
//
// The count rides in the marker's incarnation, which a sink stores as it is. The marker of a whole batch has none.
//
// Suppose that the job dies after write 2, before its bookmark. The next run expects "a.b+100" and
// finds "a.b+200". That names this state's txid 7, which is in the outbox, so the run moves
// the bookmark and goes on from row 200. Had it found the marker of txid 6, which is behind the
// bookmark, the output would have gone back: see retention.go.
//
// An output without a marker has only the bookmark, so it gets write 2 again. It gets one frame in each
// write, which gives a repeat the same marker and rows. If it reports a [coordinator.PartialWrite]
// of 30 rows, the bookmark becomes (7, 130), and the next write has rows 130 to 199.
package sink
