package commitlog

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/galestream/gale/core/cluster/internal/registry"
	"github.com/galestream/gale/core/provider"
)

// page is the most entries in one answer, each of which may have a megabyte.
const page = 32

// A head is all of a log but its entries.
type head struct {
	claim              registry.Claim
	last               uint64
	checkpoint         provider.Entry
	checkpointRevision int64
}

// headOps read a head. The answers to more begin at index 3.
func (l *Log) headOps(more ...clientv3.Op) []clientv3.Op {
	return append([]clientv3.Op{clientv3.OpGet(l.claimKey), clientv3.OpGet(l.lastKey), clientv3.OpGet(l.checkpointKey)}, more...)
}

func (l *Log) head(answer *clientv3.TxnResponse) (h head, err error) {
	claims := answer.Responses[0].GetResponseRange().Kvs
	lasts := answer.Responses[1].GetResponseRange().Kvs
	checkpoints := answer.Responses[2].GetResponseRange().Kvs
	if len(claims) > 0 {
		record, err := registry.Decode[registry.Claim](claims[0])
		if err != nil {
			return h, err
		}
		h.claim = record.Value
	}
	// A claim with no token was never stored: its holder only looks at a topology that had no state.
	unclaimed := len(claims) == 0 && l.claim.Token == ""
	switch {
	case !unclaimed && h.claim.State != l.claim.State:
		return h, fmt.Errorf("%w: the state of %s has been dropped or replaced", provider.ErrEpochEnded, l.name)
	case len(lasts) > 0:
		if h.last, err = strconv.ParseUint(string(lasts[0].Value), 10, 64); err != nil {
			return h, l.damaged("%s is not a number", l.lastKey)
		}
	case !unclaimed:
		return h, l.damaged("%s is missing", l.lastKey)
	}
	if len(checkpoints) > 0 {
		value := checkpoints[0].Value
		if len(value) < 8 || binary.BigEndian.Uint64(value) > h.last {
			return h, l.damaged("its checkpoint does not fit its last entry, which is %d", h.last)
		}
		h.checkpoint = provider.Entry{Number: binary.BigEndian.Uint64(value), Data: value[8:]}
		h.checkpointRevision = checkpoints[0].ModRevision
	}
	return h, nil
}

func (l *Log) writableHead(answer *clientv3.TxnResponse) (head, error) {
	h, err := l.head(answer)
	if err == nil && h.claim != l.claim {
		err = fmt.Errorf("%w: a later epoch or a tool has taken the log of %s", provider.ErrEpochEnded, l.name)
	}
	return h, err
}

// Read returns the log as of one revision of etcd.
func (l *Log) Read(ctx context.Context) (checkpoint provider.Entry, entries []provider.Entry, err error) {
	for {
		checkpoint, entries, err = l.read(ctx)
		if err == nil {
			return checkpoint, entries, nil
		}
		if !errors.Is(err, rpctypes.ErrCompacted) {
			return provider.Entry{}, nil, fmt.Errorf("read the log: %w", err)
		}
	}
}

func (l *Log) read(ctx context.Context) (checkpoint provider.Entry, entries []provider.Entry, _ error) {
	first, err := l.registry.Txn(ctx, nil, l.headOps(clientv3.OpGet(l.entries, clientv3.WithPrefix(), clientv3.WithCountOnly())))
	if err != nil {
		return checkpoint, nil, err
	}
	h, err := l.head(first)
	if err != nil {
		return checkpoint, nil, err
	}
	for next := h.checkpoint.Number + 1; next <= h.last; {
		end := min(next+page, h.last+1)
		answer, err := l.registry.Range(ctx, l.entryKey(next), clientv3.WithRange(l.entryKey(end)), clientv3.WithRev(first.Header.Revision))
		if err != nil {
			return checkpoint, nil, err
		}
		for _, kv := range answer.Kvs {
			if string(kv.Key) == l.entryKey(next) {
				entries = append(entries, provider.Entry{Number: next, Data: kv.Value})
				next++
			}
		}
		if next != end {
			return checkpoint, nil, l.damaged("entry %d is missing", next)
		}
	}
	if count := first.Responses[3].GetResponseRange().Count; count != int64(len(entries)) {
		return checkpoint, nil, l.damaged("it has %d entries, not %d", count, len(entries))
	}
	return h.checkpoint, entries, nil
}
