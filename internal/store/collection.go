package store

import (
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/mvd/mvd/internal/vector"
)

// Collection is an immutable keyed multiset of (key, value, weight) entries.
// Nil is the empty collection. It is safe for concurrent use.
//
// The bytes given to a callback are valid during the call, and read-only.
type Collection struct {
	mode     Mode
	segments []*segment // oldest first, never none
}

func newCollection(mode Mode, segments ...*segment) *Collection {
	segments = slices.DeleteFunc(segments, func(s *segment) bool { return s == nil })
	if len(segments) == 0 {
		return nil
	}
	return &Collection{mode, segments}
}

func (c *Collection) list() []*segment {
	if c == nil {
		return nil
	}
	return c.segments
}

// With returns c after a change of the same mode. It copies no entries.
func (c *Collection) With(change *Collection) *Collection {
	switch {
	case change == nil:
		return c
	case c == nil:
		return change
	default:
		return &Collection{c.mode, slices.Concat(c.segments, change.segments)}
	}
}

// Empty reports whether c is known to have no entries. It is exact for a
// sealed change; the segments of another collection may cancel each other.
func (c *Collection) Empty() bool { return c == nil }

// Len returns an upper bound on the number of entries.
func (c *Collection) Len() int64 { return c.tally().Entries }

// Weights returns the sum of the positive weights of a sealed change, and the
// magnitude of the sum of the negative ones. Their difference is the total
// weight of any Sum collection.
func (c *Collection) Weights() (positive, negative int64) {
	t := c.tally()
	return t.Positive, t.Negative
}

func (c *Collection) tally() (t tally) {
	for _, s := range c.list() {
		t.add(s.tally)
	}
	return t
}

// Size returns the bytes that c's segments take.
func (c *Collection) Size() int64 { return totalSize(c.list()) }

func totalSize(segments []*segment) (size int64) {
	for _, s := range segments {
		size += s.size
	}
	return size
}

// Scan calls fn for each entry of one of parts partitions, consolidated and in
// hash order, so that equal keys are adjacent. parts is a power of two. The
// partitions of a confined collection divide its share.
func (c *Collection) Scan(part, parts int, fn func(key, value []byte, weight int64) error) (err error) {
	if c == nil {
		return nil
	}
	defer runtime.KeepAlive(c)
	defer catchFault(&err, debug.SetPanicOnFault(true), c.list()...)
	if only := c.segments[0]; len(c.segments) == 1 {
		return only.scan(only.within.part(part, parts), fn)
	}
	cursors, err := newCursors(c.segments, prefixRange(part, log2(parts)))
	if err != nil {
		return err
	}
	return merge(c.mode, cursors, func(e *entry) error {
		if e.weight == 0 {
			return nil
		}
		return fn(e.key, e.value, e.weight)
	})
}

// Batches is [Collection.Scan] for a collection whose keys are rows of the
// given types, such as a view's. It emits them with their weights.
func (c *Collection) Batches(types []vector.Type, part, parts int, emit func(*vector.Batch) error) error {
	batch := vector.NewBatch(types)
	err := c.Scan(part, parts, func(row, _ []byte, weight int64) error {
		if err := vector.DecodeRow(batch.Cols, row); err != nil {
			return err
		}
		batch.Weights = append(batch.Weights, weight)
		if batch.Len++; batch.Len < vector.BatchRows {
			return nil
		}
		defer batch.Reset()
		return emit(batch)
	})
	if err != nil || batch.Len == 0 {
		return err
	}
	return emit(batch)
}
