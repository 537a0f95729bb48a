package store

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/fuzztest"
)

var fuzzKeys = numberedKeys(0, 40)

// fuzzChange has short and long entries for some of fuzzKeys.
func fuzzChange(s *Store, keys int, within Share) *Change {
	change := s.NewChange(Sum)
	change.Confine(within)
	w := change.Writer()
	for i, key := range fuzzKeys[:keys] {
		if within.hashes().holds(hashKey([]byte(key))) {
			w.Add([]byte(key), nil, 1)
			w.Add([]byte(key), []byte(strings.Repeat("v", 1+i%4/3*130)), -1<<i)
		}
	}
	return change
}

// vouchForShard makes the checksums of a shard's blocks right, wherever its offsets put them.
func vouchForShard(number int, sh shard) {
	for block := 0; block < 1<<min(sh.blockBits, 24) && 4*block+8 <= len(sh.data); block++ {
		start, end := int(binary.LittleEndian.Uint32(sh.data[4*block:])), int(binary.LittleEndian.Uint32(sh.data[4*block+4:]))-checksumSize
		if start <= end && end+checksumSize <= len(sh.data) {
			binary.LittleEndian.PutUint32(sh.data[end:], makeBlockID(uint32(number), uint32(block)).checksum(sh.data[start:end]))
		}
	}
}

// vouchedSegment returns a segment of data with its checksums made right, so that only its decoders guard it.
func vouchedSegment(data []byte) *segment {
	data = slices.Clone(data)
	if end := len(data) - checksumSize; end > 0 {
		start := max(0, end-1-indexRowSize<<min(data[end-1], maxShardBits))
		binary.LittleEndian.PutUint32(data[end:], crc32.Checksum(data[start:end], castagnoli))
	}
	s := &segment{size: int64(len(data)), data: data}
	if s.open() == nil {
		for number, sh := range s.shards {
			vouchForShard(number, sh)
		}
	}
	return s
}

// readEveryWay scans, searches and merges a segment, alone and beside another, and counts the ways that fail.
func readEveryWay(t *testing.T, s *Store, mode Mode, suspect, sound *segment) (failures int) {
	try := func(read func() error) {
		if fuzztest.Decode(t, int(suspect.size), read) != nil {
			failures++
		}
	}
	for _, segments := range [][]*segment{{suspect}, {sound, suspect}, {suspect, suspect}} {
		c := newCollection(mode, segments...)
		for _, parts := range []int{1, 4} {
			try(func() error { return c.Scan(parts/2, parts, func(_, _ []byte, _ int64) error { return nil }) })
		}
		try(func() error { return c.Lookup(keyList(fuzzKeys), func(int, []byte, int64) error { return nil }) })
		for negated := range 2 {
			try(func() error {
				tx := &Tx{store: s}
				merged, err := tx.combine(t.Context(), mode, segments, negated, false)
				defer s.discard(merged)
				if err == nil {
					_, err := weigh(newCollection(mode, merged))
					require.NoError(t, err, "a merge wrote a segment that cannot be read")
				}
				return err
			})
		}
		// A large merge makes each shard by itself.
		try(func() error {
			if err := suspect.open(); err != nil {
				return err
			}
			b := builders.Get().(*shardBuilder)
			defer builders.Put(b)
			b.number, b.shardBits, b.raw = 1, 1, b.raw[:0]
			if err := b.sortSegments(mode, segments); err != nil {
				return err
			}
			_, err := b.finish()
			return err
		})
	}
	return failures
}

// weigh returns the total weight of c, and asks nothing of its entries.
func weigh(c *Collection) (total int64, err error) {
	err = c.Scan(0, 1, func(_, _ []byte, weight int64) error {
		total += weight
		return nil
	})
	return total, err
}

func sealedSegment(t testing.TB, change *Change) *segment {
	sealed, err := change.Seal(t.Context())
	require.NoError(t, err)
	require.NoError(t, sealed.segments[0].open())
	return sealed.segments[0]
}

// twoShards returns the bytes of a segment that has each list of entries as the only block of a shard.
func twoShards(t testing.TB, s *Store, entries [2][]byte) []byte {
	out := s.newSegmentWriter(1, Share{})
	for number, block := range entries {
		data := binary.LittleEndian.AppendUint32([]byte{8, 0, 0, 0}, uint32(8+len(block)+checksumSize))
		require.NoError(t, out.add(number, shard{data: slices.Concat(data, block, make([]byte, checksumSize))}, tally{Entries: 1}))
	}
	built, err := out.close(1, nil)
	require.NoError(t, err)
	return built.data
}

