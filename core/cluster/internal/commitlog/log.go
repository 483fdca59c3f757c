// Package commitlog keeps a topology's log in etcd.
//
// Each entry has a key, and so do the checkpoint and the number of the last entry. A write is
// one transaction that holds only while the writer's claim is in force and the log
// is as the writer expects. So it can be repeated until its outcome is known.
package commitlog

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/core/provider"
	"github.com/galestream/gale/internal/failpoint"
)

// ErrDamaged is wrapped by the error for a log that lacks a piece, or has one too many.
var ErrDamaged = errors.New("the log in etcd is damaged")

// A Log implements [provider.Log].
type Log struct {
	registry *registry.Registry
	name     string
	claim    registry.Claim
	// held is the condition that claim is in force.
	held                                      clientv3.Cmp
	claimKey, lastKey, checkpointKey, entries string
}

// New returns a topology's log as the holder of claim has it.
func New(r *registry.Registry, name string, claim registry.Claim) *Log {
	l := &Log{
		registry: r, name: name, claim: claim, claimKey: r.ClaimKey(name), lastKey: r.LastKey(name),
		checkpointKey: r.LogPrefix(name) + "checkpoint", entries: r.LogPrefix(name) + "entries/",
	}
	l.held = clientv3.Compare(clientv3.Value(l.claimKey), "=", string(registry.OpPut(l.claimKey, claim).ValueBytes()))
	return l
}

func (l *Log) entryKey(number uint64) string { return fmt.Sprintf("%s%020d", l.entries, number) }

func (l *Log) lastIs(number uint64) clientv3.Cmp {
	return clientv3.Compare(clientv3.Value(l.lastKey), "=", strconv.FormatUint(number, 10))
}

func (l *Log) setLast(number uint64) clientv3.Op {
	return clientv3.OpPut(l.lastKey, strconv.FormatUint(number, 10))
}

func (l *Log) damaged(format string, args ...any) error {
	return fmt.Errorf("topology %s: %w: %s; restore etcd from a backup, or drop the state", l.name, ErrDamaged, fmt.Sprintf(format, args...))
}

func checkEntry(entry provider.Entry) error {
	if entry.Number == 0 || len(entry.Data) > provider.MaxEntry {
		return fmt.Errorf("entry %d of %d bytes cannot be in a log: numbers start at 1, and the limit is %d bytes", entry.Number, len(entry.Data), provider.MaxEntry)
	}
	return nil
}

// Append stores the entry that follows the last, once. To repeat it is no error.
func (l *Log) Append(ctx context.Context, entry provider.Entry) error {
	if err := checkEntry(entry); err != nil {
		return err
	}
	key := l.entryKey(entry.Number)
	conditions := []clientv3.Cmp{l.lastIs(entry.Number - 1)}
	if !failpoint.Without("fence") {
		conditions = append(conditions, l.held)
	}
	answer, err := l.registry.Txn(ctx, conditions,
		[]clientv3.Op{clientv3.OpPut(key, string(entry.Data)), l.setLast(entry.Number)},
		l.headOps(clientv3.OpGet(key))...)
	if err != nil {
		return fmt.Errorf("append entry %d to the log of %s: %w", entry.Number, l.name, err)
	}
	if !answer.Succeeded {
		h, err := l.writableHead(answer)
		if err != nil {
			return err
		}
		if there := answer.Responses[3].GetResponseRange().Kvs; len(there) == 0 || !bytes.Equal(there[0].Value, entry.Data) {
			return fmt.Errorf("entry %d does not follow the last in the log of %s, which is %d", entry.Number, l.name, h.last)
		}
	}
	// The third change is the entry's deletion.
	l.registry.Wrote(3, len(entry.Data))
	return nil
}

// Checkpoint replaces the checkpoint, and all entries up to its number. To repeat it is no error.
func (l *Log) Checkpoint(ctx context.Context, checkpoint provider.Entry) error {
	if err := checkEntry(checkpoint); err != nil {
		return err
	}
	number := checkpoint.Number
	for conditions, steps := []clientv3.Cmp(nil), l.headOps(); ; {
		answer, err := l.registry.Txn(ctx, conditions, steps, l.headOps()...)
		if err != nil {
			return fmt.Errorf("store checkpoint %d in the log of %s: %w", number, l.name, err)
		}
		if conditions != nil && answer.Succeeded {
			l.registry.Wrote(1, len(checkpoint.Data))
			return nil
		}
		h, err := l.writableHead(answer)
		switch {
		case err != nil:
			return err
		case h.checkpoint.Number == number && bytes.Equal(h.checkpoint.Data, checkpoint.Data):
			return nil
		case number <= h.checkpoint.Number || number > h.last+1:
			return fmt.Errorf("checkpoint %d is not within %d to %d in the log of %s", number, h.checkpoint.Number+1, h.last+1, l.name)
		}
		conditions = []clientv3.Cmp{l.held, clientv3.Compare(clientv3.ModRevision(l.checkpointKey), "=", h.checkpointRevision)}
		steps = []clientv3.Op{
			clientv3.OpPut(l.checkpointKey, string(append(binary.BigEndian.AppendUint64(nil, number), checkpoint.Data...))),
			clientv3.OpDelete(l.entries, clientv3.WithRange(l.entryKey(number+1))),
		}
		// Otherwise appends may go on meanwhile.
		if number > h.last {
			conditions = append(conditions, l.lastIs(h.last))
			steps = append(steps, l.setLast(number))
		}
	}
}
