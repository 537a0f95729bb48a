package vector

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/mvd/mvd/internal/geo"
	"github.com/mvd/mvd/internal/variant"
)

// Text returns row i of v as DuckDB casts it to VARCHAR, and "NULL" for NULL.
// A variant is JSON, and a geometry well-known text.
func Text(v *Vector, i int) string { return string(AppendText(nil, v, i)) }

// RowText returns [Text] of row i of each column.
func RowText(cols []*Vector, i int) []string {
	row := make([]string, len(cols))
	for j, col := range cols {
		row[j] = Text(col, i)
	}
	return row
}

// AppendText appends [Text] of row i of v.
func AppendText(dst []byte, v *Vector, i int) []byte {
	if v.IsNull(i) {
		return append(dst, "NULL"...)
	}
	switch v.Type.Layout() {
	case BytesLayout:
		return appendBytesText(dst, v.Type, v.Bytes(i))
	case WideLayout:
		return appendWideText(dst, v.Type, v.Wides[i])
	default:
		return appendIntText(dst, v.Type, v.Ints[i])
	}
}

func appendIntText(dst []byte, t Type, x int64) []byte {
	switch t.Kind {
	case Bool:
		return strconv.AppendBool(dst, x != 0)
	case Float:
		return appendFloatText(dst, float64(float32(math.Float64frombits(uint64(x)))), 32)
	case Double:
		return appendFloatText(dst, math.Float64frombits(uint64(x)), 64)
	case Decimal:
		return placePoint(strconv.AppendInt(dst, x, 10), len(dst), t)
	case Date:
		if IsInfiniteDate(x) {
			return AppendInfinity(dst, x)
		}
		return appendDateText(dst, time.Unix(x*86400, 0).UTC())
	case Time:
		return appendClockText(dst, uint64(x/1e6), x%1e6*1e3)
	case Timestamp, TimestampTZ, TimestampNS, TimestampTZNS:
		return appendTimestampText(dst, t.Kind, x)
	default:
		return strconv.AppendInt(dst, x, 10)
	}
}

func appendWideText(dst []byte, t Type, x Int128) []byte {
	if small, ok := x.Int64(); ok {
		return appendIntText(dst, t, small)
	}
	return placePoint(x.Big().Append(dst, 10), len(dst), t)
}

// placePoint turns the unscaled integer at dst[start:] into a decimal of type t.
func placePoint(dst []byte, start int, t Type) []byte {
	scale := int(t.Scale)
	if scale == 0 {
		return dst
	}
	if dst[start] == '-' {
		start++
	}
	// A type with no room for whole digits is written without the leading zero.
	least := min(scale+1, int(t.Precision))
	for len(dst)-start < least {
		dst = append(dst, 0)
		copy(dst[start+1:], dst[start:])
		dst[start] = '0'
	}
	point := len(dst) - scale
	dst = append(dst, 0)
	copy(dst[point+1:], dst[point:])
	dst[point] = '.'
	return dst
}

func appendFloatText(dst []byte, x float64, bits int) []byte {
	switch {
	case math.IsNaN(x):
		return append(dst, "nan"...)
	case math.IsInf(x, 1):
		return append(dst, "inf"...)
	case math.IsInf(x, -1):
		return append(dst, "-inf"...)
	}
	if bits == 32 && x != 0 && isCloseCall(math.Abs(x)) {
		bits = 64
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, x, 'e', -1, bits)
	exponent, _ := strconv.Atoi(string(dst[bytes.LastIndexByte(dst, 'e')+1:]))
	if exponent < -4 || exponent >= 16 {
		return dst
	}
	dst = strconv.AppendFloat(dst[:start], x, 'f', -1, bits)
	if bytes.IndexByte(dst[start:], '.') < 0 {
		dst = append(dst, ".0"...)
	}
	return dst
}

// isCloseCall reports whether the shortest decimal for a positive float32 is one of
// two as near, or lies halfway to the next float32. DuckDB then writes it as a double.
func isCloseCall(x float64) bool {
	var room [32]byte
	shortest := func(x float64, bits int) (text []byte, digits int, last byte) {
		text = strconv.AppendFloat(room[:0], x, 'e', -1, bits)
		end := bytes.IndexByte(text, 'e')
		return text, max(end-1, 1), text[end-1]
	}
	text, digits, _ := shortest(x, 32)
	written, _ := strconv.ParseFloat(string(text), 64)
	for _, toward := range [...]float32{0, math.MaxFloat32} {
		halfway := (x + float64(math.Nextafter32(float32(x), toward))) / 2
		if _, fewer, _ := shortest(halfway, 64); halfway != x && (halfway == written || fewer < digits) {
			return true
		}
	}
	_, exact, last := shortest(x, 64)
	return exact == digits+1 && last == '5'
}

// IsInfiniteDate reports whether a date is infinity or -infinity.
func IsInfiniteDate(days int64) bool { return days == math.MaxInt32 || days == -math.MaxInt32 }

// AppendInfinity appends an infinite date or timestamp of the given sign.
func AppendInfinity(dst []byte, sign int64) []byte {
	if sign < 0 {
		dst = append(dst, '-')
	}
	return append(dst, "infinity"...)
}

// AppendPadded appends x with zeros before it to make at least width digits, which is 1 to 20.
func AppendPadded(dst []byte, x uint64, width int) []byte {
	var room [20]byte
	i := len(room)
	for ; x > 0 || len(room)-i < width; x /= 10 {
		i--
		room[i] = byte('0' + x%10)
	}
	return append(dst, room[i:]...)
}

