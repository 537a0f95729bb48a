package pq

import (
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"sort"

	"github.com/parquet-go/parquet-go/format"

	"github.com/mvd/mvd/internal/simd"
	"github.com/mvd/mvd/internal/vector"
)

const (
	// headerGuess is enough for a page header without long statistics.
	headerGuess = 64
	// headerAhead is read beyond a page, to have the next header at hand.
	headerAhead = 512
	// A chunk of up to smallChunk bytes is fetched together with its neighbours.
	smallChunk = 32 << 10
	// A page larger than trustedBytes is believed only if the footer agrees.
	trustedBytes = 4 << 20
	// maxPageRows bounds the map of a page's NULLs at 32 MB.
	maxPageRows = 1 << 28
	// maxPageBytes bounds a page once it is decompressed, and again once it is PLAIN.
	maxPageBytes = 1 << 30

	oldDictionary = format.PlainDictionary //nolint:staticcheck // deprecated, and still written
	oldLevels     = format.BitPacked       //nolint:staticcheck // likewise
)

// pageByPage reports whether each page is fetched when it is wanted. A local read
// costs little but its copying, so this spares the pages that are passed over, and
// leaves the others in the processor's cache for decoding.
func (c *cursor) pageByPage() bool { return !c.rd.distant && c.chunk.pages.len() > smallChunk }

// planReads lists the parts of the chunk that the rows are expected to need.
func (c *cursor) planReads(rows Rows) {
	all := c.chunk.pages
	if c.pageByPage() {
		return
	}
	if len(c.locations) == 0 {
		// Pages must be walked from the start, but only as far as the last row.
		share := float64(rows[len(rows)-1].End) / float64(c.groupRows)
		all.end = min(all.end, all.start+int64(math.Ceil(share*float64(all.len())))+windowBytes/8)
		c.plan = append(c.plan, all)
		return
	}
	if first := c.locations[0].Offset; first > all.start {
		c.plan = append(c.plan, extent{all.start, first})
	}
	for i, page := range c.locations {
		in := pageRows(c.locations, i, c.groupRows)
		if rows = rows.after(in.Start); len(rows) > 0 && rows[0].Start < in.End {
			c.plan = append(c.plan, extent{page.Offset, page.Offset + int64(page.CompressedPageSize)})
		}
	}
	c.plan = merge(c.plan, c.rd.gap())
}

// bytesAt returns at least n padded bytes of the chunk, which has them. They are
// valid until the next call.
func (c *cursor) bytesAt(offset int64, n int) ([]byte, error) {
	end := c.chunk.pages.end
	b := c.rd.from(offset)
	if len(b) < n {
		b = c.window.from(offset)
	}
	if len(b) >= n {
		return b[:min(len(b), int(end-offset))], nil
	}
	ahead := int64(windowBytes / 8)
	if c.pageByPage() {
		ahead = int64(n + headerAhead)
	} else if i := sort.Search(len(c.plan), func(i int) bool { return c.plan[i].end > offset }); i < len(c.plan) && c.plan[i].start <= offset {
		ahead = min(c.plan[i].end-offset, windowBytes)
	}
	c.window = segment{offset, padded(c.window.data, max(n, int(min(ahead, end-offset))))}
	return c.window.data, c.rd.fill(c.window)
}

// header reads the page header at offset, and returns where the page's body is.
// The header is valid until the Reader's next one.
func (c *cursor) header(offset int64) (*format.PageHeader, extent, error) {
	h, left := &c.rd.scratch.header, int(c.chunk.pages.end-offset)
	if left <= 0 {
		return nil, extent{}, errors.New("its pages hold fewer rows than its row group")
	}
	for want := 1; ; {
		b, err := c.bytesAt(offset, want)
		if err != nil {
			return nil, extent{}, err
		}
		n, err := decodeHeader(h, b)
		if errors.Is(err, errTruncated) && len(b) < left {
			want = min(2*len(b)+headerGuess, left)
			continue
		}
		if err == nil && (h.CompressedPageSize < 0 || h.UncompressedPageSize < 0 || int(h.CompressedPageSize) > left-n) {
			err = errMalformed
		}
		if err != nil {
			return nil, extent{}, fmt.Errorf("page header at byte %d: %w", offset, err)
		}
		return h, extent{offset + int64(n), offset + int64(n) + int64(h.CompressedPageSize)}, nil
	}
}

