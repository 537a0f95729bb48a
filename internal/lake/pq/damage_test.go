package pq

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	parquetgo "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/simd"
	"github.com/mvd/mvd/internal/vector"
)

// requireBlamed fails unless err is a fault that names the file and did not begin as a panic.
func requireBlamed(t *testing.T, err error) {
	require.Contains(t, []fault.Code{fault.DamagedFile, fault.Unsupported, fault.TypeMismatch, fault.LimitExceeded}, fault.CodeOf(err), err)
	require.ErrorContains(t, err, "bad.parquet")
	require.NotErrorIs(t, err, errPanicked)
}

// encodeRows touches every value of a batch.
func encodeRows(cols []*vector.Vector, n int) error {
	var row []byte
	for i := range n {
		row = vector.AppendRow(row[:0], cols, i)
	}
	return nil
}

// survive reads whatever it can of data, and returns how many errors there were.
func survive(t *testing.T, rd *Reader, data []byte) (failures int) {
	check := func(err error) {
		if err != nil && !errors.Is(err, context.Canceled) {
			failures++
			requireBlamed(t, err)
		}
	}
	r := bytes.NewReader(data)
	f, err := Open(r, int64(len(data)), "bad.parquet")
	if check(err); err != nil {
		return failures
	}
	for _, want := range wantsOf(forms())[:min(len(f.columns), len(forms()))] {
		for g := range f.RowGroups {
			_, err := rd.MatchingPages(r, f, g, want, func(lo, hi int64) bool { return lo < hi })
			check(err)
			for _, rows := range []Rows{{{0, 10000}}, {{3, 5}, {70, 71}, {190, 250}}} {
				check(rd.Read(context.Background(), r, f, g, []Want{want}, rows, encodeRows))
			}
		}
	}
	return failures
}

func TestDamageIsSurvived(t *testing.T) {
	rd, random, failures := NewReader(), rand.New(rand.NewPCG(5, 5)), 0
	for seed := range uint64(14) {
		data, _ := randomFile(t, seed, 200)
		require.Zero(t, survive(t, rd, data))
		require.Equal(t, 1, survive(t, rd, data[:random.IntN(len(data))]))
		var before, after runtime.MemStats
		for range 25 {
			bad := slices.Clone(data)
			for range pick(random, 1, 4, 30) {
				// Damage in the footer would hide most damage to the pages.
				bad[random.IntN(pick(random, len(bad), len(bad)-int(binary.LittleEndian.Uint32(data[len(data)-8:]))))] = byte(random.Int())
			}
			runtime.ReadMemStats(&before)
			failures += survive(t, rd, bad)
			runtime.ReadMemStats(&after)
			require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(256<<20))
		}
	}
	require.Greater(t, failures, 100)
}

func TestChecksumCatchesAChangedValue(t *testing.T) {
	data, wants, _ := writeRecords(t, 100, parquetgo.Compression(&parquetgo.Uncompressed))
	f := open(t, data)
	last := wants[len(wants)-1:]
	data[f.RowGroups[0].chunks[f.columns[last[0].Ref].leaf].pages.end-1] ^= 1
	_, err := readAll(NewReader(), bytes.NewReader(data), f, last, All)
	require.Equal(t, fault.DamagedFile, fault.CodeOf(err))
	require.ErrorContains(t, err, "checksum")
}

func TestFootersThatClaimTooMuch(t *testing.T) {
	for name, footer := range map[string][]byte{
		"a list of two billion": {0x29, 0xfc, 0xff, 0xff, 0xff, 0xff, 0x07, 0},
		"endless nesting":       bytes.Repeat([]byte{0x1c}, 1<<20),
	} {
		data := slices.Concat([]byte(magic), footer, binary.LittleEndian.AppendUint32(nil, uint32(len(footer))), []byte(magic))
		_, err := Open(bytes.NewReader(data), int64(len(data)), "bad.parquet")
		require.Equal(t, fault.DamagedFile, fault.CodeOf(err), name)
	}
}

type failingStorage struct{ err error }

func (s failingStorage) ReadAt([]byte, int64) (int, error) { return 0, s.err }

func TestStorageFailureIsNotDamage(t *testing.T) {
	cause := errors.New("connection reset")
	_, err := Open(failingStorage{cause}, 100, "far.parquet")
	require.Equal(t, fault.IO, fault.CodeOf(err))
	require.ErrorIs(t, err, cause)
}

// No writer at hand makes the two forms below.

func TestDeprecatedLZ4(t *testing.T) {
	plain := bytes.Repeat([]byte("abcdefg"), 100)
	block := make([]byte, lz4.CompressBlockBound(len(plain)))
	n, err := lz4.CompressBlock(plain, block, nil)
	require.NoError(t, err)
	framed := append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(len(plain))), uint32(n)), block[:n]...)
	for frames, src := range map[int][]byte{1: block[:n], 2: bytes.Repeat(framed, 2)} {
		got := padded(nil, frames*len(plain))
		require.NoError(t, new(codecs).decompress(format.Lz4, got, src))
		require.Equal(t, bytes.Repeat(plain, frames), got)
	}
}

func TestDeprecatedLevels(t *testing.T) {
	var m nullMap
	m.decodeLegacy([]byte{0b10111110, 0b01000000}, 10)
	flags := make([]uint8, 10)
	simd.Flags(flags, m.bits, 0)
	require.Equal(t, []uint8{0, 1, 0, 0, 0, 0, 0, 1, 1, 0}, flags)
	require.Equal(t, 3, m.count)
}
