package state

import (
	"encoding/binary"
	"fmt"

	"github.com/galestream/gale/internal/failpoint"
)

// RaiseEpoch durably starts a new epoch, which fences every attempt made so
// far, and returns it. A job calls it once at its start.
func (s *Store) RaiseEpoch() (uint64, error) {
	s.awaitChores()
	s.writing.Lock()
	defer s.writing.Unlock()
	epoch := s.head.Load().epoch + 1
	return epoch, s.enter(epoch)
}

// EnterEpoch is RaiseEpoch for an epoch that a cluster has chosen. It does nothing if the store is in it already.
func (s *Store) EnterEpoch(epoch uint64) error {
	s.awaitChores()
	s.writing.Lock()
	defer s.writing.Unlock()
	switch now := s.head.Load().epoch; {
	case epoch < now:
		return fmt.Errorf("%w: cannot enter epoch %d, as the store is in epoch %d", ErrFenced, epoch, now)
	case epoch == now:
		return nil
	}
	return s.enter(epoch)
}

func (s *Store) enter(epoch uint64) error {
	h := s.head.Load().successor()
	h.epoch = epoch
	w := s.db.Writer()
	if err := s.writeHead(w, h, nil); err != nil {
		return err
	}
	if err := failpoint.Hit("state/epoch-raised"); err != nil || s.db.Damage() != nil { // a sweep cannot get past a bad block
		return err
	}
	prefix := []byte{kindDelta}
	err := w.Sweep(prefix, appendFixed(prefix, h.batch.Txid+1), func(key []byte) bool {
		return binary.BigEndian.Uint64(key[1+8:]) < h.epoch
	})
	if err != nil {
		return err
	}
	return w.Flush()
}
