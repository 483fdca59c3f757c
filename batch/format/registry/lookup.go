package registry

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
)

const (
	lookupBurst      = 200
	lookupsPerSecond = 50
	maxKnown         = 4096
	maxDenied        = 16384
	// deniedFor is short because the id may yet be registered.
	deniedFor = time.Minute
	// floodAfter is how many denials in one Lookup make it ask for the highest id.
	floodAfter = 4
)

// Client fetches and caches schemas. It is safe for concurrent use: make one
// for each registry, and give it to every format that reads from there.
type Client struct {
	config  Config
	pace    *rate.Limiter
	flights singleflight.Group

	mu     sync.Mutex
	known  map[int32]*Schema
	denied map[int32]time.Time
	// highest is the highest id that has been found.
	highest int32
}

// Lookup returns the schemas of those ids that are registered. An id is left out
// only on the registry's own word. Anything less, such as a timeout, is an error.
// Put the ids that are most likely to exist first.
func (c *Client) Lookup(ctx context.Context, ids []int32) (map[int32]*Schema, error) {
	found := map[int32]*Schema{}
	ceiling, denials, patience := int32(math.MaxInt32), 0, c.config.Timeout
	for _, id := range ids {
		schema, cached := c.cached(id)
		if !cached && id <= ceiling {
			began := time.Now()
			err := c.pace.Wait(ctx)
			if patience -= time.Since(began); err == nil && patience < 0 {
				err = fmt.Errorf("%d ids at once are too many to look up in %v; check that every producer uses this registry's framing",
					len(ids), c.config.Timeout)
			}
			if err == nil {
				schema, err = c.load(ctx, id)
			}
			if err == nil && schema == nil {
				if denials++; denials == floodAfter {
					ceiling = c.ceiling(ctx)
				}
			}
			if err != nil {
				return nil, fmt.Errorf("schema registry %v: schema %d: %w", c, id, err)
			}
		}
		if schema != nil {
			found[id] = schema
		}
	}
	return found, nil
}

func (c *Client) cached(id int32) (*Schema, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if schema, ok := c.known[id]; ok {
		return schema, true
	}
	at, ok := c.denied[id]
	return nil, ok && time.Since(at) < deniedFor
}

// load makes one request for all the tasks that want an id at once.
func (c *Client) load(ctx context.Context, id int32) (*Schema, error) {
	flight := c.flights.DoChan(strconv.Itoa(int(id)), func() (any, error) {
		if schema, ok := c.cached(id); ok {
			return schema, nil
		}
		schema, err := c.fetch(context.WithoutCancel(ctx), id)
		if err != nil {
			return nil, err
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if schema == nil {
			put(c.denied, maxDenied, id, time.Now())
		} else {
			put(c.known, maxKnown, id, schema)
			c.highest = max(c.highest, id)
		}
		return schema, nil
	})
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case result := <-flight:
		schema, _ := result.Val.(*Schema)
		return schema, result.Err
	}
}

// ceiling returns an id above which none is registered, so that one request settles a
// flood of made-up ids. The registry tells it only beside a schema, and not every one does.
func (c *Client) ceiling(ctx context.Context) int32 {
	c.mu.Lock()
	highest := c.highest
	c.mu.Unlock()
	if highest == 0 {
		return math.MaxInt32
	}
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	// Without an answer each id is asked for by itself, which shows any real trouble.
	if a, err := c.get(ctx, fmt.Sprintf("/schemas/ids/%d?fetchMaxId=true", highest)); err == nil && a.MaxID >= highest {
		return a.MaxID
	}
	return math.MaxInt32
}

// put adds an entry, and drops an arbitrary one from a full map.
func put[V any](m map[int32]V, limit int, id int32, value V) {
	for old := range m {
		if len(m) < limit {
			break
		}
		delete(m, old)
	}
	m[id] = value
}
