package exchange

import (
	"bytes"
	"context"
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/fuzztest"
)

// oneFile is a medium in memory on which every name is the same file.
type oneFile struct {
	medium
	bytes.Buffer
	sizes readSizes
}

func (m *oneFile) create(context.Context, string, string) (sink, error) { return m, nil }
func (m *oneFile) open(string, string) (source, error)                  { return m, nil }
func (m *oneFile) reads() readSizes                                     { return m.sizes }
func (m *oneFile) Close() error                                         { return nil }
func (m *oneFile) Abort()                                               {}
func (m *oneFile) close()                                               {}

func (m *oneFile) fill(_ context.Context, p []byte, offset int64) error {
	_, err := io.ReadFull(io.NewSectionReader(bytes.NewReader(m.Bytes()), offset, int64(len(p))), p)
	return err
}

// vouchFor makes the checksums of a parcel right, as far as its sizes allow.
func vouchFor(j *Job, name string, parcel []byte, shares int) {
	start := int64(len(parcel)) - tableBytes(shares)
	if start < 0 {
		return
	}
	lines := parcel[start : len(parcel)-crc32.Size]
	sections, _ := parseTable(lines, start)
	for i, s := range sections {
		directory := parcel[s.middle:s.end]
		items, _ := parseDirectory(directory, s)
		rewritten := directory[:0]
		for _, it := range items {
			it.sum = checksum(parcel[it.start:it.end])
			rewritten = appendItem(rewritten, it)
		}
		s.sum = checksum(directory)
		appendSection(lines[:i*sectionBytes], s)
	}
	binary.LittleEndian.PutUint32(parcel[len(parcel)-crc32.Size:], j.sum(name, lines))
}

func FuzzParcel(f *testing.F) {
	const shares, token = 2, "aaaaaaaaaaaaaaaa"
	letters := []letter{{0, "a", "first"}, {0, "skip", noise(40)}, {0, "", ""}, {1, "b", noise(20)}, {1, "a", "last"}}
	var sound oneFile
	p, err := (&Place{medium: &sound}).Job("j").Create(f.Context(), first, shares)
	require.NoError(f, err)
	for _, l := range letters {
		require.NoError(f, post(f.Context(), p, l))
	}
	_, err = p.Close()
	require.NoError(f, err)
	f.Add(sound.Bytes(), uint8(8), uint8(0), int8(0))
	f.Add(sound.Bytes(), uint8(255), uint8(255), int8(0))
	f.Add(sound.Bytes(), uint8(30), uint8(30), int8(1))

	f.Fuzz(func(t *testing.T, data []byte, window, spare uint8, extra int8) {
		m := &oneFile{Buffer: *bytes.NewBuffer(slices.Clone(data)), sizes: readSizes{int64(window) + 1, int64(spare)}}
		j := (&Place{medium: m}).Job("j")
		name, err := j.parcelFile(first, shares, token)
		require.NoError(t, err)
		vouchFor(j, name, m.Bytes(), shares)
		in := j.Inbox(shares, [][]Ref{{{token, int64(len(data)) + int64(extra)}}})
		var got []letter
		err = fuzztest.Decode(t, len(data), func() (err error) {
			got, err = receive(t.Context(), in, first, func(name string) bool { return name != "skip" }, 1, 0)
			return err
		})
		for _, l := range got {
			require.Contains(t, m.String(), l.data)
		}
		if extra == 0 && bytes.Equal(data, sound.Bytes()) {
			require.NoError(t, err)
			require.Len(t, got, len(letters)-1)
		}
	})
}
