package table

import (
	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/state"
)

// Pin is a job's state as of one committed batch: a [state.Pin], or on a cluster one on every worker.
type Pin interface {
	Head() state.Head
	Size(table string) int64
	Backlog(journal string) state.Backlog
	Memory() int64

	GetAll(table string, keys state.Keys) (*batch.Column, error)
	ScanPart(table string, task, tasks int, f func(keys, values *batch.Column) error) error
	ScanFrom(table string, from state.Place, f func(at state.Place, keys, values *batch.Column) error) error
	Journal(name string, f func(txid uint64, data []byte) error) error
	JournalBackward(name string, f func(txid uint64, data []byte) error) error

	Release()
}