// seekPage loads the page that holds row, which lies after the current page.
// Unless pagesHoldRows, it counts levels in place of rows.
func (c *cursor) seekPage(row int64) error {
	expected, limit := int64(-1), c.groupRows
	if !c.pagesHoldRows() {
		limit = c.chunk.values
	}
	if pages := c.locations; len(pages) > 0 {
		i := sort.Search(len(pages), func(i int) bool { return pages[i].FirstRowIndex > row }) - 1
		in := pageRows(pages, i, c.groupRows)
		c.next, c.page.End, expected = pages[i].Offset, in.Start, in.End-in.Start
	}
	for {
		at := c.next
		h, body, err := c.header(at)
		if err != nil {
			return err
		}
		c.next = body.end
		var n int64
		switch {
		case h.Type == format.DataPage && h.DataPageHeader.Valid:
			n = int64(h.DataPageHeader.V.NumValues)
		case h.Type == format.DataPageV2 && h.DataPageHeaderV2.Valid:
			n = int64(h.DataPageHeaderV2.V.NumValues)
		case h.Type == format.DictionaryPage && at == c.chunk.pages.start:
			if c.role == asLevels || c.pageByPage() {
				continue
			}
			// It is at hand now, and may not be when a data page asks for it.
			if err := c.loadDictionary(h, body); err != nil {
				return err
			}
			continue
		case h.Type == format.IndexPage:
			continue
		default:
			n = -1
		}
		count := n
		if !c.column.flat && expected >= 0 && n >= expected {
			n = expected
		}
		if n < 0 || count > min(maxPageRows, c.chunk.values) || n > limit-c.page.End || expected >= 0 && n != expected {
			return fmt.Errorf("page header at byte %d: %w", at, errMalformed)
		}
		c.page = Range{c.page.End, c.page.End + n}
		if c.row = c.page.Start; row < c.page.End {
			return c.loadPage(h, body, int(count))
		}
	}
}

// body returns a page's stored bytes, after checking them if it has a checksum.
func (c *cursor) body(h *format.PageHeader, at extent) ([]byte, error) {
	if at.len() == 0 {
		return make([]byte, 0, padding), nil
	}
	b, err := c.bytesAt(at.start, at.len())
	if err != nil {
		return nil, err
	}
	if b = b[:at.len()]; h.CRC != 0 && crc32.ChecksumIEEE(b) != uint32(h.CRC) {
		return nil, fmt.Errorf("the page at byte %d fails its checksum", at.start)
	}
	return b, nil
}

// inflate decompresses src, using the memory of *buf.
func (c *cursor) inflate(buf *[]byte, src []byte, size int) ([]byte, error) {
	if c.chunk.codec == format.Uncompressed || size == 0 {
		return src[:min(len(src), max(size, 0))], nil
	}
	if size < 0 || size > trustedBytes && int64(size) > c.chunk.uncompressed {
		return nil, errors.New("a page claims more bytes than its column has")
	}
	if size > maxPageBytes {
		return nil, tooLarge("a page", maxPageBytes)
	}
	*buf = padded(*buf, size)
	return *buf, c.rd.codecs.decompress(c.chunk.codec, *buf, src)
}

// loadPage readies a data page of n values, NULLs included, for reading from its start.
func (c *cursor) loadPage(h *format.PageHeader, at extent, n int) error {
	// Reading the dictionary reuses the header and the window, so it comes first.
	page := *h
	encoding := page.DataPageHeader.V.Encoding
	if page.Type == format.DataPageV2 {
		encoding = page.DataPageHeaderV2.V.Encoding
	}
	if isDictionary(encoding) && !c.hasDictionary && c.role != asLevels {
		if err := c.findDictionary(); err != nil {
			return err
		}
	}
	data, err := c.body(&page, at)
	if err != nil {
		return err
	}
	c.nulls.count = 0
	if page.Type == format.DataPageV2 {
		data, err = c.levelsV2(&page, data, n)
	} else {
		data, err = c.levelsV1(&page, data, n)
	}
	if err != nil || n == c.nulls.count || c.role == asLevels {
		return err
	}
	return c.setValues(data, encoding, n-c.nulls.count)
}

func isDictionary(e format.Encoding) bool {
	return e == format.RLEDictionary || e == oldDictionary
}

// levelsV1 reads the NULLs of a page and returns its values.
func (c *cursor) levelsV1(h *format.PageHeader, data []byte, rows int) ([]byte, error) {
	data, err := c.inflate(&c.inflated, data, int(h.UncompressedPageSize))
	switch {
	case err != nil:
		return nil, err
	case c.deep():
		return c.deepLevelsV1(&h.DataPageHeader.V, data, rows)
	case c.column.def == 0:
		return data, nil
	}
	switch h.DataPageHeader.V.DefinitionLevelEncoding {
	case format.RLE:
		if levels, values, ok := nextString(data, 0); ok {
			return values, c.nulls.decode(levels, rows)
		}
	case oldLevels:
		if levels, values, ok := nextString(data, (rows+7)>>3); ok {
			c.nulls.decodeLegacy(levels, rows)
			return values, nil
		}
	}
	return nil, errLevels
}

