package store

import (
	"errors"
	"io"
	"slices"

	"github.com/mvd/mvd/internal/fault"
)

// Share is one of a number of equal ranges of key hashes. That number is a power
// of two, up to 256. The zero value is all hashes.
type Share struct{ Index, Of int }

func (s Share) hashes() hashRange { return s.part(0, 1) }

// part returns one of parts equal ranges within s.
func (s Share) part(part, parts int) hashRange {
	return prefixRange(s.Index*parts+part, log2(s.Of)+log2(parts))
}

// shards returns the range of the leading bytes of the share's hashes.
func (s Share) shards() (first, end int) {
	hashes := s.hashes()
	return int(hashes.first >> (32 - maxShardBits)), int(hashes.last>>(32-maxShardBits)) + 1
}

// Confine promises that all of c's keys lie in a share. c is then sealed into
// shards that an [Assembly] can put beside those of the other shares.
func (c *Change) Confine(share Share) { c.within = share }

// WriteEntries writes the entries that lie in a share, unsorted, for another
// change's [Change.ReadEntries]. c's writers must have finished.
func (c *Change) WriteEntries(w io.Writer, share Share) error {
	if c.err != nil {
		return c.err
	}
	first, end := share.shards()
	if parts := c.parts.Load(); parts != nil {
		for part := first; part < end; part++ {
			if err := c.writePartition(w, &parts[part]); err != nil {
				return err
			}
		}
	}
	var waiting []byte
	for _, writer := range c.writers {
		waiting = writer.appendWaiting(waiting[:0], first, end)
		if _, err := w.Write(waiting); err != nil {
			return err
		}
	}
	return nil
}

func (c *Change) writePartition(w io.Writer, p *partition) error {
	buffer := writeBuffers.Get().(*[writeSize]byte)
	defer writeBuffers.Put(buffer)
	for _, e := range p.spilled {
		if _, err := c.spill.ReadAt(buffer[:e.size], e.offset); err != nil {
			return diskError(err)
		}
		if _, err := w.Write(buffer[:e.size]); err != nil {
			return err
		}
	}
	for _, chunk := range p.chunks {
		if _, err := w.Write(chunk); err != nil {
			return err
		}
	}
	return nil
}

// appendWaiting appends the entries of some partitions that w has not handed to its change.
func (w *Writer) appendWaiting(dst []byte, first, end int) []byte {
	for part := first; w.stage != nil && part < end; part++ {
		dst = append(dst, w.stage.slots[part][:w.stage.used[part]]...)
	}
	if w.few != nil {
		for rest := *w.few; len(rest) > 0; {
			size := entrySize(rest)
			if part := int(rest[3]); first <= part && part < end {
				dst = append(dst, rest[:size]...)
			}
			rest = rest[size:]
		}
	}
	return dst
}

// ReadEntries adds what [Change.WriteEntries] wrote. It may be called from several goroutines.
func (c *Change) ReadEntries(r io.Reader) error {
	pooled := writeBuffers.Get().(*[writeSize]byte)
	defer writeBuffers.Put(pooled)
	for buffer := pooled[:0]; ; {
		if len(buffer) == cap(buffer) { // one entry fills it
			buffer = slices.Grow(buffer, len(buffer))
		}
		n, err := r.Read(buffer[len(buffer):cap(buffer)])
		rest, ours := c.appendWhole(buffer[:len(buffer)+n])
		buffer = buffer[:copy(buffer[:cap(buffer)], rest)]
		switch {
		case !ours, errors.Is(err, io.EOF) && len(buffer) > 0:
			return malformedTransfer()
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
}

// appendWhole adds the whole entries at the start of data, and returns the rest.
// It stops at an entry of another share.
func (c *Change) appendWhole(data []byte) (rest []byte, ours bool) {
	first, end := c.within.shards()
	for {
		run := 0 // bytes of entries of the same partition
		for run+shortHead <= len(data) && data[run+3] == data[3] {
			size := entrySize(data[run:])
			if run+size > len(data) {
				break
			}
			run += size
		}
		if run == 0 {
			return data, true
		} else if part := int(data[3]); part < first || part >= end {
			return data, false
		}
		if c.parts.Load() != nil || !c.receiveFew(data[:run]) {
			c.append(uint32(data[3]), data[:run])
		}
		data = data[run:]
	}
}

// receiveFew keeps entries in one buffer if they fit, so that a small change takes no chunk per partition.
func (c *Change) receiveFew(entries []byte) (kept bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.received == nil {
		c.received = &Writer{change: c, few: new([]byte)}
		c.writers = append(c.writers, c.received)
	}
	few := c.received.few
	if kept = len(*few)+len(entries) <= c.store.limits.unpartitioned; kept {
		*few = append(*few, entries...)
	}
	return kept
}

func malformedTransfer() error {
	return fault.New(fault.IO, "a worker's result is malformed").WithHint("Check the storage of the exchange location.")
}