// entriesOf returns an entry for each hash.
func entriesOf(hashes ...uint32) (entries []byte) {
	for i, hash := range hashes {
		entries = appendEntry(entries, hash, []byte{byte(i)}, make([]byte, 100), 1)
	}
	return entries
}

func FuzzSegment(f *testing.F) {
	s := open(f, f.TempDir())
	sound := sealedSegment(f, fuzzChange(s, 20, Share{}))
	for _, keys := range []int{1, 6, 40} {
		f.Add(sealedSegment(f, fuzzChange(s, keys, Share{})).data, keys == 6)
	}
	f.Add(twoShards(f, s, [2][]byte{entriesOf(1, 1, 1<<30), entriesOf(1<<31, 3<<30)}), false)
	f.Fuzz(func(t *testing.T, data []byte, replace bool) {
		mode := Sum
		if replace {
			mode = Replace
		}
		readEveryWay(t, s, mode, vouchedSegment(data), sound)
	})
}

func TestMergesRefuseEntriesOutOfPlace(t *testing.T) {
	s := open(t, t.TempDir())
	sound := sealedSegment(t, fuzzChange(s, 20, Share{}))
	require.Zero(t, readEveryWay(t, s, Sum, vouchedSegment(sound.data), sound))

	backwards := vouchedSegment(twoShards(t, s, [2][]byte{entriesOf(7<<28, 5<<28, 3<<28, 1<<28, 0), nil}))
	_, err := (&Tx{store: s}).combine(t.Context(), Sum, []*segment{backwards}, 1, false)
	require.Equal(t, fault.DamagedState, fault.CodeOf(err))

	strays := vouchedSegment(twoShards(t, s, [2][]byte{nil, entriesOf(7<<28, 1<<31)}))
	b := &shardBuilder{number: 1, shardBits: 1}
	require.Equal(t, fault.DamagedState, fault.CodeOf(b.sortSegments(Sum, []*segment{strays})))
}

func FuzzReadEntries(f *testing.F) {
	s := open(f, f.TempDir())
	for _, keys := range []int{1, 6, 40} {
		var sent bytes.Buffer
		require.NoError(f, fuzzChange(s, keys, Share{}).WriteEntries(&sent, Share{}))
		f.Add(sent.Bytes(), false, false)
		f.Add(sent.Bytes(), true, keys == 6)
	}
	f.Fuzz(func(t *testing.T, data []byte, tiny, confined bool) {
		if s.limits = defaultLimits; tiny {
			s.limits.unpartitioned, s.limits.sortPiece = tinyLimits.unpartitioned, tinyLimits.sortPiece
		}
		change := s.NewChange(Sum)
		defer change.Discard()
		if confined {
			change.Confine(Share{0, 2})
		}
		var sealed *Collection
		if fuzztest.Decode(t, len(data), func() (err error) {
			if err = change.ReadEntries(bytes.NewReader(data)); err == nil {
				sealed, err = change.Seal(t.Context())
			}
			return err
		}) != nil {
			return
		}
		var want int64
		for e, rest := new(entry), data; len(rest) > 0; want += e.weight {
			size := e.parse(rest)
			require.Positive(t, size, "a malformed entry was taken")
			rest = rest[size:]
		}
		got, err := weigh(sealed)
		require.NoError(t, err)
		require.Equal(t, want, got)
	})
}

func FuzzReadShards(f *testing.F) {
	s := open(f, f.TempDir())
	sound := sealedSegment(f, fuzzChange(s, 20, Share{}))
	for _, shares := range []int{32, 256} {
		var sent bytes.Buffer
		within := Share{partitionOf([]byte(fuzzKeys[0]), shares), shares}
		require.NoError(f, newCollection(Sum, sealedSegment(f, fuzzChange(s, 40, within))).WriteShards(&sent))
		f.Add(sent.Bytes())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		assembly := s.NewAssembly(Sum, Share{})
		defer assembly.Discard()
		var sealed *Collection
		if fuzztest.Decode(t, len(data), func() (err error) {
			if err = assembly.ReadShards(bytes.NewReader(data)); err == nil {
				sealed, err = assembly.Seal()
			}
			return err
		}) == nil && sealed != nil {
			readEveryWay(t, s, Sum, vouchedSegment(sealed.segments[0].data), sound)
		}
	})
}
