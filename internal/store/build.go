package store

import (
	"context"
	"runtime"
	"runtime/debug"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/mvd/mvd/internal/fault"
)

// shardTarget keeps the sorting of a shard within the processor's cache.
const shardTarget = 128 << 10

func shardBitsFor(size int64) uint { return min(log2(int(size/shardTarget)), maxShardBits) }

// build makes a segment of about size bytes or fewer, or nil if it would have no
// entries. fill begins the builder's shard and adds its entries, and is called
// from several goroutines. Give the result to [Store.discard] in the end.
func (s *Store) build(ctx context.Context, size int64, within Share, fill func(*shardBuilder) error) (*segment, error) {
	shardBits := shardBitsFor(size)
	out := s.newSegmentWriter(shardBits, within)
	var next atomic.Int32
	work := func(ctx context.Context) (err error) {
		defer fault.Recover(&err)
		defer catchFault(&err, debug.SetPanicOnFault(true))
		b := builders.Get().(*shardBuilder)
		defer builders.Put(b)
		for number := int(next.Add(1) - 1); number < 1<<shardBits; number = int(next.Add(1) - 1) {
			if err := ctx.Err(); err != nil {
				return err
			}
			b.number, b.shardBits, b.dropRemovals, b.raw = number, shardBits, false, b.raw[:0]
			if err := fill(b); err != nil {
				return err
			}
			sh, err := b.finish()
			if err != nil {
				return err
			}
			if err := out.add(number, sh, b.tally); err != nil {
				return err
			}
		}
		return nil
	}
	var err error
	if shardBits == 0 {
		err = work(ctx)
	} else {
		group, ctx := errgroup.WithContext(ctx)
		// A builder's buffers take about four times its shard.
		affordable := max(2, int(s.limits.buffers/(4*size>>shardBits)))
		for range min(runtime.GOMAXPROCS(0), 1<<shardBits, affordable) {
			group.Go(func() error { return work(ctx) })
		}
		err = group.Wait()
	}
	return out.close(shardBits, err)
}

// discard gives up a segment that build made: its share of the budget, or its
// file unless that was committed.
func (s *Store) discard(built *segment) {
	switch {
	case built == nil:
	case built.pack == nil:
		s.loose.Add(-built.size)
	default:
		s.files.discard(built.pack.name)
	}
}
