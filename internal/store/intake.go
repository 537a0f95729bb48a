package store

import (
	"context"
	"slices"
)

// intake sorts what is appended to b.raw. A shard that a few frequent keys have
// swollen is consolidated piece by piece, so that repeats never fill the memory.
type intake struct {
	b      *shardBuilder
	mode   Mode
	limit  int
	pieces []*segment
}

// relieve makes a piece of b.raw if it has grown too large.
func (in *intake) relieve(ctx context.Context) error {
	if len(in.b.raw) < in.limit {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	in.b.sortRaw(in.mode)
	return in.keepPiece()
}

func (in *intake) keepPiece() error {
	b := in.b
	sh, err := b.finish()
	if err != nil {
		return err
	}
	piece := &segment{shardBits: b.shardBits, shards: make([]shard, 1<<b.shardBits)}
	piece.shards[b.number] = shard{data: slices.Clone(sh.data), blockBits: sh.blockBits}
	piece.once.Do(func() {}) // it has no index to read
	in.pieces = append(in.pieces, piece)
	return nil
}

func (in *intake) finish() error {
	b := in.b
	if b.sortRaw(in.mode); len(b.raw) > 0 {
		return damageError("a temporary file was changed while in use")
	}
	if len(in.pieces) == 0 {
		return nil
	}
	if err := in.keepPiece(); err != nil {
		return err
	}
	return b.mergeSegments(in.mode, in.pieces, 0)
}
