package store

import (
	"cmp"
	"context"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mvd/mvd/internal/fault"
)

// leastSpill is the fewest chunks that are worth a write.
const leastSpill = 4

// Change gathers entries in any order, and becomes a collection when sealed.
type Change struct {
	store     *Store
	mode      Mode
	within    Share                                 // see [Change.Confine]
	unflushed atomic.Int64                          // bytes that Flush has left with their writers
	parts     atomic.Pointer[[partitions]partition] // nil while the writers hold everything

	mu        sync.Mutex
	writers   []*Writer
	received  *Writer // one of writers, which has the first entries from [Change.ReadEntries]
	err       error
	spill     *os.File // has no name, so a crash leaves nothing behind
	spillSize int64
	sealed    *segment
}

// partition is the entries whose hashes share a leading byte, end to end: first
// those in the spill file, then those in memory. An entry may span chunks.
type partition struct {
	mu      sync.Mutex
	size    int64
	spilled []extent
	chunks  [][]byte
}

// extent is a part of the spill file.
type extent struct {
	offset int64
	size   int
}

var partitionTables = sync.Pool{New: func() any { return new([partitions]partition) }}

// NewChange returns an empty change. Call [Change.Discard] when done with it
// and with what it was sealed into.
func (s *Store) NewChange(mode Mode) *Change { return &Change{store: s, mode: mode} }

// Writer returns a new writer, for use by one goroutine at a time.
func (c *Change) Writer() *Writer {
	w := &Writer{change: c}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writers = append(c.writers, w)
	return w
}

// append adds whole entries to a partition.
func (c *Change) append(part uint32, entries []byte) {
	if c.parts.Load() == nil {
		c.parts.CompareAndSwap(nil, partitionTables.Get().(*[partitions]partition))
	}
	p := &c.parts.Load()[part]
	p.mu.Lock()
	defer p.mu.Unlock()
	p.size += int64(len(entries))
	for {
		if n := len(p.chunks); n > 0 {
			last := p.chunks[n-1]
			copied := copy(last[len(last):cap(last)], entries)
			if p.chunks[n-1], entries = last[:len(last)+copied], entries[copied:]; len(entries) == 0 {
				room := last[len(last)+copied : cap(last)]
				prefetch(room[:min(len(room), slotSize)]) // for the next call
				return
			}
		}
		if err := c.extend(p); err != nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.err = cmp.Or(c.err, err)
			return
		}
	}
}

// extend gives p another chunk. Past the store's budget, those that it has go to disk.
func (c *Change) extend(p *partition) error {
	s := c.store
	if len(p.chunks) >= leastSpill && s.chunks.used.Load() > s.limits.buffers {
		err := c.writeSpill(p)
		c.freeChunks(p)
		if err != nil {
			return err
		}
	}
	chunk, err := s.chunks.get(s.limits.chunk)
	if err == nil {
		p.chunks = append(p.chunks, chunk)
	}
	return err
}

func (c *Change) freeChunks(p *partition) {
	if len(p.chunks) > 0 {
		c.store.chunks.put(p.chunks)
		p.chunks = p.chunks[:0]
	}
}

// writeSpill joins chunks into large writes, which cost the system far less per byte.
func (c *Change) writeSpill(p *partition) error {
	buffer := writeBuffers.Get().(*[writeSize]byte)
	defer writeBuffers.Put(buffer)
	for chunks := range slices.Chunk(p.chunks, max(1, writeSize/c.store.limits.chunk)) {
		data := buffer[:0]
		for _, chunk := range chunks {
			data = append(data, chunk...)
		}
		file, offset, err := c.reserveSpill(len(data))
		if err != nil {
			return err
		}
		if _, err := file.WriteAt(data, offset); err != nil {
			return diskError(err)
		}
		p.spilled = append(p.spilled, extent{offset, len(data)})
	}
	return nil
}

