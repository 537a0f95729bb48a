package pgtypes

import (
	"bytes"
	"math"
	"strconv"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/vector"
)

const invalidBinary fault.Code = "22P03"

// parameterKinds has the types that a parameter may be declared as. For those of
// kind Null the statement decides, as it does for a constant in quotes.
var parameterKinds = map[uint32]vector.Kind{
	pgtype.BoolOID: vector.Bool, pgtype.Int2OID: vector.SmallInt, pgtype.Int4OID: vector.Int, pgtype.Int8OID: vector.BigInt,
	pgtype.OIDOID: vector.BigInt, pgtype.Float4OID: vector.Float, pgtype.Float8OID: vector.Double, pgtype.NumericOID: vector.Decimal,
	pgtype.TextOID: vector.String, pgtype.VarcharOID: vector.String, pgtype.BPCharOID: vector.String, pgtype.NameOID: vector.String,
	pgtype.QCharOID: vector.String, pgtype.JSONOID: vector.String, pgtype.JSONBOID: vector.String, pgtype.UnknownOID: vector.Null,
	pgtype.ByteaOID: vector.Binary, pgtype.UUIDOID: vector.UUID, pgtype.DateOID: vector.Date, pgtype.TimeOID: vector.Time,
	pgtype.TimestampOID: vector.Timestamp, pgtype.TimestamptzOID: vector.TimestampTZ, pgtype.IntervalOID: vector.Interval,
}

// elements has the element's type for each array of a type in parameterKinds.
var elements = func() map[uint32]uint32 {
	known, elements := pgtype.NewMap(), map[uint32]uint32{}
	for oid := range parameterKinds {
		if element, ok := known.TypeForOID(oid); ok {
			if array, ok := known.TypeForName("_" + element.Name); ok {
				elements[array.OID] = oid
			}
		}
	}
	return elements
}()

// Declared returns the type of a parameter that a client declared. It is of kind
// Null if the statement must decide. A numeric has no precision.
func Declared(oid uint32) vector.Type {
	if element, ok := elements[oid]; ok {
		return vector.Type{Kind: vector.List, Fields: []vector.Field{{Name: "element", Type: Declared(element)}}}
	}
	return vector.Of(parameterKinds[oid])
}

// CheckText refuses what PostgreSQL's text cannot hold.
func CheckText(text []byte) error {
	if IsClean(text) {
		return nil
	}
	return fault.New(fault.BadEncoding, "the text is not UTF-8, or has a NUL in it").WithHint("Set the client's encoding to UTF8, and send bytes as bytea.")
}

// Elements reads the text form of an array of at most one dimension, such as {a,"b c",NULL}.
func Elements(text string) ([]pgtype.Text, *fault.Error) {
	var array pgtype.Array[pgtype.Text]
	if err := pgtype.NewMap().Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, []byte(text), &array); err != nil || len(array.Dims) > 1 {
		return nil, fault.New(fault.InvalidText, "%.40q is not an array of one dimension", text).WithHint("Write it as '{a,b}'.")
	}
	return array.Elements, nil
}

// ParameterText returns the text form of a parameter that is not NULL.
func ParameterText(oid uint32, data []byte, binary bool) (string, error) {
	var err error
	if element, isArray := elements[oid]; binary && isArray {
		data, err = arrayText(element, data)
	} else if binary {
		data, err = scalarText(oid, data)
	}
	if err != nil {
		return "", err
	}
	return string(data), CheckText(data)
}

func malformed() error {
	return fault.New(invalidBinary, "incorrect binary data format").WithHint("Send the value in the type that the statement describes, or as text.")
}

func scalarText(oid uint32, b []byte) ([]byte, error) {
	kind, known := parameterKinds[oid]
	if !known {
		return nil, fault.New(fault.Unsupported, "the type with OID %d cannot be sent in binary", oid).WithHint("Send it as text.")
	}
	size := int(scalarOf(vector.Of(kind)).size)
	if oid == pgtype.OIDOID {
		size = 4
	}
	if size > 0 && len(b) != size {
		return nil, malformed()
	}
	var n int64 // the first eight bytes at most, with their sign
	if size > 0 {
		n = int64(int8(b[0]))
		for _, next := range b[1:min(size, 8)] {
			n = n<<8 | int64(next)
		}
	}
	switch oid {
	case pgtype.BoolOID:
		return []byte{"ft"[min(b[0], 1)]}, nil
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID:
		return strconv.AppendInt(nil, n, 10), nil
	case pgtype.OIDOID:
		return strconv.AppendInt(nil, int64(uint32(n)), 10), nil
	case pgtype.Float4OID:
		return appendFloat(nil, float64(math.Float32frombits(uint32(n))), 32), nil
	case pgtype.Float8OID:
		return appendFloat(nil, math.Float64frombits(uint64(n)), 64), nil
	case pgtype.NumericOID:
		return numericText(b)
	case pgtype.ByteaOID:
		return appendBytea(nil, b), nil
	case pgtype.UUIDOID:
		return appendUUID(nil, b), nil
	case pgtype.DateOID:
		days, err := since1970(n, epochDays, math.MaxInt32)
		return appendDate(nil, days), err
	case pgtype.TimeOID:
		if n < 0 || n > dayMicros {
			return nil, malformed()
		}
		return appendClock(nil, uint64(n)), nil
	case pgtype.TimestampOID:
		micros, err := since1970(n, epochMicros, math.MaxInt64)
		return appendTimestamp(nil, micros, ' ', ""), err
	case pgtype.TimestamptzOID:
		micros, err := since1970(n, epochMicros, math.MaxInt64)
		return appendTimestamp(nil, micros, ' ', "+00"), err
	case pgtype.IntervalOID:
		return interval{micros: n, days: int32(be.Uint32(b[8:])), months: int32(be.Uint32(b[12:]))}.appendText(nil), nil
	case pgtype.JSONBOID:
		if text, ok := bytes.CutPrefix(b, []byte{1}); ok { // the format's version
			return text, nil
		}
		return nil, malformed()
	default:
		return b, nil
	}
}

