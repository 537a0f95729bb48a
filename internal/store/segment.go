package store

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mvd/mvd/internal/fault"
)

const (
	maxShardBits = 8
	indexRowSize = 13
	checksumSize = 4
)

const (
	failsChecksum  = "fails its checksum"
	malformedEntry = "holds a malformed entry"
	misplacedEntry = "holds an entry out of place"
	unreadable     = "was cut short or cannot be read from the disk"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// segment is an immutable, sorted and consolidated run of entries.
type segment struct {
	tally
	// pack is nil while the segment is only in memory.
	pack   *pack
	offset int64
	size   int64
	data   []byte // shorter than size if the pack is missing or cut short
	within Share  // all its entries are; it is not stored

	failure   atomic.Pointer[string] // how a read has found it damaged
	once      sync.Once
	err       error
	shardBits uint
	shards    []shard
}

type shard struct {
	data      []byte
	blockBits uint
	offset    int // in the segment
}

// blockID is a block's shard in the top byte, and its number below.
type blockID uint32

func makeBlockID(shard, block uint32) blockID { return blockID(shard<<24 | block) }

func (id blockID) checksum(entries []byte) uint32 {
	return crc32.Update(^uint32(id), castagnoli, entries)
}

func damageError(what string) error {
	return fault.New(fault.DamagedState, "%s", what).WithHint("Rebuild the view with REFRESH MATERIALIZED VIEW name FULL.")
}

func (s *segment) describe(how string) string {
	if s.pack == nil {
		return "a segment in memory " + how
	}
	return fmt.Sprintf("the stored segment at byte %d of pack %s %s", s.offset, s.pack.name, how)
}

// damaged remembers that s is damaged, and returns the error that says so.
func (s *segment) damaged(how string) error {
	s.failure.Store(&how)
	damageMet.Add(1)
	return damageError(s.describe(how))
}

// open reads the index, the first time that it is called.
func (s *segment) open() error {
	s.once.Do(func() { s.err = s.readIndex() })
	return s.err
}

func (s *segment) readIndex() (err error) {
	defer runtime.KeepAlive(s)
	defer catchFault(&err, debug.SetPanicOnFault(true), s)
	end := len(s.data) - checksumSize
	if int64(len(s.data)) != s.size || end < 1 {
		return s.damaged("is missing or cut short")
	}
	s.touch(end, max(0, end-1-indexRowSize<<maxShardBits), end)
	s.shardBits = uint(s.data[end-1])
	start := end - 1 - indexRowSize<<min(s.shardBits, maxShardBits)
	if s.shardBits > maxShardBits || start < 0 ||
		crc32.Checksum(s.data[start:end], castagnoli) != binary.LittleEndian.Uint32(s.data[end:]) {
		return s.damaged("has a damaged index")
	}
	s.shards = make([]shard, 1<<s.shardBits)
	for i := range s.shards {
		row := s.data[start+i*indexRowSize:]
		offset, length := binary.LittleEndian.Uint64(row), uint64(binary.LittleEndian.Uint32(row[8:]))
		blockBits := uint(row[12])
		if offset > uint64(start) || offset+length > uint64(start) || blockBits > 32-maxShardBits || length < 4<<blockBits+4 {
			return s.damaged("has a damaged index")
		}
		s.shards[i] = shard{s.data[offset : offset+length], blockBits, int(offset)}
	}
	return nil
}

func (s *segment) blockOf(hash uint32) (number uint32, sh *shard, block uint32) {
	wide := uint64(hash) << (s.shardBits & 63)
	sh = &s.shards[wide>>32]
	return uint32(wide >> 32), sh, uint32(uint64(uint32(wide)) << (sh.blockBits & 63) >> 32)
}

// locate returns the block that would hold a hash, unchecked and with its
// checksum. It is nil if the block's offsets are impossible.
func (s *segment) locate(hash uint32) (blockID, []byte) {
	number, sh, block := s.blockOf(hash)
	offsets := binary.LittleEndian.Uint64(sh.data[4*block:])
	start, end := int(uint32(offsets)), int(offsets>>32)
	if start+checksumSize > end || end > len(sh.data) {
		return makeBlockID(number, block), nil
	}
	s.touch(sh.offset+4*int(block), sh.offset+start, sh.offset+end-1)
	return makeBlockID(number, block), sh.data[start:end]
}

// prefersPeek reports whether hashes lie so far apart that reading their blocks
// from the file is cheaper than displacing resident regions for them.
func (s *segment) prefersPeek(hashes []uint32) bool {
	if s.pack == nil || s.pack.mapping == nil || s.pack.mapping.file == nil || !s.pack.mapping.owner.crowded() {
		return false
	}
	span := float64(slices.Max(hashes)-slices.Min(hashes)) / (1 << 32) * float64(s.size)
	return len(hashes) < lookupGroup || span > regionSize
}

// peek is locate without making a region resident, where it can be.
func (s *segment) peek(hash uint32, buffer *[]byte) (blockID, []byte) {
	number, sh, block := s.blockOf(hash)
	m, base := s.pack.mapping, int(s.offset)+sh.offset
	if offsets := m.peek(base+4*int(block), 8, buffer); offsets != nil {
		start, end := int(binary.LittleEndian.Uint32(offsets)), int(binary.LittleEndian.Uint32(offsets[4:]))
		if start < end && end <= len(sh.data) && end-start < largeBlock {
			if data := m.peek(base+start, end-start, buffer); data != nil {
				return makeBlockID(number, block), data
			}
		}
	}
	return s.locate(hash)
}

// touch announces reads of the segment: at one byte, and from first to last, inclusive.
func (s *segment) touch(at, first, last int) {
	if s.pack == nil || s.pack.mapping == nil {
		return
	}
	m, base := s.pack.mapping, int(s.offset)
	m.touch(uint(base+at) / regionSize)
	for number := uint(base+first) / regionSize; number <= uint(base+last)/regionSize; number++ {
		m.touch(number)
	}
}

// eachBlock gives fn the entries of each block that a range of hashes reaches into.
func (s *segment) eachBlock(hashes hashRange, fn func(entries []byte) error) error {
	for next := uint64(hashes.first); next <= uint64(hashes.last); next = uint64(s.lastHash(uint32(next))) + 1 {
		entries, err := s.check(s.locate(uint32(next)))
		if err == nil {
			err = fn(entries)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// scan calls fn for the entries within a range of hashes, but for removals.
func (s *segment) scan(hashes hashRange, fn func(key, value []byte, weight int64) error) error {
	if err := s.open(); err != nil {
		return err
	}
	return s.eachBlock(hashes, func(entries []byte) error {
		var e entry
		for len(entries) > 0 {
			// This is parse for a short head, which as a call would cost more than the rest.
			if len(entries) >= shortHead && entries[4]|entries[5]|entries[6] < 0x80 && hashes.holds(binary.LittleEndian.Uint32(entries)) {
				middle := shortHead + int(entries[4])
				if end := middle + int(entries[5]); end <= len(entries) && entries[6] != 0 {
					if err := fn(entries[shortHead:middle], entries[middle:end], unzigzag(uint64(entries[6]))); err != nil {
						return err
					}
					entries = entries[end:]
					continue
				}
			}
			size := e.parse(entries)
			if size == 0 {
				return s.damaged(malformedEntry)
			}
			if entries = entries[size:]; e.weight == 0 || !hashes.holds(e.hash) {
				continue
			}
			if err := fn(e.key, e.value, e.weight); err != nil {
				return err
			}
		}
		return nil
	})
}

// sizeWithin estimates the bytes that open segments hold within a prefix range of hashes.
func sizeWithin(segments []*segment, hashes hashRange) (size int) {
	for _, s := range segments {
		shift := 32 - s.shardBits
		sharers := max(1, 1<<shift/(int(hashes.last-hashes.first)+1))
		for _, sh := range s.shards[hashes.first>>shift : hashes.last>>shift+1] {
			size += len(sh.data) / sharers
		}
	}
	return size
}

// check returns the entries of a located block.
func (s *segment) check(id blockID, block []byte) ([]byte, error) {
	end := len(block) - checksumSize
	if end < 0 || id.checksum(block[:end]) != binary.LittleEndian.Uint32(block[end:]) {
		return nil, s.damaged(failsChecksum)
	}
	return block[:end], nil
}

// lastHash returns the greatest hash that belongs in the same block as hash.
func (s *segment) lastHash(hash uint32) uint32 {
	return hash | ^uint32(0)>>(s.shardBits+s.shards[hash>>(32-s.shardBits)].blockBits)
}

// catchFault, when deferred, turns a failed read of a mapped file into an
// error, and restores the goroutine's earlier SetPanicOnFault setting. The
// segments that were being read all count as damaged.
func catchFault(err *error, earlier bool, read ...*segment) {
	debug.SetPanicOnFault(earlier)
	p := recover()
	if _, isFault := p.(interface{ Addr() uintptr }); isFault {
		*err = damageError("a stored segment " + unreadable)
		for _, s := range read {
			_ = s.damaged(unreadable) // which of them it was is not known
		}
	} else if p != nil {
		panic(p)
	}
}
