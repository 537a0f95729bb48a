package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// A share of a collection travels as a shareHead, and then a shardHead and the
// bytes of each of its shards. Shards are numbered as if there were 256, however
// small the collection, so that shares are joined without decoding them.
type (
	shareHead struct {
		Entries, Positive, Negative int64
		First, End                  uint16
	}
	shardHead struct {
		Size      uint32
		BlockBits uint8
	}
)

// WriteShards writes the sealed form of a confined change, for [Assembly.ReadShards].
func (c *Collection) WriteShards(w io.Writer) (err error) {
	if c == nil {
		return binary.Write(w, binary.LittleEndian, shareHead{})
	}
	defer runtime.KeepAlive(c)
	defer catchFault(&err, debug.SetPanicOnFault(true))
	s := c.segments[0]
	if err := s.open(); err != nil {
		return err
	}
	first, end := s.within.shards()
	if err := binary.Write(w, binary.LittleEndian, shareHead{s.Entries, s.Positive, s.Negative, uint16(first), uint16(end)}); err != nil {
		return err
	}
	for _, sh := range s.shards[first:end] {
		if err := binary.Write(w, binary.LittleEndian, shardHead{uint32(len(sh.data)), uint8(sh.blockBits)}); err != nil {
			return err
		}
		s.touch(sh.offset, sh.offset, sh.offset+len(sh.data)-1)
		if _, err := w.Write(sh.data); err != nil {
			return err
		}
	}
	return nil
}

// Assembly joins the shares of a collection into one segment. Thousands may be
// open at once, so their shards wait in memory only as long as built segments may.
type Assembly struct {
	mode   Mode
	within Share
	seen   [partitions]atomic.Bool
	store  *Store
	sealed *segment

	mu       sync.Mutex
	held     []arrival
	heldSize int64          // counts among the store's loose bytes
	out      *segmentWriter // nil while the shards are held, and once it is closed
}

// arrival is a shard with what it adds to its segment's tally.
type arrival struct {
	number int
	shard  shard
	tally  tally
}

// NewAssembly returns an assembly for shards that lie within a share. Call
// [Assembly.Discard] when done with it and with what it was sealed into.
func (s *Store) NewAssembly(mode Mode, within Share) *Assembly {
	return &Assembly{mode: mode, within: within, store: s}
}

// ReadShards adds what [Collection.WriteShards] wrote. It may be called from several goroutines.
func (a *Assembly) ReadShards(r io.Reader) error {
	var share shareHead
	if err := binary.Read(r, binary.LittleEndian, &share); err != nil {
		return cutShort(err)
	}
	if first, end := a.within.shards(); share.First < share.End && (int(share.First) < first || int(share.End) > end) {
		return malformedTransfer()
	}
	counted := tally{share.Entries, share.Positive, share.Negative}
	var data bytes.Buffer // grows as bytes come, whatever a damaged head says
	for number := int(share.First); number < int(share.End); number++ {
		var head shardHead
		err := binary.Read(r, binary.LittleEndian, &head)
		if data.Reset(); err == nil {
			_, err = io.CopyN(&data, r, int64(head.Size))
		}
		if err != nil {
			return cutShort(err)
		}
		if a.seen[number].Swap(true) {
			return malformedTransfer()
		}
		if err := a.add(arrival{number, shard{data: data.Bytes(), blockBits: uint(head.BlockBits)}, counted}); err != nil {
			return err
		}
		counted = tally{}
	}
	// Only the end of the reader vouches for what came before.
	extra, err := io.Copy(io.Discard, r)
	if err == nil && extra > 0 {
		return malformedTransfer()
	}
	return err
}

func (a *Assembly) add(in arrival) error {
	out, err := a.hold(in)
	if out == nil || err != nil {
		return err
	}
	return out.add(in.number, in.shard, in.tally)
}

// hold keeps a copy of a shard, or else returns the writer of the assembly's file.
func (a *Assembly) hold(in arrival) (*segmentWriter, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.out != nil {
		return a.out, nil
	}
	s, size := a.store, int64(len(in.shard.data))
	if total := a.heldSize + size; total > s.limits.memorySegment || total > s.limits.inlinePack && s.loose.Load()+size > s.limits.loose {
		err := a.startWriting(0)
		return a.out, err
	}
	in.shard.data = bytes.Clone(in.shard.data)
	a.held, a.heldSize = append(a.held, in), a.heldSize+size
	s.loose.Add(size)
	return nil, nil
}

// startWriting moves the held shards to a writer that makes a file beyond some bytes.
func (a *Assembly) startWriting(beyond int64) error {
	defer a.dropHeld()
	a.out = a.store.newSegmentWriter(maxShardBits, a.within)
	a.out.hold = beyond
	if a.within.Of == 0 {
		// The whole of a large collection is not read soon. Finding it room in the cache
		// takes longer than the disk does, and displaces what refreshes are reading.
		a.out.cached = a.store.limits.cachedAssembly
	}
	for _, in := range a.held {
		if err := a.out.add(in.number, in.shard, in.tally); err != nil {
			return err
		}
	}
	return nil
}

func (a *Assembly) dropHeld() {
	a.store.loose.Add(-a.heldSize)
	a.held, a.heldSize = nil, 0
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return malformedTransfer()
	}
	return err
}

// Seal returns the collection, as [Change.Seal] does.
func (a *Assembly) Seal() (_ *Collection, err error) {
	if a.out == nil {
		if len(a.held) == 0 {
			return nil, nil
		}
		err = a.startWriting(a.store.limits.memorySegment)
	}
	b := builders.Get().(*shardBuilder)
	defer builders.Put(b)
	for number := 0; number < partitions && err == nil; number++ {
		if !a.seen[number].Load() {
			b.number, b.shardBits = number, maxShardBits
			b.begin(0, 0)
			empty, _ := b.finish() // fails only for its size
			err = a.out.add(number, empty, tally{})
		}
	}
	a.sealed, err = a.out.close(maxShardBits, err)
	if a.out = nil; err != nil {
		return nil, err
	}
	return newCollection(a.mode, a.sealed), nil
}

// Discard frees the assembly's file, unless that was committed. a may be nil.
func (a *Assembly) Discard() {
	if a == nil {
		return
	}
	if a.out != nil {
		_, _ = a.out.close(maxShardBits, errors.ErrUnsupported) // any failure makes it clean up
	}
	a.dropHeld()
	a.store.discard(a.sealed)
	a.out, a.sealed = nil, nil
}
