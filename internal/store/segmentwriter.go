package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"sync"
	"syscall"
)

// Aligned writes of writeSize let the system cache and map many pages as one.
// Larger ones take huge pages, which are slow to get in a virtual machine that
// returns its free ones to the host.
const writeSize = 512 << 10

var writeBuffers = sync.Pool{New: func() any { return new([writeSize]byte) }}

// segmentWriter gathers shards in memory, and in a file of their own once
// there are too many bytes to wait there for a commit. It writes whole buffers.
type segmentWriter struct {
	store *Store
	// within is set for one share of a collection, which is never committed.
	within Share
	// hold is the most bytes that wait in memory without a file.
	hold int64

	mu      sync.Mutex
	index   []byte
	tally   tally
	size    int64
	waiting [][]byte // the last bytes, in write buffers
	file    *os.File
	name    string
	// cached, if set, is the size from which writes are direct: they bypass the system's cache.
	cached int64
	direct bool
}

func (s *Store) newSegmentWriter(shardBits uint, within Share) *segmentWriter {
	return &segmentWriter{store: s, within: within, hold: s.limits.memorySegment, index: make([]byte, indexRowSize<<shardBits, indexRowSize<<shardBits+1+checksumSize)}
}

// close returns the segment, or nil if it has no entries. After a failure it only cleans up.
func (w *segmentWriter) close(shardBits uint, err error) (built *segment, _ error) {
	if err == nil && w.tally.Entries > 0 {
		built, err = w.finish(shardBits)
	}
	if built != nil {
		built.within = w.within
	}
	if w.file != nil {
		if err = errors.Join(err, w.file.Close()); err != nil || built == nil {
			w.store.files.discard(w.name)
		}
	}
	return built, err
}

func (w *segmentWriter) add(number int, sh shard, t tally) error {
	w.mu.Lock()
	row := w.index[number*indexRowSize:]
	binary.LittleEndian.PutUint64(row, uint64(w.size))
	binary.LittleEndian.PutUint32(row[8:], uint32(len(sh.data)))
	row[12] = byte(sh.blockBits)
	w.tally.add(t)
	w.buffer(sh.data)
	if w.size <= w.hold {
		w.mu.Unlock()
		return nil
	}
	buffers, offset, err := w.take(false)
	file := w.file
	if err == nil && w.cached > 0 && offset >= w.cached {
		w.cached, w.direct = 0, true
		bypassCache(file, true)
	}
	w.mu.Unlock()
	if err != nil {
		return err
	}
	return w.writeOut(file, buffers, offset)
}

func (w *segmentWriter) buffer(data []byte) {
	for len(data) > 0 {
		used := int(w.size % writeSize)
		if used == 0 {
			w.waiting = append(w.waiting, writeBuffers.Get().(*[writeSize]byte)[:0])
		}
		last, n := &w.waiting[len(w.waiting)-1], min(len(data), writeSize-used)
		*last, data = append(*last, data[:n]...), data[n:]
		w.size += int64(n)
	}
}

// take removes the waiting buffers that are full, or all, and returns their place in w.file.
func (w *segmentWriter) take(all bool) (buffers [][]byte, offset int64, err error) {
	if w.file == nil {
		if w.name, w.file, err = w.store.files.create(); err != nil {
			return nil, 0, diskError(err)
		}
	}
	n := len(w.waiting)
	offset = ((w.size+writeSize-1)/writeSize - int64(n)) * writeSize
	if !all && w.size%writeSize != 0 {
		n--
	}
	buffers, w.waiting = w.waiting[:n], w.waiting[n:]
	return buffers, offset, nil
}

func (w *segmentWriter) writeOut(file *os.File, buffers [][]byte, offset int64) error {
	defer freeBuffers(buffers)
	for _, data := range buffers {
		_, err := file.WriteAt(data, offset)
		if errors.Is(err, syscall.EINVAL) { // the file system wants direct writes aligned otherwise
			bypassCache(file, false)
			_, err = file.WriteAt(data, offset)
		}
		if err != nil {
			return diskError(err)
		}
		if w.within.Of == 0 {
			startWriteback(file, offset, len(data))
		}
		offset += writeSize
	}
	return nil
}

func freeBuffers(buffers [][]byte) {
	for _, data := range buffers {
		writeBuffers.Put((*[writeSize]byte)(data[:writeSize]))
	}
}

func (w *segmentWriter) finish(shardBits uint) (*segment, error) {
	index := append(w.index, byte(shardBits))
	w.buffer(binary.LittleEndian.AppendUint32(index, crc32.Checksum(index, castagnoli)))
	s := w.store
	if w.file == nil && (w.size <= s.limits.inlinePack || s.loose.Load()+w.size <= s.limits.loose) {
		defer freeBuffers(w.waiting)
		s.loose.Add(w.size)
		return &segment{tally: w.tally, size: w.size, data: bytes.Join(w.waiting, nil)}, nil
	}
	p, err := w.finishFile()
	if err != nil {
		return nil, err
	}
	return p.segment(0, w.size, w.tally), nil
}

// flush writes what take gives, for a caller that has w to itself.
func (w *segmentWriter) flush(all bool) error {
	buffers, offset, err := w.take(all)
	if err != nil {
		return err
	}
	return w.writeOut(w.file, buffers, offset)
}

// finishFile writes what is waiting, and maps the file.
func (w *segmentWriter) finishFile() (*pack, error) {
	if w.direct {
		bypassCache(w.file, false) // the last buffer is not full
	}
	if err := w.flush(true); err != nil {
		return nil, err
	}
	return w.store.files.mapPack(w.name, w.file)
}
