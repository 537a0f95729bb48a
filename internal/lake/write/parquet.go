package write

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/bits"
	"runtime"
	"slices"
	"strings"
	"sync"

	iceio "github.com/apache/iceberg-go/io"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/vector"
)

// maxDictionaryBytes is the size past which a chunk goes on in plain encoding.
const maxDictionaryBytes = 1 << 20

var codecs = map[string]compress.Codec{
	"zstd": &parquet.Zstd, "snappy": &parquet.Snappy, "gzip": &parquet.Gzip, "brotli": &parquet.Brotli, "uncompressed": &parquet.Uncompressed,
}

func codecOf(properties map[string]string) compress.Codec {
	if codec := codecs[strings.ToLower(properties[codecKey])]; codec != nil {
		return codec
	}
	return &parquet.Zstd
}

// parquetFile is a Parquet file being written, a page of every column at a time.
type parquetFile struct {
	path    string
	out     *output
	writer  *parquet.GenericWriter[any]
	columns []*branch
	leaves  []*parquetColumn

	noPageIndex, fixedDecimals bool
}

type parquetColumn struct {
	column
	physical parquet.Type
	stats    statistics
	nested   bool

	// The page in hand. Only a nested column has levels, one pair for each value.
	page   *vector.Vector
	levels []levels
}

// output counts what is written, and can hold back the end of the file.
type output struct {
	file    io.WriteCloser
	buffer  *bufio.Writer
	size    int64
	holding bool
	held    []byte
}

func (o *output) Write(p []byte) (int, error) {
	if o.holding {
		o.held = append(o.held, p...)
		return len(p), nil
	}
	o.size += int64(len(p))
	return o.buffer.Write(p)
}

// orderedGroup is a group whose fields keep their order; parquet.Group sorts them.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

func (g *orderedGroup) add(name string, node parquet.Node) {
	if g.Group == nil {
		g.Group = parquet.Group{}
	}
	g.Group[name] = node
	g.fields = append(g.fields, parquet.Group{name: node}.Fields()...)
}

// createParquet starts a file. Its first page decides each flat column's encoding.
func createParquet(fs iceio.WriteFileIO, path string, columns []column, firstPage []*vector.Vector, o Options, properties map[string]string) (*parquetFile, error) {
	f := &parquetFile{path: path, noPageIndex: o.NoPageIndex, fixedDecimals: o.FixedDecimals}
	var root orderedGroup
	for i, c := range columns {
		shredding, err := parseShredding(properties[shredKeyPrefix+c.Name])
		if err != nil {
			return nil, err
		}
		b, node := f.branch(c, levels{}, shredding, firstPage[i])
		if f.columns = append(f.columns, b); node != nil {
			root.add(c.Name, node)
		}
	}
	file, err := fs.Create(path)
	if err != nil {
		return nil, err
	}
	f.out = &output{file: file, buffer: bufio.NewWriterSize(file, 32<<10)}
	// Pages are cut by row count, in writePage. The buffer size is only where buffers start.
	f.writer = parquet.NewGenericWriter[any](f.out, parquet.NewSchema("table", root), parquet.Compression(codecOf(properties)),
		parquet.DataPageVersion(1), parquet.PageBufferSize(1<<10), parquet.WriteBufferSize(0),
		parquet.DictionaryMaxBytes(maxDictionaryBytes))
	return f, nil
}

func leafOf(t vector.Type, fixedDecimals bool) parquet.Node {
	switch t.Kind {
	case vector.Bool:
		return parquet.Leaf(parquet.BooleanType)
	case vector.Int:
		return parquet.Leaf(parquet.Int32Type)
	case vector.BigInt:
		return parquet.Leaf(parquet.Int64Type)
	case vector.Float:
		return parquet.Leaf(parquet.FloatType)
	case vector.Double:
		return parquet.Leaf(parquet.DoubleType)
	case vector.Decimal:
		physical := parquet.Int64Type
		if fixedDecimals || t.Precision > vector.MaxNarrowDigits {
			physical = parquet.FixedLenByteArrayType(int(math.Ceil((float64(t.Precision)*math.Log2(10) + 1) / 8)))
		} else if t.Precision <= 9 {
			physical = parquet.Int32Type
		}
		return parquet.Decimal(int(t.Scale), int(t.Precision), physical)
	case vector.String:
		return parquet.String()
	case vector.UUID:
		return parquet.UUID()
	case vector.Date:
		return parquet.Date()
	case vector.Time:
		return parquet.TimeAdjusted(parquet.Microsecond, false)
	case vector.Timestamp, vector.TimestampTZ:
		return parquet.TimestampAdjusted(parquet.Microsecond, t.Kind == vector.TimestampTZ)
	case vector.TimestampNS, vector.TimestampTZNS:
		return parquet.TimestampAdjusted(parquet.Nanosecond, t.Kind == vector.TimestampTZNS)
	case vector.Geometry:
		return parquet.Geometry("")
	case vector.Geography:
		return parquet.Geography("", format.Spherical)
	default:
		return parquet.Leaf(parquet.ByteArrayType)
	}
}

