package pgtypes

import (
	"bytes"
	"encoding/hex"
	"math"
	"math/bits"
	"strconv"
	"unicode/utf8"

	"github.com/mvd/mvd/internal/geo"
	"github.com/mvd/mvd/internal/variant"
	"github.com/mvd/mvd/internal/vector"
)

func (e *Encoder) appendText(dst []byte, c *column, v value) []byte {
	switch c.Kind {
	case vector.Bool:
		return append(dst, "ft"[v.n&1])
	case vector.TinyInt, vector.SmallInt, vector.Int, vector.BigInt:
		return strconv.AppendInt(dst, v.n, 10)
	case vector.Float:
		return appendFloat(dst, math.Float64frombits(uint64(v.n)), 32)
	case vector.Double:
		return appendFloat(dst, math.Float64frombits(uint64(v.n)), 64)
	case vector.Decimal, vector.HugeInt:
		if c.layout != vector.WideLayout {
			v.wide = vector.Widen(v.n)
		}
		return appendDecimal(dst, v.wide, int(c.Scale))
	case vector.Binary:
		return appendBytea(dst, v.bytes)
	case vector.UUID:
		return appendUUID(dst, v.bytes)
	case vector.Date:
		return appendDate(dst, v.n)
	case vector.Time:
		return appendClock(dst, uint64(v.n))
	case vector.Timestamp, vector.TimestampNS:
		return appendTimestamp(dst, microseconds(c.Kind, v.n), ' ', "")
	case vector.TimestampTZ, vector.TimestampTZNS:
		return appendTimestamp(dst, microseconds(c.Kind, v.n), ' ', "+00")
	case vector.Interval:
		return intervalOf(v.bytes).appendText(dst)
	case vector.Struct, vector.List, vector.Map:
		if c.array {
			return e.appendArrayText(dst, &c.members[0], v.bytes)
		}
		return e.appendJSON(dst, c, v)
	case vector.Variant:
		text, err := variant.AppendJSON(dst, v.bytes)
		return e.either(text, dst, err)
	case vector.Geometry, vector.Geography:
		text, err := geo.AppendText(dst, v.bytes)
		return e.either(text, dst, err)
	default:
		return AppendClean(dst, v.bytes)
	}
}

// either returns after, or keeps the error and returns before.
func (e *Encoder) either(after, before []byte, err error) []byte {
	if e.check(err); err != nil {
		return before
	}
	return after
}

// IsClean reports whether PostgreSQL's text can hold b: it is UTF-8 without NUL.
func IsClean(b []byte) bool { return bytes.IndexByte(b, 0) < 0 && utf8.Valid(b) }

// AppendClean appends text with U+FFFD for each NUL and each byte that is not
// UTF-8, at which clients would cut the text short or fail.
func AppendClean(dst, text []byte) []byte {
	if IsClean(text) {
		return append(dst, text...)
	}
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == 0 {
			r = utf8.RuneError
		}
		dst, text = utf8.AppendRune(dst, r), text[size:]
	}
	return dst
}

func appendFloat(dst []byte, x float64, size int) []byte {
	least, limit := 1e-4, 1e15 // of what is written without an exponent
	if size == 32 {
		least, limit = float64(float32(1e-4)), 1e6
	}
	switch magnitude := math.Abs(x); {
	case math.IsInf(x, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(x, -1):
		return append(dst, "-Infinity"...)
	case x != 0 && (magnitude < least || magnitude >= limit):
		return strconv.AppendFloat(dst, x, 'e', -1, size)
	default:
		return strconv.AppendFloat(dst, x, 'f', -1, size)
	}
}

func appendDecimal(dst []byte, x vector.Int128, scale int) []byte {
	if x.Hi < 0 {
		dst, x = append(dst, '-'), x.Neg()
	}
	var room [40]byte
	digits := room[:0]
	if x.Hi == 0 {
		digits = strconv.AppendUint(digits, x.Lo, 10)
	} else {
		high, low := bits.Div64(uint64(x.Hi), x.Lo, 1e19)
		digits = vector.AppendPadded(strconv.AppendUint(digits, high, 10), low, 19)
	}
	whole := len(digits) - scale
	if whole > 0 {
		dst, digits = append(dst, digits[:whole]...), digits[whole:]
	} else {
		dst = append(dst, '0')
	}
	if scale > 0 {
		dst = append(dst, '.')
	}
	for range -whole {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

func appendBytea(dst, b []byte) []byte { return hex.AppendEncode(append(dst, `\x`...), b) }

func appendUUID(dst, b []byte) []byte {
	for _, part := range [...][]byte{b[:4], b[4:6], b[6:8], b[8:10]} {
		dst = append(hex.AppendEncode(dst, part), '-')
	}
	return hex.AppendEncode(dst, b[10:])
}

func (e *Encoder) appendArrayText(dst []byte, element *column, list []byte) []byte {
	from := vector.Cursor{Rest: list}
	dst = append(dst, '{')
	for i := range from.Count() {
		if i > 0 {
			dst = append(dst, ',')
		}
		if from.Null() {
			dst = append(dst, "NULL"...)
			continue
		}
		start := len(dst)
		if dst = e.appendText(dst, element, element.next(&from)); needsQuotes(dst[start:]) {
			dst = appendQuoted(e.takeBack(dst, start))
		}
	}
	e.check(from.Err())
	return append(dst, '}')
}

// needsQuotes reports whether an element of an array could be misread as it is.
func needsQuotes(text []byte) bool {
	return len(text) == 0 || bytes.EqualFold(text, []byte("null")) || bytes.ContainsAny(text, "{},\"\\ \t\n\r\v\f")
}

func appendQuoted(dst, text []byte) []byte {
	dst = append(dst, '"')
	for _, b := range text {
		if b == '"' || b == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, b)
	}
	return append(dst, '"')
}
