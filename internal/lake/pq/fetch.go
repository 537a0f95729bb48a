package pq

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sort"

	"golang.org/x/sync/errgroup"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/simd"
	"github.com/mvd/mvd/internal/vector"
)

const (
	// padding is the spare capacity after every buffer that is decoded. It lets
	// decoders load whole words at the end of their input.
	padding = simd.Padding
	// windowBytes is the most that is read ahead for one column, which bounds a
	// Reader's memory whatever the size of a row group.
	windowBytes = 2 << 20
	// defaultGap suits a local disk.
	defaultGap = 8 << 10
	// distantGap and distantReads suit an object store, where each read is a round trip.
	distantGap   = 256 << 10
	distantReads = 16
)

// extent is the bytes of a file from start up to end.
type extent struct{ start, end int64 }

func (e extent) len() int { return int(e.end - e.start) }

// segment is bytes of a file, in memory.
type segment struct {
	start int64
	data  []byte
}

// from returns what s has at offset and after.
func (s segment) from(offset int64) []byte {
	if at := offset - s.start; at >= 0 && at < int64(len(s.data)) {
		return s.data[at:]
	}
	return nil
}

// fetcher reads ranges of one file at a time.
type fetcher struct {
	r        io.ReaderAt
	distant  bool
	total    int64
	arena    []byte
	segments []segment // in order, within arena
}

// use makes r the file that is read.
func (f *fetcher) use(r io.ReaderAt) {
	far, ok := r.(interface{ Distant() bool })
	f.r, f.distant = r, ok && far.Distant()
}

// padded returns buf with length n and room for padding.
func padded(buf []byte, n int) []byte { return vector.Grow(buf, n+padding)[:n] }

// merge sorts extents and joins those no more than gap apart, in place.
func merge(extents []extent, gap int64) []extent {
	slices.SortFunc(extents, func(a, b extent) int { return cmp.Compare(a.start, b.start) })
	merged := extents[:0]
	for _, e := range extents {
		if last := len(merged) - 1; last >= 0 && e.start-merged[last].end <= gap {
			merged[last].end = max(merged[last].end, e.end)
		} else {
			merged = append(merged, e)
		}
	}
	return merged
}

// load replaces what f holds with extents, which are in order.
func (f *fetcher) load(extents []extent) error {
	size := 0
	for _, e := range extents {
		size += e.len()
	}
	f.arena, f.segments = padded(f.arena, size), f.segments[:0]
	free := f.arena
	for _, e := range extents {
		f.segments, free = append(f.segments, segment{e.start, free[:e.len()]}), free[e.len():]
	}
	if f.distant && len(f.segments) > 1 {
		f.total += int64(size)
		return f.fillTogether()
	}
	for _, s := range f.segments {
		if err := f.fill(s); err != nil {
			return err
		}
	}
	return nil
}

func (f *fetcher) fillTogether() error {
	var reads errgroup.Group
	reads.SetLimit(distantReads)
	for _, s := range f.segments {
		reads.Go(func() (err error) {
			defer fault.Recover(&err)
			return readAt(f.r, s.data, s.start)
		})
	}
	return reads.Wait()
}

func (f *fetcher) fill(s segment) error {
	f.total += int64(len(s.data))
	return readAt(f.r, s.data, s.start)
}

// from returns the loaded bytes at offset and after.
func (f *fetcher) from(offset int64) []byte {
	i := sort.Search(len(f.segments), func(i int) bool { return f.segments[i].start > offset })
	if i == 0 {
		return nil
	}
	return f.segments[i-1].from(offset)
}

// readAt fills buf. A short file is damage; any other failure is the storage's.
func readAt(r io.ReaderAt, buf []byte, offset int64) error {
	n, err := r.ReadAt(buf, offset)
	switch {
	case n == len(buf):
		return nil
	case err == nil || errors.Is(err, io.EOF):
		return fmt.Errorf("it ends before byte %d", offset+int64(len(buf)))
	case fault.CodeOf(err) != "":
		return err
	case errors.Is(err, fs.ErrNotExist):
		return fault.New(fault.MissingFile, "%w", err).WithHint("Try again if its snapshot has just expired. Otherwise restore the file, or roll the table back to a snapshot without it.")
	default:
		return fault.New(fault.IO, "%w", err).WithHint("Check the storage and try again.")
	}
}
