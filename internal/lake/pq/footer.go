package pq

import (
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

// The structures in this file are the ones that a file has by the thousand. The
// library's decoder works by reflection, and would take most of a small read's time.
// Fields go by their ids in parquet.thrift.

// splitFooter reads the row groups of a footer, and returns it without them.
func splitFooter(footer []byte) (groups []RowGroup, rest []byte, err error) {
	const rowGroups = 4
	w := footerWalk{thriftWalk: thriftWalk{rest: footer}}
	w.fields(1<<rowGroups, func(id int, kind byte) bool {
		if id != rowGroups {
			return false
		}
		before := footer[:len(footer)-len(w.rest)]
		groups = groups[:0]
		w.structs(kind, func() { groups = append(groups, w.rowGroup()) })
		rest = slices.Concat(before, []byte{compactStruct}, w.rest) // an empty list
		return true
	})
	return groups, rest, w.err
}

type footerWalk struct {
	thriftWalk
	leaves int    // the chunks of the last row group
	bounds []byte // room for copies of statistics, which must not keep the footer alive
}

func (w *footerWalk) rowGroup() RowGroup {
	g := RowGroup{chunks: make([]chunk, 0, w.leaves)}
	w.fields(1<<1|1<<3, func(id int, kind byte) bool {
		switch id {
		case 1:
			w.structs(kind, func() { g.chunks = append(g.chunks, w.chunk()) })
		case 3:
			g.Rows = w.int64(kind)
		default:
			return false
		}
		return true
	})
	w.leaves = len(g.chunks)
	return g
}

func (w *footerWalk) chunk() (c chunk) {
	w.fields(1<<3, func(id int, kind byte) bool {
		switch id {
		case 1:
			c.external = len(w.binary(kind)) > 0
		case 3:
			w.expect(kind, compactStruct)
			w.chunkMetadata(&c)
		case 4:
			c.offsetIndex.start = w.int64(kind)
		case 5:
			c.offsetIndex.end = int64(w.int32(kind))
		case 6:
			c.columnIndex.start = w.int64(kind)
		case 7:
			c.columnIndex.end = int64(w.int32(kind))
		default:
			return false
		}
		return true
	})
	c.offsetIndex.end += c.offsetIndex.start
	c.columnIndex.end += c.columnIndex.start
	return c
}

func (w *footerWalk) chunkMetadata(c *chunk) {
	var (
		physical                format.Type
		size, start, dictionary int64
		least, greatest         []byte
	)
	w.fields(1<<1|1<<4|1<<5|1<<6|1<<7|1<<9, func(id int, kind byte) bool {
		switch id {
		case 1:
			physical = format.Type(w.int32(kind))
		case 4:
			c.codec = format.CompressionCodec(w.int32(kind))
		case 5:
			c.values = w.int64(kind)
		case 6:
			c.uncompressed = w.int64(kind)
		case 7:
			size = w.int64(kind)
		case 9:
			start = w.int64(kind)
		case 11:
			dictionary = w.int64(kind)
		case 12:
			w.expect(kind, compactStruct)
			c.nulls, least, greatest = w.statistics()
		default:
			return false
		}
		return true
	})
	if dictionary > 0 && (dictionary < start || start == 0) {
		start = dictionary
	}
	c.pages = extent{start, start + size}
	if physical != format.ByteArray && len(least) <= wideBytes && len(greatest) <= wideBytes {
		c.min, c.max = w.keep(least), w.keep(greatest)
	}
}

// statistics leaves the deprecated bounds alone: old writers ordered them wrongly.
func (w *footerWalk) statistics() (nulls int64, least, greatest []byte) {
	w.fields(0, func(id int, kind byte) bool {
		switch id {
		case 3:
			nulls = w.int64(kind)
		case 5:
			greatest = w.binary(kind)
		case 6:
			least = w.binary(kind)
		default:
			return false
		}
		return true
	})
	return nulls, least, greatest
}

func (w *footerWalk) keep(bound []byte) []byte {
	if len(w.bounds) < len(bound) {
		w.bounds = make([]byte, 32*wideBytes)
	}
	n := copy(w.bounds, bound)
	bound, w.bounds = w.bounds[:n:n], w.bounds[n:]
	return bound
}

// decodeLocations appends the pages of an offset index to pages.
func decodeLocations(pages []format.PageLocation, index []byte) ([]format.PageLocation, error) {
	w := thriftWalk{rest: index}
	w.fields(1<<1, func(id int, kind byte) bool {
		if id == 1 {
			w.structs(kind, func() { pages = append(pages, w.location()) })
		}
		return id == 1
	})
	return pages, w.err
}

func (w *thriftWalk) location() (page format.PageLocation) {
	w.fields(1<<1|1<<2|1<<3, func(id int, kind byte) bool {
		switch id {
		case 1:
			page.Offset = w.int64(kind)
		case 2:
			page.CompressedPageSize = w.int32(kind)
		case 3:
			page.FirstRowIndex = w.int64(kind)
		default:
			return false
		}
		return true
	})
	return page
}

// decodeHeader sets h to what reading needs of the page header at the start of
// data, and returns the header's length.
func decodeHeader(h *format.PageHeader, data []byte) (int, error) {
	*h = format.PageHeader{}
	w := thriftWalk{rest: data}
	w.fields(1<<1|1<<2|1<<3, func(id int, kind byte) bool {
		var f [7]int32
		switch id {
		case 1:
			h.Type = format.PageType(w.int32(kind))
		case 2:
			h.UncompressedPageSize = w.int32(kind)
		case 3:
			h.CompressedPageSize = w.int32(kind)
		case 4:
			h.CRC = w.int32(kind)
		case 5:
			w.leadingInts(kind, f[:4])
			h.DataPageHeader.Valid, h.DataPageHeader.V = true, format.DataPageHeader{
				NumValues: f[0], Encoding: format.Encoding(f[1]),
				DefinitionLevelEncoding: format.Encoding(f[2]), RepetitionLevelEncoding: format.Encoding(f[3]),
			}
		case 7:
			w.leadingInts(kind, f[:2])
			h.DictionaryPageHeader.Valid, h.DictionaryPageHeader.V = true, format.DictionaryPageHeader{NumValues: f[0], Encoding: format.Encoding(f[1])}
		case 8:
			v2 := format.DataPageHeaderV2{}
			v2.IsCompressed.V, v2.IsCompressed.Valid = w.leadingInts(kind, f[:6])
			v2.NumValues, v2.Encoding = f[0], format.Encoding(f[3])
			v2.DefinitionLevelsByteLength, v2.RepetitionLevelsByteLength = f[4], f[5]
			h.DataPageHeaderV2.Valid, h.DataPageHeaderV2.V = true, v2
		default:
			return false
		}
		return true
	})
	return len(data) - len(w.rest), w.err
}

// leadingInts reads a structure that starts with required integers. It returns
// the field that follows them, if that is a boolean.
func (w *thriftWalk) leadingInts(kind byte, ints []int32) (truth, said bool) {
	w.expect(kind, compactStruct)
	w.fields(2<<len(ints)-2, func(id int, kind byte) bool {
		if 1 <= id && id <= len(ints) {
			ints[id-1] = w.int32(kind)
			return true
		}
		if id == len(ints)+1 && (kind == compactTrue || kind == compactFalse) {
			truth, said = kind == compactTrue, true
		}
		return false
	})
	return truth, said
}
