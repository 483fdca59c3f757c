// Package members keeps, in collections, the values of an aggregate's large groups: see package multiset.
package members

import (
	"encoding/binary"

	"github.com/galestream/gale/batch"
	"github.com/galestream/gale/internal/multiset"
	"github.com/galestream/gale/trident/internal/keyed"
	"github.com/galestream/gale/trident/internal/operator"
	"github.com/galestream/gale/trident/internal/shuffle"
	"github.com/galestream/gale/trident/internal/table"
)

// Keeper is one task's collections of members. Each group has one for each aggregator.
type Keeper struct {
	layout      *table.Layout
	accs        shuffle.Accumulators
	spillers    []int
	collections *keyed.Collections
	key         []byte
}

// Group names one by its entry in the table, and by its window's place in that.
type Group struct {
	Entry  []byte
	Window int
}

// Open returns nil if none of the aggregators keeps all its values.
func Open(c *operator.Context, accs shuffle.Accumulators) *Keeper {
	spillers := accs.Spillers()
	if len(spillers) == 0 {
		return nil
	}
	return &Keeper{layout: &c.Layout, accs: accs, spillers: spillers, collections: c.Collections()}
}

func (k *Keeper) of(g Group, aggregator int) *keyed.Collection {
	k.key = append(k.key[:0], g.Entry...)
	k.key = binary.BigEndian.AppendUint32(k.key, uint32(g.Window))
	k.key = binary.BigEndian.AppendUint16(k.key, uint16(aggregator))
	return k.collections.Of(k.layout.Shard(g.Entry), k.key)
}

// Spill moves the members of the large groups out of some state, which it changes in place.
func (k *Keeper) Spill(state []*batch.Column, groupAt func(row int) Group) error {
	return k.accs.Spill(state, func(row, aggregator int) multiset.Store { return k.of(groupAt(row), aggregator) })
}

// Clear deletes those of a group that is deleted with its rows still in it.
func (k *Keeper) Clear(g Group) error {
	for _, aggregator := range k.spillers {
		if err := k.of(g, aggregator).Clear(); err != nil {
			return err
		}
	}
	return nil
}
