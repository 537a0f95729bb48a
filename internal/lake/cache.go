package lake

import (
	"context"
	"math"
	"strings"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/mvd/mvd/internal/fault"
)

// cacheKey names a decoded file, or a part of one. The meaning of the numbers
// depends on the kind.
type cacheKey struct {
	kind        string
	table, path string
	a, b        int64
}

type cacheEntry struct {
	value any
	size  int
}

// cache keeps the most recently used values within a budget of bytes, which it
// may share with other caches.
type cache struct{ *pool }

// slot is a key of one of a pool's caches.
type slot struct {
	owner *cache
	cacheKey
}

type pool struct {
	mu      sync.Mutex
	entries *simplelru.LRU[slot, cacheEntry]
	loading map[slot]chan struct{}
	room    int
}

// entryOverhead is about what a key and its bookkeeping take.
const entryOverhead = 256

func newCache(budget int) *cache {
	entries, _ := simplelru.NewLRU[slot, cacheEntry](math.MaxInt, nil) // fails only for a size below 1
	return &cache{&pool{entries: entries, loading: map[slot]chan struct{}{}, room: budget}}
}

// section returns an empty cache that shares c's budget.
func (c *cache) section() *cache { return &cache{c.pool} }

// peek returns the value of key if it is at hand.
func peek[T any](c *cache, key cacheKey) (T, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry, _ := c.entries.Get(slot{c, key})
	value, ok := entry.value.(T)
	return value, ok
}

// cached returns the value of key, calling load, which also returns a size, if
// it is not at hand. One caller loads while others wait. Failures are not kept
// or shared, so a mended file is read again and a cancellation stays private.
func cached[T any](ctx context.Context, c *cache, key cacheKey, load func() (T, int, error)) (value T, err error) {
	for {
		c.mu.Lock()
		if entry, ok := c.entries.Get(slot{c, key}); ok {
			c.mu.Unlock()
			return entry.value.(T), nil
		}
		done, busy := c.loading[slot{c, key}]
		if !busy {
			c.loading[slot{c, key}] = make(chan struct{})
			c.mu.Unlock()
			break
		}
		c.mu.Unlock()
		select {
		case <-done:
		case <-ctx.Done():
			return value, ctx.Err()
		}
	}
	var size int
	defer func() { c.finish(key, value, size, err == nil) }()
	defer fault.Recover(&err)
	value, size, err = load()
	return value, err
}

func (c *cache) finish(key cacheKey, value any, size int, keep bool) {
	if keep {
		c.put(key, value, size)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.loading[slot{c, key}])
	delete(c.loading, slot{c, key})
}

// put sets or replaces the value of key.
func (c *cache) put(key cacheKey, value any, size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	former, _ := c.entries.Peek(slot{c, key})
	entry := cacheEntry{value, size + entryOverhead}
	c.entries.Add(slot{c, key}, entry)
	c.room += former.size - entry.size
	for c.room < 0 && c.entries.Len() > 1 {
		_, oldest, _ := c.entries.RemoveOldest()
		c.room += oldest.size
	}
}

// doubt, when deferred, drops what is cached of t's manifests and deletes if *err
// says that a file is not as they describe it. Most have no checksum, so the damage
// may be theirs, and they must be read again once they are mended.
func (t *Table) doubt(err *error) {
	switch fault.CodeOf(*err) {
	case fault.MissingFile, fault.DamagedFile:
	case fault.IO, fault.Unsupported: // a damaged path may be invalid, and a damaged format unknown
	default:
		return
	}
	c := t.lake.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range c.entries.Keys() {
		if key.owner == c && (key.table == t.UUID || key.kind == manifestFile && strings.HasPrefix(key.table, t.UUID+"/")) {
			entry, _ := c.entries.Peek(key)
			c.entries.Remove(key)
			c.room += entry.size
		}
	}
}
