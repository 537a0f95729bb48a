package store

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/testhook"
)

const (
	// Segments below smallSegment count as that size, so that they merge readily.
	smallSegment = 2 << 10
	// crowded is the number of segments from which merging is more eager.
	crowded = 6
)

// mergeFrom returns where the newest segments that should become one begin;
// the last position means that none should.
//
// A segment is rewritten once the newer ones together are twice its size. An
// entry is thus copied a logarithmic number of times in its life, and a lookup
// meets a logarithmic number of segments. The oldest is rewritten when they
// equal it, because that is the merge which frees what was deleted.
func mergeFrom(segments []*segment) int {
	from, newer := len(segments)-1, int64(0)
	for i := len(segments) - 1; i >= 0; i-- {
		size, ratio := max(segments[i].size, smallSegment), int64(2)
		if i == 0 && size > smallSegment || len(segments) > crowded {
			ratio = 1
		}
		if newer >= ratio*size {
			from = i
		}
		newer += size
	}
	return from
}

// Compact merges those segments of v's collections that have piled up. Call it
// on a changed copy of a view before [Tx.PutView]. Views that list the same
// segments share the result. On failure v is left as it was.
func (tx *Tx) Compact(ctx context.Context, v *View) error {
	rows, err := tx.compact(ctx, v.Rows)
	if err != nil {
		return err
	}
	state := maps.Clone(v.State)
	for name, c := range state {
		if state[name], err = tx.compact(ctx, c); err != nil {
			return err
		}
	}
	v.Rows, v.State = rows, state
	return nil
}

func (tx *Tx) compact(ctx context.Context, c *Collection) (*Collection, error) {
	from := mergeFrom(c.list())
	if from == len(c.list())-1 {
		return c, nil
	}
	inputs := c.segments[from:]
	var key strings.Builder
	fmt.Fprint(&key, from == 0)
	for _, s := range inputs {
		fmt.Fprintf(&key, " %p", s)
	}
	tx.mu.Lock()
	m := tx.merges[key.String()]
	if m == nil {
		m = &sharedMerge{inputs: inputs}
		tx.merges[key.String()] = m
	}
	tx.mu.Unlock()
	// With nothing older left, a removal has nothing to hide.
	m.once.Do(func() {
		testhook.Reach(ctx, testhook.MergeBegun)
		m.result, m.err = tx.combine(ctx, c.mode, inputs, 0, from > 0)
		testhook.Reach(ctx, testhook.MergeEnded)
	})
	return newCollection(c.mode, append(slices.Clone(c.segments[:from]), m.result)...), m.err
}

// Difference returns the net change that turns one Sum collection into another.
func (tx *Tx) Difference(ctx context.Context, from, to *Collection) (*Collection, error) {
	if from == nil && len(to.list()) <= 1 {
		return to, nil
	}
	net, err := tx.combine(ctx, Sum, slices.Concat(from.list(), to.list()), len(from.list()), false)
	return newCollection(Sum, net), err
}

// combine merges segments into one, or nil, with the weights of the first few negated.
func (tx *Tx) combine(ctx context.Context, mode Mode, segments []*segment, negated int, keepRemovals bool) (*segment, error) {
	defer runtime.KeepAlive(segments)
	for _, s := range segments {
		if err := s.open(); err != nil {
			return nil, err
		}
	}
	merged, err := tx.store.build(ctx, totalSize(segments), Share{}, func(b *shardBuilder) error {
		b.dropRemovals = !keepRemovals
		if negated > 0 || sizeWithin(segments, prefixRange(b.number, b.shardBits)) > tx.store.limits.sortPiece {
			return b.mergeSegments(mode, segments, negated)
		}
		return b.sortSegments(mode, segments)
	})
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.built = append(tx.built, merged)
	return merged, err
}

// sortSegments makes the shard by sorting those of segments together. That
// takes memory, but is faster than merging, whose every step is a branch that
// cannot be predicted.
func (b *shardBuilder) sortSegments(mode Mode, segments []*segment) error {
	hashes := prefixRange(b.number, b.shardBits)
	for _, s := range segments {
		err := s.eachBlock(hashes, func(entries []byte) error {
			if s.shardBits+s.shards[hashes.first>>(32-s.shardBits)].blockBits >= b.shardBits {
				b.raw = append(b.raw, entries...)
				return nil
			}
			var e entry // the block reaches into other shards
			for len(entries) > 0 {
				size := e.parse(entries)
				if size == 0 {
					return s.damaged(malformedEntry)
				}
				if hashes.holds(e.hash) {
					b.raw = append(b.raw, entries[:size]...)
				}
				entries = entries[size:]
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if b.sortRaw(mode); len(b.raw) > 0 {
		return damageError("a stored segment " + malformedEntry)
	}
	if n := len(b.refs); n > 0 && (!hashes.holds(uint32(b.refs[0]>>32)) || !hashes.holds(uint32(b.refs[n-1]>>32))) {
		return damageError("a stored segment " + misplacedEntry)
	}
	return nil
}
