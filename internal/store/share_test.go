package store

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestSharesAddUpToTheWhole(t *testing.T) {
	ctx, s := t.Context(), open(t, t.TempDir())
	keys := append(numberedKeys(0, 90), "")
	values := []string{"", "a", strings.Repeat("v", 200)}
	rapid.Check(t, func(t *rapid.T) {
		s.limits = rapid.SampledFrom([]limits{tinyLimits, defaultLimits}).Draw(t, "limits")
		want, senders := model{}, []*Change{s.NewChange(Sum), s.NewChange(Sum)}
		for _, sender := range senders {
			defer sender.Discard()
			w := sender.Writer()
			for range rapid.SampledFrom([]int{0, 3, 200}).Draw(t, "entries") {
				it := item{rapid.SampledFrom(keys).Draw(t, "key"), rapid.SampledFrom(values).Draw(t, "value")}
				weight := rapid.SampledFrom([]int64{1, -1, 1 << 40}).Draw(t, "weight")
				w.Add([]byte(it.key), []byte(it.value), weight)
				want.add(Sum, it, weight)
			}
		}
		shares, whole := rapid.SampledFrom([]int{1, 2, 8}).Draw(t, "shares"), s.NewAssembly(Sum, Share{})
		defer whole.Discard()
		for index := range shares {
			share, merged := Share{index, shares}, s.NewChange(Sum)
			merged.Confine(share)
			var sent bytes.Buffer
			for _, sender := range senders {
				require.NoError(t, sender.WriteEntries(&sent, share))
				require.NoError(t, merged.ReadEntries(iotest.HalfReader(&sent)))
			}
			sealed, err := merged.Seal(ctx)
			require.NoError(t, err)
			scanned := int64(0)
			for part := range 4 {
				require.NoError(t, sealed.Scan(part, 4, func(key, _ []byte, _ int64) error {
					require.Equal(t, 4*index+part, partitionOf(key, 4*shares))
					scanned++
					return nil
				}))
			}
			require.Equal(t, sealed.Len(), scanned)
			require.NoError(t, sealed.WriteShards(&sent))
			require.NoError(t, whole.ReadShards(&sent))
			merged.Discard()
		}
		sealed, err := whole.Seal()
		require.NoError(t, err)
		requireHolds(t, want, sealed)
		require.Equal(t, int64(len(want)), sealed.Len())
		found, err := lookup(sealed, keys)
		require.NoError(t, err)
		require.Equal(t, want, found)
	})
	require.Empty(t, packFileNames(t, s))
}

func TestAnEntryLongerThanTheBufferTravels(t *testing.T) {
	s, long := open(t, t.TempDir()), strings.Repeat("v", 3*writeSize)
	from, to := s.NewChange(Sum), s.NewChange(Sum)
	defer from.Discard()
	defer to.Discard()
	from.Writer().Add([]byte("k"), []byte(long), 1)
	var sent bytes.Buffer
	require.NoError(t, from.WriteEntries(&sent, Share{}))
	require.NoError(t, to.ReadEntries(&sent))
	sealed, err := to.Seal(t.Context())
	require.NoError(t, err)
	requireHolds(t, model{{"k", long}: 1}, sealed)
}

func TestFaultyTransfersAreRefused(t *testing.T) {
	s := open(t, t.TempDir())
	change := s.NewChange(Sum)
	defer change.Discard()
	change.Confine(Share{0, 1})
	change.Writer().Add([]byte("key"), nil, 1)
	var entries, shards bytes.Buffer
	require.NoError(t, change.WriteEntries(&entries, Share{}))
	sealed, err := change.Seal(t.Context())
	require.NoError(t, err)
	require.NoError(t, sealed.WriteShards(&shards))
	assemble := func(within Share, readers ...io.Reader) (err error) {
		a := s.NewAssembly(Sum, within)
		defer a.Discard()
		for _, r := range readers {
			err = errors.Join(err, a.ReadShards(r))
		}
		return err
	}
	sound := func() io.Reader { return bytes.NewReader(shards.Bytes()) }

	require.NoError(t, assemble(Share{}, sound()))
	require.ErrorContains(t, assemble(Share{}, sound(), sound()), "malformed")
	require.ErrorContains(t, assemble(Share{1, 2}, sound()), "malformed")
	require.ErrorContains(t, assemble(Share{}, io.LimitReader(sound(), int64(shards.Len()-1))), "malformed")
	require.ErrorIs(t, assemble(Share{}, io.MultiReader(sound(), iotest.ErrReader(io.ErrClosedPipe))), io.ErrClosedPipe)
	require.ErrorContains(t, s.NewChange(Sum).ReadEntries(io.LimitReader(&entries, int64(entries.Len()-1))), "malformed")

	stray := s.NewChange(Sum)
	defer stray.Discard()
	stray.Confine(Share{1 - partitionOf([]byte("key"), 2), 2})
	stray.Writer().Add([]byte("key"), nil, 1)
	_, err = stray.Seal(t.Context())
	require.ErrorContains(t, err, "a key of another")
}

