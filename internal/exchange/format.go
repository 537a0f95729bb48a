package exchange

import (
	"encoding/binary"
	"hash/crc32"
)

// A parcel is a section for each share, then a table of the sections:
//
//	section    the bytes of its items, then its directory
//	directory  for each item: size (8), CRC (4), the name's length (4), name
//	table      for each share: the items' size (8), the directory's size (8) and CRC (4); then a CRC (4)
//
// Numbers are little-endian, and every CRC is CRC-32C. The table's also covers the
// parcel's name and format, so each byte is vouched for by a chain that starts at the [Ref].
const (
	format       = "mvd exchange 1:"
	entryBytes   = 16
	sectionBytes = 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

func tableBytes(shares int) int64 { return int64(shares)*sectionBytes + crc32.Size }

// section is a line of the table. Its items lie from start, and its directory from middle to end.
type section struct {
	start, middle, end int64
	sum                uint32
}

// item is a line of a directory.
type item struct {
	name       string
	start, end int64
	sum        uint32
}

func appendSection(table []byte, s section) []byte {
	table = binary.LittleEndian.AppendUint64(table, uint64(s.middle-s.start))
	table = binary.LittleEndian.AppendUint64(table, uint64(s.end-s.middle))
	return binary.LittleEndian.AppendUint32(table, s.sum)
}

// parseTable reads a table, less its CRC. The sections must take up size bytes.
func parseTable(table []byte, size int64) (sections []section, ok bool) {
	var at int64
	for ; len(table) >= sectionBytes; table = table[sectionBytes:] {
		items, directory := binary.LittleEndian.Uint64(table), binary.LittleEndian.Uint64(table[8:])
		if left := uint64(size - at); items > left || directory > left-items {
			return nil, false
		}
		s := section{at, at + int64(items), at + int64(items+directory), binary.LittleEndian.Uint32(table[16:])}
		sections, at = append(sections, s), s.end
	}
	return sections, at == size
}

func appendItem(directory []byte, it item) []byte {
	directory = binary.LittleEndian.AppendUint64(directory, uint64(it.end-it.start))
	directory = binary.LittleEndian.AppendUint32(directory, it.sum)
	directory = binary.LittleEndian.AppendUint32(directory, uint32(len(it.name)))
	return append(directory, it.name...)
}

// parseDirectory reads the directory of s.
func parseDirectory(directory []byte, s section) (items []item, ok bool) {
	at := s.start
	for len(directory) >= entryBytes {
		size, length := binary.LittleEndian.Uint64(directory), binary.LittleEndian.Uint32(directory[12:])
		rest := directory[entryBytes:]
		if size > uint64(s.middle-at) || uint64(length) > uint64(len(rest)) {
			return nil, false
		}
		it := item{string(rest[:length]), at, at + int64(size), binary.LittleEndian.Uint32(directory[8:])}
		items, at, directory = append(items, it), it.end, rest[length:]
	}
	return items, len(directory) == 0 && at == s.middle
}
