package variant

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/mvd/mvd/internal/fault"
)

// FromJSON appends the canonical variant that a JSON text describes.
func FromJSON(dst, text []byte) ([]byte, error) {
	var b Builder
	b.JSON(text)
	return b.Finish(dst)
}

// JSON adds the value of a JSON text. A number is exact if it has no exponent
// and at most 38 digits, and otherwise a double.
func (b *Builder) JSON(text []byte) {
	if b.checkText(text); !json.Valid(text) {
		b.Fail(fault.New(fault.InvalidText, "cannot read %.60q as JSON", text).WithHint("A string needs double quotes of its own."))
		return
	}
	tokens := json.NewDecoder(bytes.NewReader(text))
	tokens.UseNumber()
	b.addJSON(tokens)
}

// addJSON adds the next value of a text that is known to be valid.
func (b *Builder) addJSON(tokens *json.Decoder) {
	token, err := tokens.Token()
	b.Fail(err)
	switch x := token.(type) {
	case bool:
		b.Bool(x)
	case string:
		b.String([]byte(x))
	case json.Number:
		b.number(string(x))
	case json.Delim:
		if x == '{' {
			b.BeginObject()
		} else {
			b.BeginArray()
		}
		for b.err == nil && tokens.More() {
			if x == '{' {
				token, _ = tokens.Token()
				key, _ := token.(string)
				b.Key([]byte(key))
			}
			b.addJSON(tokens)
		}
		_, err = tokens.Token()
		b.Fail(err)
		b.End()
	default:
		b.Null()
	}
}

func (b *Builder) number(text string) {
	whole, fraction, _ := strings.Cut(text, ".")
	if len(fraction) <= maxDigits && len(strings.TrimLeft(whole+fraction, "-0")) <= maxDigits {
		if x, ok := new(big.Int).SetString(whole+fraction, 10); ok {
			lo := new(big.Int).And(x, new(big.Int).SetUint64(math.MaxUint64)).Uint64()
			b.Decimal(x.Rsh(x, 64).Int64(), lo, len(fraction))
			return
		}
	}
	x, err := strconv.ParseFloat(text, 64)
	if err != nil {
		b.Fail(fault.New(fault.OutOfRange, "the JSON number %.40s is too large for a double", text))
	}
	b.Double(x)
}

// AppendJSON appends a canonical variant as JSON. What JSON has no type for is
// a string: ISO 8601 for dates and times, base64 for bytes, and "NaN",
// "Infinity" or "-Infinity".
func AppendJSON(dst, canonical []byte) ([]byte, error) {
	v, err := Read(canonical)
	if err != nil {
		return dst, err
	}
	return v.AppendJSON(dst)
}

// AppendJSON appends v as the function [AppendJSON] does.
func (v *Value) AppendJSON(dst []byte) ([]byte, error) {
	if v.Kind < Object {
		return v.appendScalar(dst), nil
	}
	brackets := "[]"
	if v.Kind == Object {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	room := len(v.data) // members that overlapped could stand for a text of any length
	for i := range v.count {
		if i > 0 {
			dst = append(dst, ',')
		}
		if v.Kind == Object {
			key, err := v.Key(i)
			if err != nil {
				return dst, err
			}
			dst = append(appendString(dst, key), ':')
		}
		member, err := v.Member(i)
		if room -= 1 + len(member.table) + len(member.data); err == nil && room < 0 {
			err = errShort
		}
		if err == nil {
			dst, err = member.AppendJSON(dst)
		}
		if err != nil {
			return dst, err
		}
	}
	return append(dst, brackets[1]), nil
}

func (v *Value) appendScalar(dst []byte) []byte {
	const clock = "15:04:05.999999999"
	switch v.Kind {
	case Null:
		return append(dst, "null"...)
	case Bool:
		return strconv.AppendBool(dst, v.Int() != 0)
	case Int:
		return strconv.AppendInt(dst, v.Int(), 10)
	case Decimal:
		hi, lo, scale := v.Decimal()
		x := big.NewInt(hi)
		x.Lsh(x, 64).Add(x, new(big.Int).SetUint64(lo))
		unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
		return append(dst, new(big.Rat).SetFrac(x, unit).FloatString(scale)...)
	case Float, Double:
		return appendFloat(dst, v.Float(), 8*len(v.data))
	case String:
		return appendString(dst, v.data)
	case Binary:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v.data), '"')
	case UUID:
		return fmt.Appendf(dst, `"%x-%x-%x-%x-%x"`, v.data[:4], v.data[4:6], v.data[6:8], v.data[8:10], v.data[10:])
	}
	t, layout := time.UnixMicro(v.Int()), time.DateOnly+"T"+clock
	switch v.Kind {
	case Date:
		t, layout = time.Unix(v.Int()*86400, 0), time.DateOnly
	case Time:
		layout = clock
	case TimestampNS, TimestampTZNS:
		t = time.Unix(0, v.Int())
	}
	if v.Kind == TimestampTZ || v.Kind == TimestampTZNS {
		layout += "Z07:00"
	}
	return append(t.UTC().AppendFormat(append(dst, '"'), layout), '"')
}

func appendFloat(dst []byte, x float64, bitSize int) []byte {
	switch size := math.Abs(x); {
	case math.IsNaN(x):
		return append(dst, `"NaN"`...)
	case math.IsInf(x, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(x, -1):
		return append(dst, `"-Infinity"`...)
	case size != 0 && (size < 1e-4 || size >= 1e16):
		return strconv.AppendFloat(dst, x, 'e', -1, bitSize)
	case x == math.Trunc(x):
		return append(strconv.AppendFloat(dst, x, 'f', -1, bitSize), ".0"...)
	default:
		return strconv.AppendFloat(dst, x, 'f', -1, bitSize)
	}
}

func appendString(dst, s []byte) []byte {
	dst = append(dst, '"')
	for _, c := range s {
		if at := strings.IndexByte("\"\\\n\r\t", c); at >= 0 {
			dst = append(dst, '\\', `"\nrt`[at])
		} else if c < ' ' {
			dst = fmt.Appendf(dst, `\u%04x`, c)
		} else {
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}
