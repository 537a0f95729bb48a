package pq

import (
	"encoding/binary"
	"errors"
	"math"
	"time"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/simd"
	"github.com/mvd/mvd/internal/vector"
)

// source is the form of a column's PLAIN values.
type source uint8

const (
	unreadable source = iota
	allNull
	boolean
	signed32
	unsigned32
	signed64
	unsigned64
	float32Bits
	float64Bits
	julian      // INT96: nanoseconds of the day, then the Julian day
	bigEndian   // a decimal in fixed bytes
	varDecimal  // a decimal after its length; pages are rewritten as 16-byte bigEndian
	byteStrings // of fixed width, or each after its length if the width is 0
)

const (
	wideBytes   = 16
	julianEpoch = 2440588 // the Julian day of 1970-01-01
	day         = 24 * time.Hour
)

// conversion turns a column's stored values into those of the table's type.
type conversion struct {
	source source
	width  int // the bytes of one PLAIN value
	to     vector.Type
	// A change of time unit multiplies or divides; 0 means neither.
	multiply, divide int64
	// limit, unless 0, is the greatest magnitude that the type holds, when the
	// stored form could hold more.
	limit int64
}

func newConversion(col *column, to vector.Type) (conversion, error) {
	c := conversion{to: to}
	if to.Kind == vector.Null || col.alwaysNull() {
		c.source = allNull
		return c, nil
	}
	if !col.primitive() {
		return c, mismatch(col, to)
	}
	if !unitsKnown(col) {
		return c, errors.New("its time unit is unknown")
	}
	note := annotationOf(col)
	c.source, c.width = storedForm(col, note)
	if !c.fit(note) {
		return c, mismatch(col, to)
	}
	return c, nil
}

func mismatch(col *column, to vector.Type) error {
	stored := "a group"
	if col.primitive() {
		stored = col.Type.V.String()
	}
	if col.LogicalType.Value != nil {
		stored += " " + col.LogicalType.String()
	}
	if col.rep > 0 {
		stored += " with repeats"
	}
	return fault.New(fault.TypeMismatch, "it is stored as %s, which cannot be read as %s", stored, to).
		WithHint("The file does not match the table's schema. Rewrite it, or remove it from the table.")
}

// fit completes c, and reports whether the stored form can mean a value of c.to.
func (c *conversion) fit(note annotation) bool {
	integer := c.source >= signed32 && c.source <= unsigned64 && !note.decimal
	switch c.to.Kind {
	case vector.Bool:
		return c.source == boolean
	case vector.Int:
		if c.source != signed32 {
			c.limit = math.MaxInt32
		}
		return integer
	case vector.BigInt:
		return integer
	case vector.Float:
		return c.source == float32Bits
	case vector.Double:
		return c.source == float32Bits || c.source == float64Bits
	case vector.Decimal:
		return c.fitDecimal(note, integer)
	case vector.Date:
		return integer && c.source == signed32 && (note.unit == day || note.unit == 0)
	case vector.Time:
		c.setUnits(note.unit, time.Microsecond)
		return integer && note.unit != day && (note.unit != 0 || c.source == signed64)
	case vector.Timestamp, vector.TimestampTZ, vector.TimestampNS, vector.TimestampTZNS:
		unit := time.Microsecond
		if c.to.Kind == vector.TimestampNS || c.to.Kind == vector.TimestampTZNS {
			unit = time.Nanosecond
		}
		c.setUnits(note.unit, unit)
		return c.source == julian || integer && (c.source == signed64 || note.unit == day)
	case vector.UUID:
		return c.source == byteStrings && c.width == wideBytes && !note.decimal
	case vector.String, vector.Binary, vector.Geometry, vector.Geography:
		return c.source == byteStrings && !note.decimal
	default:
		return false
	}
}

func (c *conversion) fitDecimal(note annotation, integer bool) bool {
	switch {
	case c.source == byteStrings && c.width == 0:
		c.source, c.width = varDecimal, wideBytes
	case c.source == byteStrings:
		c.source = bigEndian
	case c.source != signed32 && c.source != signed64 && !integer:
		return false
	}
	if note.scale != int(c.to.Scale) || !note.decimal && (!integer || note.unit != 0) {
		return false
	}
	if note.decimal && note.precision <= int(c.to.Precision) {
		return true
	}
	if c.to.Layout() == vector.WideLayout {
		return integer
	}
	c.limit = int64(math.Pow10(int(c.to.Precision))) - 1
	return true
}

func (c *conversion) setUnits(from, to time.Duration) {
	if from > to {
		c.multiply = int64(from / to)
	} else if from != 0 && from < to {
		c.divide = int64(to / from)
	}
}

func (c *conversion) outOfRange() error {
	return fault.New(fault.TypeMismatch, "it holds a value that is out of range for %s", c.to).
		WithHint("Delete or correct the row, and compact the table.")
}

