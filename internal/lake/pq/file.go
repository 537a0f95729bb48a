// Package pq reads the columns of Parquet files into vectors, page by page.
//
// [Open] parses a footer once. A [Reader] then fetches the byte ranges that hold
// the wanted rows, and decodes those rows alone: a page with none of them is
// not decompressed, and within a page the others are stepped over. Strings stay
// codes into the dictionary of their column chunk. A nested or variant value is
// put together from the leaves that its wanted type names, and no others.
//
// Every length and count in a file is checked before it is used. A file that
// cannot be decoded gives a [fault.DamagedFile] error that names it.
package pq

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"unsafe"

	"github.com/parquet-go/parquet-go/format"

	"github.com/mvd/mvd/internal/fault"
)

// File is the footer of a Parquet file. It never changes, and may be shared by
// goroutines.
type File struct {
	// Name is what errors call the file.
	Name      string
	NumRows   int64
	RowGroups []RowGroup
	// HasFieldIDs is false for a file whose columns can be found only by name.
	HasFieldIDs bool

	size    int64
	columns []column
	byID    map[int]ColumnRef
}

// RowGroup is a run of rows that are stored together.
type RowGroup struct {
	// FirstRow is the position in the file of the group's first row.
	FirstRow int64
	Rows     int64

	chunks []chunk
}

// ColumnRef names a column of one [File].
type ColumnRef int

// column is a field of the file's schema.
type column struct {
	format.SchemaElement
	top  bool // a child of the root
	flat bool // primitive, and under nothing that is repeated
	leaf int  // the index of its chunk in a row group, if it is primitive
	// end follows the last of its descendants, which come straight after it.
	end ColumnRef
	// def and rep count the fields on its path, itself included, that may be
	// absent and that are repeated: its definition and repetition levels.
	def, rep uint8
}

func (c *column) primitive() bool { return c.Type.Valid && c.NumChildren.V == 0 }

func (c *column) repeated() bool { return c.RepetitionType.V == format.Repeated }

// chunk is what reading needs of a column chunk's metadata.
type chunk struct {
	pages        extent
	offsetIndex  extent
	columnIndex  extent
	values       int64
	nulls        int64 // 0 also if the writer did not count
	uncompressed int64
	codec        format.CompressionCodec
	external     bool
	min, max     []byte // PLAIN, for a column that may be a number
}

const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
	trailerBytes   = 8 // the footer's length, then the magic
	// tailGuess is enough to get most footers in one read.
	tailGuess = 32 << 10
	// maxSchemaDepth bounds the recursion over a damaged schema, and keeps
	// levels within a byte.
	maxSchemaDepth = 200
	maxFooterBytes = 128 << 20
)

// Open reads the footer of a file of the given size. It does not keep r.
func Open(r io.ReaderAt, size int64, name string) (_ *File, err error) {
	f := &File{Name: name, size: size}
	defer f.blame(&err)
	footer, err := readFooter(r, size)
	if err != nil {
		return nil, err
	}
	if f.RowGroups, footer, err = splitFooter(footer); err != nil {
		return nil, fmt.Errorf("footer: %w", err)
	}
	var meta format.FileMetaData
	if _, err := new(thriftDecoder).decode(footer, &meta); err != nil {
		return nil, fmt.Errorf("footer: %w", err)
	}
	if meta.EncryptionAlgorithm.Value != nil {
		return nil, encrypted()
	}
	leaves, err := f.setSchema(meta.Schema)
	if err != nil {
		return nil, err
	}
	if err := f.placeRowGroups(meta.NumRows, leaves); err != nil {
		return nil, err
	}
	return f, nil
}

func readFooter(r io.ReaderAt, size int64) ([]byte, error) {
	if size < int64(len(magic)+trailerBytes) {
		return nil, fmt.Errorf("it has only %d bytes", size)
	}
	tail := make([]byte, min(size, tailGuess))
	if err := readAt(r, tail, size-int64(len(tail))); err != nil {
		return nil, err
	}
	tail, trailer := tail[:len(tail)-trailerBytes], tail[len(tail)-trailerBytes:]
	switch string(trailer[4:]) {
	case magic:
	case encryptedMagic:
		return nil, encrypted()
	default:
		return nil, errors.New("it does not end as a Parquet file does")
	}
	length := int64(binary.LittleEndian.Uint32(trailer))
	if length > size-trailerBytes-int64(len(magic)) {
		return nil, fmt.Errorf("its footer claims %d of its %d bytes", length, size)
	}
	if length > maxFooterBytes {
		return nil, tooLarge("its footer", maxFooterBytes)
	}
	missing := int(length) - len(tail)
	if missing <= 0 {
		return tail[-missing:], nil
	}
	footer := make([]byte, length)
	copy(footer[missing:], tail)
	return footer, readAt(r, footer[:missing], size-trailerBytes-length)
}