// dictionaryPays reports whether v's distinct values and its indexes into them
// are smaller than its values in plain encoding.
func dictionaryPays(v *vector.Vector, physical parquet.Type) bool {
	if physical.Kind() == parquet.Boolean {
		return false
	}
	distinct := map[string]struct{}{}
	var key []byte
	var values, plain, dictionary int
	for i := range v.Len() {
		if v.IsNull(i) {
			continue
		}
		size := physical.EstimateSize(1)
		if physical.Kind() == parquet.ByteArray {
			size = 4 + len(v.Bytes(i))
		}
		values, plain = values+1, plain+size
		key = vector.AppendValue(key[:0], v, i)
		if _, seen := distinct[string(key)]; !seen {
			distinct[string(key)] = struct{}{}
			dictionary += size
		}
	}
	return dictionary+values*bits.Len(uint(len(distinct)))/8 < plain
}

// writePage writes one page of each column, large pages side by side.
func (f *parquetFile) writePage(page []*vector.Vector) error {
	for i, b := range f.columns {
		if err := b.take(page[i]); err != nil {
			return err
		}
	}
	var group errgroup.Group
	group.SetLimit(min(runtime.GOMAXPROCS(0), 1+page[0].Len()/4096))
	for i, w := range f.writer.ColumnWriters() {
		group.Go(func() (err error) {
			defer fault.Recover(&err)
			scratch := valuePool.Get().(*[]parquet.Value)
			defer valuePool.Put(scratch)
			leaf := f.leaves[i]
			*scratch = vector.Grow(*scratch, leaf.page.Len())
			leaf.convert(*scratch, leaf.page, i)
			for j, l := range leaf.levels {
				(*scratch)[j] = (*scratch)[j].Level(l.repetition, l.definition, i)
			}
			leaf.stats.add(leaf.page)
			if _, err := w.WriteRowValues(*scratch); err != nil {
				return err
			}
			return w.Flush()
		})
	}
	return group.Wait()
}

var valuePool = sync.Pool{New: func() any { return new([]parquet.Value) }}

// convert fills values from v, for the column at index.
func (c *parquetColumn) convert(values []parquet.Value, v *vector.Vector, index int) {
	defined := 1
	if c.required {
		defined = 0
	}
	kind, width := c.physical.Kind(), c.physical.Length()
	var decimals []byte
	if kind == parquet.FixedLenByteArray && c.Type.Kind == vector.Decimal {
		decimals = make([]byte, 0, 16*len(values))
	}
	for i := range values {
		var value parquet.Value
		switch {
		case v.IsNull(i):
			values[i] = value.Level(0, 0, index)
			continue
		case kind == parquet.Int32:
			value = parquet.Int32Value(int32(v.Ints[i]))
		case kind == parquet.Int64:
			value = parquet.Int64Value(v.Ints[i])
		case kind == parquet.Double:
			value = parquet.DoubleValue(v.Floats()[i])
		case kind == parquet.Float:
			value = parquet.FloatValue(float32(v.Floats()[i]))
		case kind == parquet.Boolean:
			value = parquet.BooleanValue(v.Ints[i] != 0)
		case kind == parquet.ByteArray:
			value = parquet.ByteArrayValue(v.Bytes(i))
		case decimals != nil:
			x := v.Wide(i)
			decimals = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(decimals, uint64(x.Hi)), x.Lo)
			value = parquet.FixedLenByteArrayValue(decimals[len(decimals)-width:])
		default:
			value = parquet.FixedLenByteArrayValue(v.Bytes(i))
		}
		values[i] = value.Level(0, defined, index)
	}
}

// close finishes the file and returns its footer.
func (f *parquetFile) close() (footer *format.FileMetaData, err error) {
	defer func() { err = errors.Join(err, f.out.file.Close()) }()
	if err := f.writer.Flush(); err != nil {
		return nil, err
	}
	f.out.holding = true
	if err := f.writer.Close(); err != nil {
		return nil, err
	}
	f.out.holding = false
	// What was held back is the page index, the footer, the footer's length and the magic.
	tail, protocol := f.out.held, new(thrift.CompactProtocol)
	end := len(tail) - 8
	start := end - int(binary.LittleEndian.Uint32(tail[end:]))
	footer = new(format.FileMetaData)
	if err := thrift.Unmarshal(protocol, tail[start:end], footer); err != nil {
		return nil, err
	}
	if f.amend(footer) {
		encoded, err := thrift.Marshal(protocol, footer)
		if err != nil {
			return nil, err
		}
		if f.noPageIndex {
			start = 0
		}
		tail = slices.Concat(tail[:start], encoded, binary.LittleEndian.AppendUint32(nil, uint32(len(encoded))), tail[end+4:])
	}
	if _, err := f.out.Write(tail); err != nil {
		return nil, err
	}
	return footer, f.out.buffer.Flush()
}

// amend takes out of the footer what parquet-go cannot be told to leave out,
// and reports whether there was any: an unwanted page index, and the bounds of
// columns with a NaN, by which readers would skip rows that match.
func (f *parquetFile) amend(footer *format.FileMetaData) (amended bool) {
	for _, group := range footer.RowGroups {
		for i := range group.Columns {
			chunk, hasNaN := &group.Columns[i], f.leaves[i].stats.nans > 0
			if hasNaN {
				chunk.MetaData.Statistics = format.Statistics{NullCount: chunk.MetaData.Statistics.NullCount}
			}
			if hasNaN || f.noPageIndex {
				chunk.ColumnIndexOffset, chunk.ColumnIndexLength, amended = 0, 0, true
			}
			if f.noPageIndex {
				chunk.OffsetIndexOffset, chunk.OffsetIndexLength = 0, 0
			}
		}
	}
	return amended
}
