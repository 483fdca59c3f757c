package state

import "github.com/galestream/gale/state/internal/kv"

// Scratch is a temporary file in the state folder. Nothing of it outlasts Close, or the process.
type Scratch = kv.Scratch

// CreateScratch returns an empty Scratch, which the caller must close.
func (s *Store) CreateScratch() (*Scratch, error) { return s.db.CreateScratch() }
