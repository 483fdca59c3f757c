package registry

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"
)

const (
	lookupBurst      = 200
	lookupsPerSecond = 50
	// floodAfter is how many ids of one Lookup the registry must deny before others may go unasked.
	floodAfter = 4
)

// Lookup returns the schemas of those ids that are registered. It waits for an unknown id, as
// Config.MaxLag says, and then leaves it out. Trouble with the registry is an error.
// Put the ids that are most likely to exist first.
func (c *Client) Lookup(ctx context.Context, ids []int32) (map[int32]*Schema, error) {
	l := lookup{Client: c, found: map[int32]*Schema{}}
	for _, id := range ids {
		if err := l.try(ctx, id); err != nil {
			return nil, c.wrap(id, err)
		}
	}
	if err := l.await(ctx); err != nil {
		return nil, err
	}
	return l.found, nil
}

func (c *Client) wrap(id int32, err error) error {
	return fmt.Errorf("schema registry %v: schema %d: %w", c, id, err)
}

// lookup is one call of Lookup.
type lookup struct {
	*Client
	found map[int32]*Schema
	// denials counts the ids that were asked for in vain. From the first on, newest is known.
	denials int
	newest  newest
	// awaited has the unknown ids that may yet turn up.
	awaited []int32
}

func (l *lookup) try(ctx context.Context, id int32) error {
	l.mu.Lock()
	schema := l.known[id]
	last, denied := l.denied[id]
	l.mu.Unlock()
	if schema == nil && (!denied || !last.stands()) {
		if l.denials >= floodAfter && !l.worthAsking(id) {
			return nil
		}
		var err error
		schema, err = l.load(ctx, id)
		if err != nil {
			return err
		}
		if schema == nil {
			if l.denials == 0 {
				l.newest = l.askNewest(ctx)
			}
			l.denials++
			last = l.deny(id, l.newest.isNear(id))
		}
	}
	if schema != nil {
		l.found[id] = schema
	} else if time.Now().Before(last.waitUntil) {
		l.awaited = append(l.awaited, id)
	}
	return nil
}

// worthAsking keeps a flood of made-up ids from taking a request each.
func (l *lookup) worthAsking(id int32) bool {
	if int64(id) <= int64(l.newest.id)+nearIDs {
		return true
	}
	return !l.newest.certain && l.pace.Tokens() >= 1
}

// load makes one request for all the tasks that want an id at once. It returns nil for an unknown id.
func (c *Client) load(ctx context.Context, id int32) (*Schema, error) {
	return share(ctx, c, strconv.Itoa(int(id)), func(ctx context.Context) (*Schema, error) {
		c.mu.Lock()
		schema := c.known[id]
		c.mu.Unlock()
		if schema != nil {
			return schema, nil
		}
		schema, err := c.fetch(ctx, id)
		if err != nil {
			return nil, err
		}
		if schema == nil {
			// Only unknown ids are paced, so that they alone use up the burst.
			return nil, c.pace.Wait(ctx)
		}
		c.learn(schema)
		return schema, nil
	})
}

func (c *Client) learn(schema *Schema) {
	c.mu.Lock()
	defer c.mu.Unlock()
	put(c.known, schema.id, schema)
	delete(c.denied, schema.id)
	c.highest = max(c.highest, schema.id)
	// It may be a version that the histories lack.
	for id, history := range c.histories {
		if !history.value.History.has(schema.id) {
			c.histories[id] = checked[*Schema]{value: history.value}
		}
	}
}

// share runs work once for all who ask for the same key at the same time.
func share[T any](ctx context.Context, c *Client, key string, work func(context.Context) (*T, error)) (*T, error) {
	flight := c.flights.DoChan(key, func() (any, error) { return work(context.WithoutCancel(ctx)) })
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case result := <-flight:
		value, _ := result.Val.(*T)
		return value, result.Err
	}
}

// newest is the highest id that is known to be registered, or zero.
type newest struct {
	id int32
	// certain is set if a node of the registry said that it has no higher one.
	certain bool
}

// askNewest needs a known id, because a registry tells its highest only beside a schema. Not every one does.
func (c *Client) askNewest(ctx context.Context) newest {
	c.mu.Lock()
	highest := c.highest
	schema := c.known[highest]
	c.mu.Unlock()
	if schema == nil {
		return newest{id: highest}
	}
	a, err := c.getSchema(ctx, fmt.Sprintf("/schemas/ids/%d", highest), scoped(schema.scope, url.Values{"fetchMaxId": {"true"}}))
	if err != nil || a.MaxID < highest {
		return newest{id: highest}
	}
	return newest{id: a.MaxID, certain: true}
}

// await asks again for the awaited ids, until each has turned up or had its time.
func (l *lookup) await(ctx context.Context) error {
	if len(l.awaited) > maxAwaited {
		// New ids are given out in order, so the nearest to the newest are the likeliest.
		slices.SortStableFunc(l.awaited, l.newest.nearerFirst)
		l.awaited = l.awaited[:maxAwaited]
	}
	for round := 0; len(l.awaited) > 0; round++ {
		if err := l.pause(ctx, round); err != nil {
			return err
		}
		var still []int32
		for _, id := range l.awaited {
			schema, err := l.load(ctx, id)
			switch {
			case err != nil:
				return l.wrap(id, err)
			case schema != nil:
				l.found[id] = schema
			case !l.giveUp(id):
				still = append(still, id)
			}
		}
		l.awaited = still
	}
	return nil
}
