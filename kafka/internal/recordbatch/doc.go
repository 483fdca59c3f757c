// Package recordbatch reads the committed records out of the record batches
// that a fetch returned for one partition, and builds the batches that a writer
// sends.
//
// The reader checks every length and checksum, passes over transaction markers and
// aborted batches, decompresses, and cuts the records into chunks that point
// into the fetch buffer or, if they were compressed, into pooled ones of their own.
// However far a batch expands, it takes no more memory than [Decompressors] allows.
package recordbatch
