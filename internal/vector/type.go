// Package vector holds the data that flows through mvd: SQL types, columns of
// values, batches of weighted rows, and the byte form in which rows are stored.
//
// A column has one of four layouts whatever its SQL type, so that a kernel is
// written a few times rather than once per type. See [Layout].
package vector

import (
	"fmt"
	"slices"
	"strings"
)

// Kind is a SQL type without its parameters. The numbers are stored: append only.
type Kind uint8

// The kinds, with the form of their values.
const (
	Null Kind = iota // the type of a bare NULL, and Iceberg's unknown
	Bool             // 0 or 1
	TinyInt
	SmallInt
	Int
	BigInt
	HugeInt // wide
	Float   // a float32 held as a float64
	Double
	Decimal // the unscaled integer; wide above 18 digits
	String  // UTF-8
	Binary
	UUID          // 16 bytes, big-endian
	Date          // days since 1970
	Time          // microseconds since midnight
	Timestamp     // microseconds since 1970
	TimestampTZ   // the same, in UTC
	TimestampNS   // nanoseconds since 1970
	TimestampTZNS // the same, in UTC
	Interval      // months (int32), days (int32), microseconds (int64), little-endian
	Struct        // each field in the row encoding
	List          // a uvarint count, then each element in the row encoding
	Map           // a uvarint count, then each key and value in the row encoding
	Variant       // Parquet variant metadata then value, in one canonical spelling
	Geometry      // well-known binary
	Geography     // well-known binary
	Opaque        // any other DuckDB type, named by Type.Name, as its text
)

// Layout is the way a [Vector] holds its values.
type Layout uint8

// The layouts.
const (
	IntLayout   Layout = iota // Vector.Ints
	FloatLayout               // Vector.Floats(), which shares the memory of Ints
	WideLayout                // Vector.Wides
	BytesLayout               // Vector.Ints holds codes into Vector.Dict
)

// MaxNarrowDigits is the greatest precision of a decimal held in an int64.
const MaxNarrowDigits = 18

// Type is a SQL type.
type Type struct {
	Kind      Kind  `json:"kind"`
	Precision uint8 `json:"precision,omitempty"`
	Scale     uint8 `json:"scale,omitempty"`
	// Fields holds a struct's fields, a list's element, or a map's key and value.
	Fields []Field `json:"fields,omitempty"`
	// Name is DuckDB's name for an Opaque type.
	Name string `json:"name,omitempty"`
}

// Field is a named, typed column or member of a nested type.
type Field struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
	// ID is the Iceberg field id, or 0.
	ID int `json:"id,omitempty"`
}

// Of returns the type of a kind that has no parameters.
func Of(k Kind) Type { return Type{Kind: k} }

// DecimalOf returns DECIMAL(precision, scale).
func DecimalOf(precision, scale int) Type {
	return Type{Kind: Decimal, Precision: uint8(precision), Scale: uint8(scale)}
}

// Types returns the types of fields.
func Types(fields []Field) []Type {
	types := make([]Type, len(fields))
	for i := range fields {
		types[i] = fields[i].Type
	}
	return types
}

var layouts = [256]Layout{
	Float: FloatLayout, Double: FloatLayout, HugeInt: WideLayout,
	String: BytesLayout, Binary: BytesLayout, UUID: BytesLayout, Interval: BytesLayout,
	Struct: BytesLayout, List: BytesLayout, Map: BytesLayout,
	Variant: BytesLayout, Geometry: BytesLayout, Geography: BytesLayout, Opaque: BytesLayout,
}

// Layout returns the way values of t are held.
func (t Type) Layout() Layout {
	if t.Kind == Decimal && t.Precision > MaxNarrowDigits {
		return WideLayout
	}
	return layouts[t.Kind]
}

// IsInteger reports whether t is one of TINYINT to HUGEINT.
func (t Type) IsInteger() bool { return t.Kind >= TinyInt && t.Kind <= HugeInt }

// IsExact reports whether t is an integer or a decimal.
func (t Type) IsExact() bool { return t.IsInteger() || t.Kind == Decimal }

// IsNumeric reports whether t is an integer, a float or a decimal.
func (t Type) IsNumeric() bool { return t.Kind >= TinyInt && t.Kind <= Decimal }

// IsNested reports whether t is a struct, a list or a map.
func (t Type) IsNested() bool { return t.Kind >= Struct && t.Kind <= Map }

// Equal reports whether t and u are the same SQL type. Field ids do not count.
func (t Type) Equal(u Type) bool {
	return t.Kind == u.Kind && t.Precision == u.Precision && t.Scale == u.Scale && t.Name == u.Name &&
		slices.EqualFunc(t.Fields, u.Fields, func(a, b Field) bool {
			return (t.Kind != Struct || a.Name == b.Name) && a.Type.Equal(b.Type)
		})
}

var kindNames = [...]string{
	Null: `"NULL"`, Bool: "BOOLEAN", TinyInt: "TINYINT", SmallInt: "SMALLINT", Int: "INTEGER",
	BigInt: "BIGINT", HugeInt: "HUGEINT", Float: "FLOAT", Double: "DOUBLE", String: "VARCHAR",
	Binary: "BLOB", UUID: "UUID", Date: "DATE", Time: "TIME", Timestamp: "TIMESTAMP",
	TimestampTZ: "TIMESTAMP WITH TIME ZONE", TimestampNS: "TIMESTAMP_NS", TimestampTZNS: "TIMESTAMPTZ_NS",
	Interval: "INTERVAL", Variant: "VARIANT", Geometry: "GEOMETRY", Geography: "GEOGRAPHY",
}

// String spells t as DuckDB does.
func (t Type) String() string {
	switch t.Kind {
	case Decimal:
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
	case List:
		return t.Fields[0].Type.String() + "[]"
	case Map:
		return fmt.Sprintf("MAP(%s, %s)", t.Fields[0].Type, t.Fields[1].Type)
	case Struct:
		members := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			members[i] = `"` + strings.ReplaceAll(f.Name, `"`, `""`) + `" ` + f.Type.String()
		}
		return "STRUCT(" + strings.Join(members, ", ") + ")"
	case Opaque:
		return t.Name
	default:
		return kindNames[t.Kind]
	}
}
