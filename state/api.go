// Package state keeps keyed tables and journals that change exactly once for each committed batch.
package state

import (
	"errors"
	"log/slog"

	"github.com/galestream/gale/batch"
)

const Shards = 256

func ShardOf(hash uint64) int    { return int(hash >> 56) }
func Owner(shard, tasks int) int { return shard * tasks / Shards }

var (
	ErrLocked  = errors.New("state is in use")
	ErrNoStore = errors.New("no state")
	ErrCorrupt = errors.New("state is damaged")
	ErrNoSpace = errors.New("no room for state")
	ErrClosed  = errors.New("state is closed")
	ErrFenced  = errors.New("commit is fenced")
)

type Attempt struct{ Epoch, Counter uint64 }
type BatchID struct {
	Txid    uint64
	Attempt Attempt
}
type Delta struct {
	Name     string
	Task     int
	Size     int64
	Checksum uint64
}
type Options struct {
	Memory    int64
	Logger    *slog.Logger
	MustExist bool
}
type Head struct {
	Epoch  uint64
	Batch  BatchID
	Record []byte
}
type Keys struct {
	Keys   *batch.Column
	Hashes []uint64
}
type Touched struct {
	Groups       [][]uint32
	Keys, Values *batch.Column
}
type (
	Store struct{}
	Table struct{}
	Part  struct{}
	Pin   struct{}
)

var errTodo = errors.ErrUnsupported

func Open(dir string, o Options) (*Store, error)                        { return nil, errTodo }
func (s *Store) Head() Head                                             { return Head{} }
func (s *Store) RaiseEpoch() (uint64, error)                            { return 0, errTodo }
func (s *Store) Commit(id BatchID, deltas []Delta, record []byte) error { return errTodo }
func (s *Store) Close() error                                           { return errTodo }
func (s *Store) Table(name string) *Table                               { return nil }
func (s *Store) Pin() (*Pin, error)                                     { return nil, errTodo }
func (s *Store) Append(journal string, task int, id BatchID, data []byte) (Delta, error) {
	return Delta{}, errTodo
}
func (t *Table) Part(task, tasks int) *Part { return nil }
func (t *Table) Get(key []byte) (value []byte, found bool, txid uint64, err error) {
	return nil, false, 0, errTodo
}
func (p *Part) Load(id, previous BatchID, chunks []Keys) (*Touched, error)        { return nil, errTodo }
func (p *Part) Prepare(values *batch.Column) (Delta, error)                       { return Delta{}, errTodo }
func (p *Part) Publish(id BatchID) error                                          { return errTodo }
func (p *Pin) Head() Head                                                         { return Head{} }
func (p *Pin) Release()                                                           {}
func (p *Pin) Scan(table string, fn func(keys, values *batch.Column) error) error { return errTodo }
func (p *Pin) Journal(name string, fn func(txid uint64, data []byte) error) error { return errTodo }