func appendDateText(dst []byte, t time.Time) []byte {
	year, month, day := t.Date()
	dst = append(AppendPadded(dst, uint64(max(year, 1-year)), 4), '-')
	dst = append(AppendPadded(dst, uint64(month), 2), '-')
	dst = AppendPadded(dst, uint64(day), 2)
	if year <= 0 {
		dst = append(dst, " (BC)"...)
	}
	return dst
}

func appendClockText(dst []byte, seconds uint64, nanos int64) []byte {
	dst = append(AppendPadded(dst, seconds/3600, 2), ':')
	dst = append(AppendPadded(dst, seconds/60%60, 2), ':')
	dst = AppendPadded(dst, seconds%60, 2)
	if nanos != 0 {
		dst = bytes.TrimRight(AppendPadded(append(dst, '.'), uint64(nanos), 9), "0")
	}
	return dst
}

func appendTimestampText(dst []byte, k Kind, x int64) []byte {
	if x == math.MaxInt64 || x == -math.MaxInt64 {
		return AppendInfinity(dst, x)
	}
	t := time.UnixMicro(x).UTC()
	if k == TimestampNS || k == TimestampTZNS {
		t = time.Unix(0, x).UTC()
	}
	hour, minute, second := t.Clock()
	dst = append(appendDateText(dst, t), ' ')
	dst = appendClockText(dst, uint64(hour*3600+minute*60+second), int64(t.Nanosecond()))
	if k == TimestampTZ || k == TimestampTZNS {
		dst = append(dst, "+00"...)
	}
	return dst
}

func appendBytesText(dst []byte, t Type, b []byte) []byte {
	switch {
	case t.Kind == String || t.Kind == Opaque:
		return append(dst, b...)
	case t.Kind == UUID && len(b) == 16:
		for _, part := range [...][]byte{b[:4], b[4:6], b[6:8], b[8:10]} {
			dst = append(hex.AppendEncode(dst, part), '-')
		}
		return hex.AppendEncode(dst, b[10:])
	case t.Kind == Interval && len(b) == 16:
		return appendIntervalText(dst, b)
	case t.IsNested():
		return appendNestedText(dst, t, &Cursor{Rest: b})
	case t.Kind == Variant:
		if text, err := variant.AppendJSON(dst, b); err == nil {
			return text
		}
	case t.Kind == Geometry || t.Kind == Geography:
		if text, err := geo.AppendText(dst, b); err == nil {
			return text
		}
	}
	for _, c := range b {
		if c < ' ' || c > '~' || c == '\\' || c == '\'' || c == '"' {
			dst = fmt.Appendf(dst, `\x%02X`, c)
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}

func appendIntervalText(dst, b []byte) []byte {
	months, days := int32(binary.LittleEndian.Uint32(b)), int32(binary.LittleEndian.Uint32(b[4:]))
	micros := int64(binary.LittleEndian.Uint64(b[8:]))
	start := len(dst)
	for i, n := range [...]int32{months / 12, months % 12, days} {
		if n == 0 {
			continue
		}
		dst = fmt.Appendf(dst, "%d %s", n, [...]string{"year", "month", "day"}[i])
		if n != 1 && n != -1 {
			dst = append(dst, 's')
		}
		dst = append(dst, ' ')
	}
	if micros == 0 && len(dst) > start {
		return dst[:len(dst)-1]
	}
	magnitude := uint64(micros)
	if micros < 0 {
		dst, magnitude = append(dst, '-'), -magnitude
	}
	return appendClockText(dst, magnitude/1e6, int64(magnitude%1e6)*1e3)
}

func appendNestedText(dst []byte, t Type, c *Cursor) []byte {
	brackets, n := "{}", len(t.Fields)
	switch t.Kind {
	case List:
		brackets, n = "[]", c.Count()
	case Map:
		n = c.Count()
	}
	dst = append(dst, brackets[0])
	for i := range n {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		switch t.Kind {
		case List:
			dst = appendMemberText(dst, t.Fields[0].Type, c)
		case Map:
			dst = append(appendMemberText(dst, t.Fields[0].Type, c), '=')
			dst = appendMemberText(dst, t.Fields[1].Type, c)
		default:
			dst = append(appendQuoted(dst, t.Fields[i].Name), ": "...)
			dst = appendMemberText(dst, t.Fields[i].Type, c)
		}
	}
	return append(dst, brackets[1])
}

// appendMemberText appends the next value of c, in quotes if it could be taken
// for part of the nested value around it.
func appendMemberText(dst []byte, t Type, c *Cursor) []byte {
	start := len(dst)
	switch {
	case c.Null():
		return append(dst, "NULL"...)
	case t.Layout() == BytesLayout:
		dst = appendBytesText(dst, t, c.Bytes())
	case t.Layout() == WideLayout:
		dst = appendWideText(dst, t, c.Wide())
	default:
		dst = appendIntText(dst, t, c.Int())
	}
	if t.IsNested() {
		return dst
	}
	text := string(dst[start:])
	if text == "" || strings.Trim(text, " \t\n\v\f\r") != text || strings.EqualFold(text, "null") ||
		strings.ContainsAny(text, `"'(),:=[]{}\`) {
		return appendQuoted(dst[:start], text)
	}
	return dst
}

func appendQuoted(dst []byte, s string) []byte {
	dst = append(dst, '\'')
	for i := range len(s) {
		if s[i] == '\'' || s[i] == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, s[i])
	}
	return append(dst, '\'')
}