// since1970 undoes [Encoder.since2000].
func since1970(x, epoch, infinity int64) (int64, error) {
	switch {
	case x == infinity:
		return x, nil
	case x == -infinity-1:
		return -infinity, nil
	case x >= infinity-epoch:
		return 0, fault.New(fault.OutOfRange, "the date or timestamp is out of range")
	}
	return x + epoch, nil
}

// maxNumericDigits is more than a double needs on either side of the point. It
// keeps a few bytes from standing for a very long text.
const maxNumericDigits = 400

func numericText(b []byte) ([]byte, error) {
	if len(b) < 8 || len(b) != 8+2*int(be.Uint16(b)) {
		return nil, malformed()
	}
	weight, scale, digits := int(int16(be.Uint16(b[2:]))), int(be.Uint16(b[6:])), b[8:]
	var text []byte
	switch be.Uint16(b[4:]) {
	case 0:
	case 0x4000:
		text = append(text, '-')
	case 0xC000:
		return []byte("NaN"), nil
	case 0xD000:
		return []byte("Infinity"), nil
	case 0xF000:
		return []byte("-Infinity"), nil
	default:
		return nil, malformed()
	}
	if max(4*weight, scale) > maxNumericDigits {
		return nil, fault.New(fault.OutOfRange, "the number has more than %d digits", maxNumericDigits).WithHint("Round it.")
	}
	for i := 0; i < len(digits); i += 2 {
		if be.Uint16(digits[i:]) > 9999 {
			return nil, malformed()
		}
	}
	digit := func(power int) uint64 {
		if i := 2 * (weight - power); i >= 0 && i < len(digits) {
			return uint64(be.Uint16(digits[i:]))
		}
		return 0
	}
	power := max(weight, 0)
	for power > 0 && digit(power) == 0 {
		power--
	}
	text = vector.AppendPadded(text, digit(power), 1)
	for power--; power >= 0; power-- {
		text = vector.AppendPadded(text, digit(power), 4)
	}
	if scale == 0 {
		return text, nil
	}
	text = append(text, '.')
	end := len(text) + scale
	for ; len(text) < end; power-- {
		text = vector.AppendPadded(text, digit(power), 4)
	}
	return text[:end], nil
}

func arrayText(element uint32, b []byte) ([]byte, error) {
	if len(b) < 12 {
		return nil, malformed()
	}
	dimensions, sent := be.Uint32(b), be.Uint32(b[8:])
	switch {
	case sent != element && (parameterKinds[sent] != vector.String || parameterKinds[element] != vector.String):
		return nil, fault.New(fault.TypeMismatch, "the array has elements of the type with OID %d, not %d", sent, element)
	case dimensions == 0 && len(b) == 12:
		return []byte("{}"), nil
	case dimensions > 1:
		return nil, fault.New(fault.Unsupported, "an array sent in binary must have one dimension").WithHint("Send it as text.")
	case dimensions == 0 || len(b) < 20:
		return nil, malformed()
	}
	text, rest := []byte("{"), b[20:]
	for i := range be.Uint32(b[12:]) {
		if len(rest) < 4 {
			return nil, malformed()
		}
		if i > 0 {
			text = append(text, ',')
		}
		size := be.Uint32(rest)
		if rest = rest[4:]; size == nullLength {
			text = append(text, "NULL"...)
			continue
		}
		if int(size) > len(rest) {
			return nil, malformed()
		}
		item, err := scalarText(sent, rest[:size])
		if err != nil {
			return nil, err
		}
		if rest = rest[size:]; needsQuotes(item) {
			text = appendQuoted(text, item)
		} else {
			text = append(text, item...)
		}
	}
	if len(rest) > 0 {
		return nil, malformed()
	}
	return append(text, '}'), nil
}