func (c *Change) reserveSpill(size int) (file *os.File, offset int64, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		return nil, 0, c.err
	}
	if c.spill == nil {
		c.spill, err = c.store.files.createUnnamed()
	}
	c.spillSize += int64(size)
	return c.spill, c.spillSize - int64(size), diskError(err)
}

// Seal sorts and consolidates what the writers added; they must have finished.
// The result can be read at once, and lasts if a [Tx] commits it.
func (c *Change) Seal(ctx context.Context) (*Collection, error) {
	defer c.releaseBuffers()
	var size int64
	for _, w := range c.writers {
		size += w.size()
	}
	if parts := c.parts.Load(); parts != nil {
		for i := range parts {
			size += parts[i].size
		}
	}
	if size > 0 && c.within.Of > 0 { // as if the other shares were there, and large
		size = max(size*int64(c.within.Of), shardTarget<<maxShardBits)
	}
	if shardBitsFor(size) > 0 {
		for _, w := range c.writers {
			w.partition()
		}
	}
	if c.err != nil || size == 0 {
		return nil, c.err
	}
	var err error
	c.sealed, err = c.store.build(ctx, size, c.within, func(b *shardBuilder) error { return c.fillShard(ctx, b) })
	if err != nil {
		return nil, err
	}
	return newCollection(c.mode, c.sealed), nil
}

// fillShard sorts a shard, given each writer's entries for a key in their order.
func (c *Change) fillShard(ctx context.Context, b *shardBuilder) error {
	in := intake{b: b, mode: c.mode, limit: c.store.limits.sortPiece}
	width := partitions >> b.shardBits
	first := b.number * width
	if parts := c.parts.Load(); parts != nil {
		for i := range width {
			if err := c.readPartition(ctx, &in, &parts[first+i]); err != nil {
				return err
			}
		}
	}
	for _, w := range c.writers {
		if w.few != nil {
			b.raw = append(b.raw, *w.few...)
		}
		for part := first; w.stage != nil && part < first+width; part++ {
			b.raw = append(b.raw, w.stage.slots[part][:w.stage.used[part]]...)
		}
		if err := in.relieve(ctx); err != nil {
			return err
		}
	}
	err := in.finish()
	if err == nil && b.tally.Entries > 0 && !c.within.hashes().holds(prefixRange(b.number, b.shardBits).first) {
		return fault.New(fault.Internal, "internal error: a share of a change holds a key of another")
	}
	return err
}

// readPartition moves p to the intake.
func (c *Change) readPartition(ctx context.Context, in *intake, p *partition) error {
	b := in.b
	b.raw = slices.Grow(b.raw, int(min(p.size, int64(in.limit))))
	for _, e := range p.spilled {
		start := len(b.raw)
		b.raw = slices.Grow(b.raw, e.size)[:start+e.size]
		if _, err := c.spill.ReadAt(b.raw[start:], e.offset); err != nil {
			return diskError(err)
		}
		if err := in.relieve(ctx); err != nil {
			return err
		}
	}
	for _, chunk := range p.chunks {
		b.raw = append(b.raw, chunk...)
		if err := in.relieve(ctx); err != nil {
			return err
		}
	}
	c.freeChunks(p)
	return nil
}

func (c *Change) releaseBuffers() {
	for _, w := range c.writers {
		w.release()
	}
	c.writers, c.received, c.err = nil, nil, nil
	if parts := c.parts.Swap(nil); parts != nil {
		for i := range parts {
			p := &parts[i]
			c.freeChunks(p)
			p.size, p.spilled = 0, nil
		}
		partitionTables.Put(parts)
	}
	if c.spill != nil {
		_ = c.spill.Close() // its contents are no longer wanted
		c.spill, c.spillSize = nil, 0
	}
}

// Discard frees the change's memory and, unless it was committed, its file.
func (c *Change) Discard() {
	c.releaseBuffers()
	c.store.discard(c.sealed)
	c.sealed = nil
}
