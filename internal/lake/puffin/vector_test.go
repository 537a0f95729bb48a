package puffin

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/alloctest"
)

// seal makes a blob, with a good checksum, of any bytes.
func seal(bitmap []byte) []byte {
	body := append([]byte(magic), bitmap...)
	return binary.BigEndian.AppendUint32(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...), crc32.ChecksumIEEE(body))
}

// samples has each kind of container, and each form of a bucket's header.
func samples() []*roaring64.Bitmap {
	dense, runs, mixed := roaring64.New(), roaring64.New(), roaring64.BitmapOf(1<<16, 2<<16, 3<<16, 1<<40)
	for i := range uint64(5000) {
		dense.Add(3 * i)
	}
	runs.AddRange(5, 100)
	runs.AddRange(101, 1<<16+9)
	mixed.AddRange(10, 900)
	return []*roaring64.Bitmap{roaring64.New(), roaring64.BitmapOf(0, 7, 65535, 1<<33), runs, mixed, dense}
}

func portable(t testing.TB, set *roaring64.Bitmap) []byte {
	bitmap, err := set.ToPortableBytes()
	require.NoError(t, err)
	return bitmap
}

// refusedOrSound reports whether a blob is refused, and fails if it is read as
// something that the library's own validation rejects.
func refusedOrSound(t *testing.T, blob []byte, count int64) (refused bool) {
	alloctest.Within(t, 4<<20+64*len(blob), func() {
		set, err := DecodeVector(blob, count)
		if refused = err != nil; !refused {
			require.NoError(t, set.Validate())
			require.True(t, roaring64.AndNot(set, roaring64.Or(set, roaring64.BitmapOf(8))).IsEmpty())
		}
	})
	return refused
}

func TestVectorsAreReadOrRefused(t *testing.T) {
	for _, want := range samples() {
		bitmap, count := portable(t, want), int64(want.GetCardinality())
		got, err := DecodeVector(seal(bitmap), count)
		require.NoError(t, err)
		require.True(t, want.Equals(got))
		for at := range min(len(bitmap), 200) {
			require.True(t, refusedOrSound(t, seal(bitmap[:at]), count))
			for _, flip := range []byte{1, 0x10, 0xff} {
				bad := slices.Clone(bitmap)
				bad[at] ^= flip
				refusedOrSound(t, seal(bad), count)
			}
		}
	}
}

func FuzzVector(f *testing.F) {
	for _, set := range samples() {
		f.Add(portable(f, set))
	}
	f.Fuzz(func(t *testing.T, bitmap []byte) {
		// The checksum and the count are made to fit, or they would hide the rest.
		unchecked := roaring64.New()
		_, _ = unchecked.ReadPortableFrom(bytes.NewReader(bitmap)) // it stays empty
		refusedOrSound(t, seal(bitmap), int64(unchecked.GetCardinality()))
		refusedOrSound(t, bitmap, 0)
	})
}