// sentWhole returns the entries and the shards of a collection with some keys.
func sentWhole(t *testing.T, s *Store, keys int) (entries, shards []byte) {
	change := s.NewChange(Sum)
	defer change.Discard()
	change.Confine(Share{0, 1})
	w := change.Writer()
	for _, key := range numberedKeys(0, keys) {
		w.Add([]byte(key), nil, 1)
	}
	var unsorted, sorted bytes.Buffer
	require.NoError(t, change.WriteEntries(&unsorted, Share{}))
	sealed, err := change.Seal(t.Context())
	require.NoError(t, err)
	require.NoError(t, sealed.WriteShards(&sorted))
	return unsorted.Bytes(), sorted.Bytes()
}

// A run receives the collections of all its views before it seals any.
func TestReceivedEntriesTakeNoChunksWhileTheyAreFew(t *testing.T) {
	s := open(t, t.TempDir())
	entries, _ := sentWhole(t, s, 1000)
	change := s.NewChange(Sum)
	defer change.Discard()
	for range 4 {
		require.NoError(t, change.ReadEntries(bytes.NewReader(entries)))
	}
	require.Zero(t, s.chunks.used.Load())
	sealed, err := change.Seal(t.Context())
	require.NoError(t, err)
	positive, _ := sealed.Weights()
	require.Equal(t, int64(4000), positive)
}

func TestAssembliesWaitWithinTheMemoryLimit(t *testing.T) {
	s := open(t, t.TempDir())
	_, shards := sentWhole(t, s, 1000)
	s.limits.inlinePack, s.limits.loose = 0, 3*int64(len(shards))
	var assemblies []*Assembly
	for waiting := 1; waiting <= 5; waiting++ {
		a := s.NewAssembly(Sum, Share{})
		require.NoError(t, a.ReadShards(bytes.NewReader(shards)))
		assemblies = append(assemblies, a)
		require.Positive(t, s.loose.Load())
		require.LessOrEqual(t, s.loose.Load(), s.limits.loose)
		require.Len(t, packFileNames(t, s), max(0, waiting-3))
	}
	for _, a := range assemblies[1:] {
		sealed, err := a.Seal()
		require.NoError(t, err)
		found, err := lookup(sealed, numberedKeys(0, 1000))
		require.NoError(t, err)
		require.Len(t, found, 1000)
	}
	for _, a := range assemblies {
		a.Discard()
	}
	require.Zero(t, s.loose.Load())
	require.Empty(t, packFileNames(t, s))
}

func TestALargeAssemblyIsWrittenDirectly(t *testing.T) {
	s, want := open(t, t.TempDir()), model{}
	s.limits.memorySegment, s.limits.cachedAssembly = 1, 1
	change, whole := s.NewChange(Sum), s.NewAssembly(Sum, Share{})
	defer change.Discard()
	defer whole.Discard()
	change.Confine(Share{0, 1})
	w, value := change.Writer(), strings.Repeat("v", 1000)
	for _, key := range numberedKeys(0, 3000) {
		w.Add([]byte(key), []byte(value), 1)
		want.add(Sum, item{key, value}, 1)
	}
	sealed, err := change.Seal(t.Context())
	require.NoError(t, err)
	var sent bytes.Buffer
	require.NoError(t, sealed.WriteShards(&sent))
	require.NoError(t, whole.ReadShards(&sent))
	require.True(t, whole.out.direct)
	sealed, err = whole.Seal()
	require.NoError(t, err)
	requireHolds(t, want, sealed)
}
