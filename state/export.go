package state

import (
	"context"
	"io"
)

// Export is one worker's part of a cluster's snapshot, while it is being written.
//
// Its journals are as of the batch at which it began, and each shard is as of that
// batch or a later one, so it keeps no old values however long it takes. Deltas
// hold absolute values: replaying all that follow that batch makes it exact.
type Export struct{ pin *Pin }

// Export begins one at the head batch. The caller must release it.
func (s *Store) Export() (Export, error) {
	pin, err := s.pin(true)
	return Export{pin}, err
}

// Release ends the export.
func (e Export) Release() { e.pin.Release() }

// Write writes the export in the frames of a snapshot, for [Assemble]. It may be repeated.
func (e Export) Write(ctx context.Context, w io.Writer) error {
	f := newFrameWriter(w)
	if err := f.write(frameHead, e.pin.head.portable().encode()); err != nil {
		return err
	}
	for shard := range Shards {
		now, err := e.pin.store.Pin()
		if err != nil {
			return err
		}
		err = now.writeShard(ctx, f, e.pin.Tables(), shard, map[string]int64{})
		now.Release()
		if err != nil {
			return err
		}
	}
	return e.pin.writeJournals(ctx, f)
}
