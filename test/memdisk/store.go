package memdisk

import (
	"slices"
	"strings"

	"github.com/google/btree"

	"github.com/galestream/gale/internal/kvstore"
)

// store is an open database. It has no end of room, and nothing to compact or verify.
type store struct {
	*content
	wait func(step string) error
	sync bool
}

func (*store) Reserve(_, _ int64) error { return nil }
func (*store) Size() int64              { return 0 }
func (*store) Verify() error            { return nil }
func (*store) Compact() error           { return nil }

func (s *store) Write(changes []kvstore.Change) error {
	if err := s.wait("write"); err != nil {
		return err
	}
	for _, change := range changes {
		if change.Deleted {
			s.written.Delete(pair{key: string(change.Key)})
		} else {
			s.written.ReplaceOrInsert(pair{string(change.Key), slices.Clone(change.Value)})
		}
	}
	if !s.sync {
		return nil
	}
	return s.flush()
}

func (s *store) flush() error {
	err := s.wait("sync")
	if err == nil {
		s.synced = s.written.Clone()
	}
	return err
}

// Close syncs, as Badger's does.
func (s *store) Close() error { return s.flush() }

func (s *store) View() kvstore.View { return &view{s.written.Clone()} }

type view struct{ pairs *btree.BTreeG[pair] }

func (v *view) Get(dst, key []byte) ([]byte, bool, error) {
	p, found := v.pairs.Get(pair{key: string(key)})
	return append(dst, p.value...), found, nil
}

func (v *view) Keys(prefix, from []byte, visit func(key []byte)) {
	first := pair{key: max(string(from), string(prefix))}
	v.pairs.AscendGreaterOrEqual(first, func(p pair) bool {
		if !strings.HasPrefix(p.key, string(prefix)) {
			return false
		}
		lent := []byte(p.key)
		visit(lent)
		clear(lent) // so that a caller who keeps it is found out
		return true
	})
}

// Close makes a later read panic.
func (v *view) Close() { v.pairs = nil }