// levelsV2 is levelsV1 for a page whose levels lie outside its compression.
func (c *cursor) levelsV2(h *format.PageHeader, data []byte, rows int) ([]byte, error) {
	v2 := &h.DataPageHeaderV2.V
	start := int(v2.RepetitionLevelsByteLength)
	end := start + int(v2.DefinitionLevelsByteLength)
	if start < 0 || end < start || end > len(data) {
		return nil, errLevels
	}
	var err error
	if c.deep() {
		err = c.deepLevelsV2(data[:start], data[start:end], rows)
	} else if c.column.def > 0 {
		err = c.nulls.decode(data[start:end], rows)
	}
	if err != nil || c.role == asLevels {
		return nil, err
	}
	if compressed, said := v2.IsCompressed.Get(); said && !compressed {
		return data[end:], nil
	}
	return c.inflate(&c.inflated, data[end:], int(h.UncompressedPageSize)-end)
}

// setValues readies the n values of a page that are not NULL.
func (c *cursor) setValues(data []byte, encoding format.Encoding, n int) (err error) {
	c.coded = true
	switch {
	case isDictionary(encoding):
		if len(data) == 0 || data[0] > 32 {
			return errors.New("a page's dictionary codes are malformed")
		}
		c.codes = runs{rest: data[1:], width: int(data[0])}
		return nil
	case c.conv.source == boolean && encoding == format.Plain:
		c.codes = runs{packed: data, width: 1, left: 8 * len(data)}
		return nil
	case c.conv.source == boolean && encoding == format.RLE:
		rest, _, _ := nextString(data, 0)
		c.codes = runs{rest: rest, width: 1}
		return nil
	case encoding != format.Plain:
		if c.transcoded, err = c.rd.scratch.transcode(c.transcoded, data, encoding, c.column, n); err != nil {
			return err
		}
		data = c.transcoded
	}
	c.coded = false
	c.plain, err = c.plainValues(data, n)
	return err
}

// plainValues checks that data can hold n PLAIN values, and returns them in the
// form that the conversion reads.
func (c *cursor) plainValues(data []byte, n int) (_ []byte, err error) {
	if n < 0 {
		return nil, errMalformed
	}
	if c.conv.source == varDecimal {
		c.widened, err = c.conv.widenDecimals(c.widened[:0], data, n)
		return c.widened, err
	}
	least := c.conv.width
	if least == 0 {
		least = 4 // a length
	}
	if n*least > len(data) {
		return nil, errTooFewValues
	}
	return data, nil
}

// findDictionary loads the dictionary page, which a jump has passed over.
func (c *cursor) findDictionary() error {
	h, body, err := c.header(c.chunk.pages.start)
	if err != nil {
		return err
	}
	return c.loadDictionary(h, body)
}

func (c *cursor) loadDictionary(h *format.PageHeader, at extent) error {
	d, ok := h.DictionaryPageHeader.Get()
	if !ok || h.Type != format.DictionaryPage || c.conv.source == boolean || d.Encoding != format.Plain && d.Encoding != oldDictionary {
		return errors.New("its dictionary page is missing or malformed")
	}
	data, err := c.body(h, at)
	if err != nil {
		return err
	}
	if data, err = c.inflate(&c.rd.scratch.bytes, data, int(h.UncompressedPageSize)); err != nil {
		return err
	}
	n := int(d.NumValues)
	if data, err = c.plainValues(data, n); err != nil {
		return err
	}
	c.hasDictionary = true
	switch c.layout {
	case vector.BytesLayout:
		size := n * c.conv.width
		if size == 0 {
			size = len(data) - 4*n
		}
		c.dictStrings = &vector.Strings{Data: make([]byte, 0, size), Ends: make([]int, 0, n)}
		_, err = c.appendStrings(c.dictStrings, data, n)
		return err
	case vector.WideLayout:
		c.dictWides = vector.Grow(c.dictWides, n)
		return c.conv.wides(c.dictWides, data)
	default:
		return c.setIntDictionary(data, n)
	}
}

func (c *cursor) setIntDictionary(data []byte, n int) error {
	s := &c.rd.scratch
	s.ints = vector.Grow(s.ints, n)
	if err := c.conv.ints(s.ints, data); err != nil {
		return err
	}
	c.dictNarrow, c.dictInts = c.dictNarrow[:0], c.dictInts[:0]
	if simd.Magnitude(s.ints) <= math.MaxInt32 {
		c.dictNarrow = vector.Grow(c.dictNarrow, n)
		simd.Narrow(c.dictNarrow, s.ints)
	} else {
		c.dictInts, s.ints = s.ints, c.dictInts
	}
	return nil
}
