package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"
)

// Mode says how entries with the same key combine.
type Mode uint8

// The modes. The numbers are stored.
const (
	// Sum adds the weights of equal keys and values, and drops those that reach zero.
	Sum Mode = iota
	// Replace keeps the newest entry of each key. A weight of zero removes the key.
	Replace
)

// hashKey is part of the state format.
func hashKey(key []byte) uint32 { return uint32(xxh3.Hash(key) >> 32) }

// log2 rounds down, and is 0 for 0.
func log2(n int) uint { return uint(bits.Len(uint(n|1)) - 1) }

// hashRange is a closed range of hashes.
type hashRange struct{ first, last uint32 }

func (r hashRange) holds(hash uint32) bool { return hash-r.first <= r.last-r.first }

// prefixRange returns the hashes whose first n bits are prefix.
func prefixRange(prefix int, n uint) hashRange {
	first := uint32(prefix) << (32 - n)
	return hashRange{first, first | ^uint32(0)>>n}
}

type entry struct {
	hash       uint32
	weight     int64
	key, value []byte
}

const (
	// shortHead is what precedes the key when every varint is one byte, as most are.
	shortHead = 7
	longHead  = 4 + 3*binary.MaxVarintLen64
)

func zigzag(weight int64) uint64 { return uint64(weight<<1) ^ uint64(weight>>63) }

// packHead returns a short head, with a byte to spare.
func packHead(hash uint32, key, value []byte, zigzag uint64) uint64 {
	return uint64(hash) | uint64(len(key))<<32 | uint64(len(value))<<40 | zigzag<<48
}

func appendEntry(dst []byte, hash uint32, key, value []byte, weight int64) []byte {
	zigzag := zigzag(weight)
	if uint64(len(key)|len(value))|zigzag < 0x80 {
		dst = binary.LittleEndian.AppendUint64(dst, packHead(hash, key, value, zigzag))[:len(dst)+shortHead]
	} else {
		dst = binary.LittleEndian.AppendUint32(dst, hash)
		dst = binary.AppendUvarint(dst, uint64(len(key)))
		dst = binary.AppendUvarint(dst, uint64(len(value)))
		dst = binary.AppendUvarint(dst, zigzag)
	}
	return append(append(dst, key...), value...)
}

// parse reads the entry at the start of b, and returns its size, or 0 if it is malformed.
func (e *entry) parse(b []byte) int {
	if len(b) < shortHead {
		return 0
	}
	head, keyLen, valueLen, zigzag := shortHead, int(b[4]), int(b[5]), uint64(b[6])
	if b[4]|b[5]|b[6] >= 0x80 {
		if head, keyLen, valueLen, zigzag = parseLongHead(b); head == 0 {
			return 0
		}
	}
	size := head + keyLen + valueLen
	if size > len(b) {
		return 0
	}
	e.hash, e.weight = binary.LittleEndian.Uint32(b), unzigzag(zigzag)
	e.key, e.value = b[head:head+keyLen], b[head+keyLen:size]
	return size
}

func unzigzag(u uint64) int64 { return int64(u>>1) ^ -int64(u&1) }

func parseLongHead(b []byte) (head, keyLen, valueLen int, zigzag uint64) {
	var fields [3]uint64
	head = 4
	for i := range fields {
		field, width := binary.Uvarint(b[head:])
		if width <= 0 {
			return 0, 0, 0, 0
		}
		fields[i], head = field, head+width
	}
	if max(fields[0], fields[1]) > uint64(len(b)) {
		return 0, 0, 0, 0
	}
	return head, int(fields[0]), int(fields[1]), fields[2]
}

// entrySize returns the size of the entry at the start of b. That of a
// malformed one is greater than len(b).
func entrySize(b []byte) int {
	if len(b) >= shortHead && b[4]|b[5]|b[6] < 0x80 {
		return shortHead + int(b[4]) + int(b[5])
	}
	return longEntrySize(b)
}

func longEntrySize(b []byte) int {
	var e entry
	if size := e.parse(b); size > 0 {
		return size
	}
	return len(b) + 1
}

// compare orders entries, and gives 0 for those that the mode combines.
func (m Mode) compare(a, b *entry) int {
	if a.hash != b.hash {
		return cmp.Compare(a.hash, b.hash)
	}
	if order := bytes.Compare(a.key, b.key); order != 0 || m == Replace {
		return order
	}
	return bytes.Compare(a.value, b.value)
}

// tally counts the entries of a segment and their weights.
type tally struct {
	Entries  int64 `json:"entries"`
	Positive int64 `json:"positive,omitempty"`
	Negative int64 `json:"negative,omitempty"` // a magnitude
}

func (t *tally) count(weight int64) {
	t.Entries++
	t.Positive += max(weight, 0)
	t.Negative -= min(weight, 0)
}

func (t *tally) add(u tally) {
	t.Entries += u.Entries
	t.Positive += u.Positive
	t.Negative += u.Negative
}