// ints converts len(dst) PLAIN values to the int or float layout.
func (c *conversion) ints(dst []int64, src []byte) error {
	le := binary.LittleEndian
	src = src[:len(dst)*c.width]
	fits := true
	switch c.source {
	case signed32, signed64, float64Bits:
		simd.LittleEndian(dst, src, c.width)
	case unsigned32:
		for i := range dst {
			dst[i] = int64(le.Uint32(src[4*i : 4*i+4]))
		}
	case unsigned64:
		for i := range dst {
			dst[i] = int64(le.Uint64(src[8*i : 8*i+8]))
			fits = fits && dst[i] >= 0
		}
	case float32Bits:
		for i := range dst {
			dst[i] = int64(math.Float64bits(float64(math.Float32frombits(le.Uint32(src[4*i : 4*i+4])))))
		}
	case julian:
		fits = c.timestamps(dst, src)
	default:
		fits = narrowDecimals(dst, src, c.width)
	}
	if !fits || !c.adjust(dst) {
		return c.outOfRange()
	}
	return nil
}

// adjust changes the unit of values, and reports whether all are in range.
func (c *conversion) adjust(values []int64) bool {
	fits := true
	switch {
	case c.multiply != 0:
		most := math.MaxInt64 / c.multiply
		for i, x := range values {
			values[i], fits = x*c.multiply, fits && -most <= x && x <= most
		}
	case c.divide != 0:
		for i, x := range values {
			values[i] = x/c.divide + (x%c.divide)>>63 // rounded down
		}
	case c.limit != 0 && simd.Magnitude(values) >= uint64(c.limit):
		least := -c.limit
		if c.to.Kind == vector.Int {
			least--
		}
		for _, x := range values {
			fits = fits && least <= x && x <= c.limit
		}
	}
	return fits
}

func (c *conversion) timestamps(dst []int64, src []byte) bool {
	unit := int64(time.Microsecond)
	if c.to.Kind == vector.TimestampNS || c.to.Kind == vector.TimestampTZNS {
		unit = 1
	}
	for i := range dst {
		nanos := int64(binary.LittleEndian.Uint64(src[12*i:]))
		days := int64(int32(binary.LittleEndian.Uint32(src[12*i+8:]))) - julianEpoch
		var fits bool
		if dst[i], fits = vector.Product(days, int64(day)/unit).Add(vector.Widen(nanos / unit)).Int64(); !fits {
			return false
		}
	}
	return true
}

func narrowDecimals(dst []int64, src []byte, width int) bool {
	if width <= 8 {
		simd.BigEndian(dst, src, width)
		return true
	}
	for i := range dst {
		x, fitsWide := bigEndianInt(src[i*width : (i+1)*width])
		var fits bool
		if dst[i], fits = x.Int64(); !fits || !fitsWide {
			return false
		}
	}
	return true
}

// bigEndianInt reads a two's-complement integer of one or more bytes.
func bigEndianInt(b []byte) (x vector.Int128, fits bool) {
	sign := byte(int8(b[0]) >> 7)
	for ; len(b) > wideBytes; b = b[1:] {
		if b[0] != sign || byte(int8(b[1])>>7) != sign {
			return x, false
		}
	}
	var full [wideBytes]byte
	binary.BigEndian.PutUint64(full[:], uint64(int8(sign)))
	binary.BigEndian.PutUint64(full[8:], uint64(int8(sign)))
	copy(full[wideBytes-len(b):], b)
	return vector.Int128{Hi: int64(binary.BigEndian.Uint64(full[:])), Lo: binary.BigEndian.Uint64(full[8:])}, true
}

// wides converts len(dst) PLAIN values to the wide layout.
func (c *conversion) wides(dst []vector.Int128, src []byte) error {
	for i := range dst {
		b := src[i*c.width : (i+1)*c.width]
		switch c.source {
		case signed32:
			dst[i] = vector.Widen(int64(int32(binary.LittleEndian.Uint32(b))))
		case unsigned32:
			dst[i] = vector.Widen(int64(binary.LittleEndian.Uint32(b)))
		case signed64:
			dst[i] = vector.Widen(int64(binary.LittleEndian.Uint64(b)))
		case unsigned64:
			dst[i] = vector.Int128{Lo: binary.LittleEndian.Uint64(b)}
		default:
			var fits bool
			if dst[i], fits = bigEndianInt(b); !fits {
				return c.outOfRange()
			}
		}
	}
	return nil
}

var errTooFewValues = errors.New("a page has fewer values than it claims")

// nextString splits the first PLAIN byte string from src.
func nextString(src []byte, width int) (value, rest []byte, ok bool) {
	if width == 0 {
		if len(src) < 4 {
			return nil, nil, false
		}
		width, src = int(binary.LittleEndian.Uint32(src)), src[4:]
	}
	if width > len(src) {
		return nil, nil, false
	}
	return src[:width], src[width:], true
}

// widenDecimals appends to dst the n length-prefixed decimals of src, each as
// 16 big-endian bytes.
func (c *conversion) widenDecimals(dst, src []byte, n int) ([]byte, error) {
	for range n {
		value, rest, ok := nextString(src, 0)
		if !ok || len(value) == 0 {
			return nil, errTooFewValues
		}
		x, fits := bigEndianInt(value)
		if !fits {
			return nil, c.outOfRange()
		}
		dst, src = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, uint64(x.Hi)), x.Lo), rest
	}
	return dst, nil
}