func tooLarge(what string, limit int) error {
	return fault.New(fault.LimitExceeded, "%s is larger than %d MiB", what, limit>>20).
		WithHint("Rewrite it as smaller files with smaller pages. If no writer made it so, it is damaged: restore it.")
}

func encrypted() error {
	return fault.New(fault.Unsupported, "encrypted files cannot be read").
		WithHint("Use the storage's own encryption instead of Parquet's.")
}

// setSchema records the fields, which the footer lists depth first, and returns
// the number of primitive ones.
func (f *File) setSchema(schema []format.SchemaElement) (leaves int, err error) {
	if len(schema) == 0 {
		return 0, errors.New("it has no schema")
	}
	rest := schema[1:]
	f.columns = make([]column, 0, len(rest))
	var walk func(children int32, depth int, def, rep uint8) error
	walk = func(children int32, depth int, def, rep uint8) error {
		for range children {
			if len(rest) == 0 || depth > maxSchemaDepth {
				return errors.New("its schema is malformed")
			}
			c := column{SchemaElement: rest[0], top: depth == 0, leaf: leaves, def: def, rep: rep}
			c.Name, rest = strings.Clone(c.Name), rest[1:]
			switch c.RepetitionType.V {
			case format.Optional:
				c.def++
			case format.Repeated:
				c.def, c.rep = def+1, rep+1
			}
			if c.primitive() {
				c.flat = c.rep == 0
				leaves++
			}
			at := len(f.columns)
			f.columns = append(f.columns, c)
			f.HasFieldIDs = f.HasFieldIDs || c.FieldID != 0
			if err := walk(c.NumChildren.V, depth+1, c.def, c.rep); err != nil {
				return err
			}
			f.columns[at].end = ColumnRef(len(f.columns))
		}
		return nil
	}
	if err := walk(schema[0].NumChildren.V, 0, 0, 0); err != nil {
		return 0, err
	}
	if len(rest) > 0 {
		return 0, errors.New("its schema has fields outside the root")
	}
	f.byID = make(map[int]ColumnRef, len(f.columns))
	for i, c := range f.columns {
		// An absent id decodes as 0, and some writers say "none" with −1.
		id := int(c.FieldID)
		if !f.HasFieldIDs || id < 0 || id == 0 && !c.top {
			continue
		}
		if other, taken := f.byID[id]; !taken || c.top && !f.columns[other].top {
			f.byID[id] = ColumnRef(i)
		} else if id != 0 && c.top {
			return 0, fmt.Errorf("two columns have field id %d", id)
		}
	}
	f.HasFieldIDs = len(f.byID) > 0
	return leaves, nil
}

// placeRowGroups numbers the rows of the row groups, and checks their shape.
func (f *File) placeRowGroups(rows int64, leaves int) error {
	for i := range f.RowGroups {
		g := &f.RowGroups[i]
		if len(g.chunks) != leaves || g.Rows < 0 || g.Rows > math.MaxInt64-f.NumRows {
			return fmt.Errorf("row group %d is malformed", i)
		}
		g.FirstRow = f.NumRows
		f.NumRows += g.Rows
	}
	if f.NumRows != rows {
		return fmt.Errorf("it claims %d rows, and its row groups %d", rows, f.NumRows)
	}
	return nil
}

// Column finds the column with an Iceberg field id.
func (f *File) Column(fieldID int) (ColumnRef, bool) {
	ref, ok := f.byID[fieldID]
	return ref, ok
}

// ColumnByName finds the top-level column with exactly this name.
func (f *File) ColumnByName(name string) (ColumnRef, bool) {
	i := slices.IndexFunc(f.columns, func(c column) bool { return c.top && c.Name == name })
	return ColumnRef(i), i >= 0
}

// Size returns about how many bytes of memory f holds on to.
func (f *File) Size() int {
	perColumn := int(unsafe.Sizeof(column{})) + 64 + len(f.RowGroups)*(int(unsafe.Sizeof(chunk{}))+16)
	return 256 + len(f.Name) + len(f.columns)*perColumn
}

// holds reports whether e is a range of the file with something in it.
func (f *File) holds(e extent) bool { return 0 < e.start && e.start < e.end && e.end <= f.size }

var errPanicked = errors.New("its decoder failed")

// blame, when deferred, makes *err name the file. Inside the package a plain
// error means damage. So does a panic, which a library may raise on bad input.
func (f *File) blame(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("%w: %v", errPanicked, p)
	}
	if *err == nil {
		return
	}
	if known, ok := errors.AsType[*fault.Error](*err); ok {
		named := fault.New(known.Code, "read %s: %w", f.Name, *err)
		named.Hint = known.Hint
		*err = named
		return
	}
	*err = fault.New(fault.DamagedFile, "Parquet file %s is damaged: %w", f.Name, *err).
		WithHint("Restore the file, or roll the table back to a snapshot without it.")
}
