package store

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/mvd/mvd/internal/vector"
)

const (
	// lookupGroup keys have their blocks fetched together, so that the cache
	// misses overlap instead of following one another.
	lookupGroup = 16
	// largeBlock is the size, reached only under a key with many values, from
	// which a call remembers that it has checked a block.
	largeBlock = 4 << 10
)

var probeLists = sync.Pool{New: func() any { return new([]probe) }}

// Lookup calls fn for each entry under each of keys, consolidated; i is the
// key's number. Calls come in order of i.
func (c *Collection) Lookup(keys *vector.Strings, fn func(i int, value []byte, weight int64) error) (err error) {
	if c == nil || keys.Len() == 0 {
		return nil
	}
	defer runtime.KeepAlive(c)
	defer catchFault(&err, debug.SetPanicOnFault(true), c.list()...)
	list := probeLists.Get().(*[]probe)
	probes := vector.Grow(*list, len(c.segments))
	defer func() {
		for i := range probes {
			probes[i] = probe{copies: probes[i].copies}
		}
		*list = probes
		probeLists.Put(list)
	}()
	for i, s := range c.segments {
		if err := s.open(); err != nil {
			return err
		}
		probes[i].segment = s
	}
	var hashes [lookupGroup]uint32
	for first := 0; first < keys.Len(); first += lookupGroup {
		group := hashes[:min(lookupGroup, keys.Len()-first)]
		for j := range group {
			group[j] = hashKey(keys.At(first + j))
		}
		for p := range probes {
			probes[p].aim(group)
		}
		for p := range probes {
			probes[p].fetch(group)
		}
		for j, hash := range group {
			if c.mode == Replace {
				err = emitNewest(probes, j, hash, keys.At(first+j), first+j, fn)
			} else {
				err = emitSums(probes, j, hash, keys.At(first+j), first+j, fn)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func emitNewest(probes []probe, slot int, hash uint32, key []byte, i int, fn func(int, []byte, int64) error) error {
	for p := len(probes) - 1; p >= 0; p-- {
		pr := &probes[p]
		switch err := pr.seek(slot, hash, key); {
		case err != nil:
			return err
		case pr.found && pr.weight == 0:
			return nil
		case pr.found:
			return fn(i, pr.value, pr.weight)
		}
	}
	return nil
}

// emitSums merges the values of a key, which each segment holds in order.
func emitSums(probes []probe, slot int, hash uint32, key []byte, i int, fn func(int, []byte, int64) error) error {
	for p := range probes {
		if err := probes[p].seek(slot, hash, key); err != nil {
			return err
		}
	}
	for {
		least := -1
		for p := range probes {
			if probes[p].found && (least < 0 || bytes.Compare(probes[p].value, probes[least].value) < 0) {
				least = p
			}
		}
		if least < 0 {
			return nil
		}
		value, weight := probes[least].value, int64(0)
		for p := least; p < len(probes); p++ {
			if pr := &probes[p]; p == least || pr.found && bytes.Equal(pr.value, value) {
				weight += pr.weight
				if err := pr.next(hash, key); err != nil {
					return err
				}
			}
		}
		if weight != 0 {
			if err := fn(i, value, weight); err != nil {
				return err
			}
		}
	}
}

// probe looks keys up in one segment.
type probe struct {
	entry // under the present key, if found
	found bool
	rest  []byte

	segment *segment
	ids     [lookupGroup]blockID
	blocks  [lookupGroup][]byte
	copies  [lookupGroup][]byte // buffers for blocks that are read from the file

	// Keys in hash order meet the same block many times running.
	lastID  blockID
	last    []byte
	checked map[blockID][]byte // the large blocks
}

// aim starts loading the offsets that fetch will read.
func (p *probe) aim(hashes []uint32) {
	for _, hash := range hashes {
		_, sh, block := p.segment.blockOf(hash)
		prefetch(sh.data[4*block:][:8])
	}
}

func (p *probe) fetch(hashes []uint32) {
	if p.segment.prefersPeek(hashes) {
		p.last = nil // it may lie in one of the copies
		for j, hash := range hashes {
			p.ids[j], p.blocks[j] = p.segment.peek(hash, &p.copies[j])
		}
		return
	}
	for j, hash := range hashes {
		id, block := p.segment.locate(hash)
		p.ids[j], p.blocks[j] = id, block
		prefetch(block[:min(len(block), 3*blockTarget)])
	}
}

// seek moves to the first entry under key, whose block was fetched into slot.
func (p *probe) seek(slot int, hash uint32, key []byte) error {
	if id := p.ids[slot]; p.last == nil || id != p.lastID {
		entries, err := p.check(id, p.blocks[slot])
		if err != nil {
			return err
		}
		p.lastID, p.last = id, entries
	}
	p.rest = p.last
	return p.next(hash, key)
}

func (p *probe) check(id blockID, block []byte) (entries []byte, err error) {
	if len(block) < largeBlock {
		return p.segment.check(id, block)
	}
	if entries = p.checked[id]; entries == nil {
		if p.checked == nil {
			p.checked = map[blockID][]byte{}
		}
		entries, err = p.segment.check(id, block)
		p.checked[id] = entries
	}
	return entries, err
}

// next moves to the next entry under key.
func (p *probe) next(hash uint32, key []byte) error {
	p.found = false
	for rest := p.rest; len(rest) > 0; {
		size := entrySize(rest)
		if size > len(rest) {
			return p.segment.damaged(malformedEntry)
		}
		if stored := binary.LittleEndian.Uint32(rest); stored > hash {
			break
		} else if stored == hash && p.parse(rest) > 0 && bytes.Equal(p.key, key) {
			p.found, p.rest = true, rest[size:]
			break
		}
		rest = rest[size:]
	}
	return nil
}
