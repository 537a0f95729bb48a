package expr

import (
	"strconv"
	"strings"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/vector"
)

var typeNames = func() map[string]vector.Kind {
	kinds := map[string]vector.Kind{}
	for kind, names := range map[vector.Kind]string{
		vector.Bool:        "boolean,bool",
		vector.TinyInt:     "tinyint,int1",
		vector.SmallInt:    "smallint,int2",
		vector.Int:         "integer,int,int4",
		vector.BigInt:      "bigint,int8,long",
		vector.HugeInt:     "hugeint",
		vector.Float:       "real,float,float4",
		vector.Double:      "double,double precision,float8",
		vector.Decimal:     "decimal,numeric,dec",
		vector.String:      "varchar,char,character,character varying,text,string,bpchar,nvarchar",
		vector.Binary:      "blob,bytea,binary,varbinary",
		vector.UUID:        "uuid",
		vector.Date:        "date",
		vector.Time:        "time,time without time zone",
		vector.Timestamp:   "timestamp,datetime,timestamp without time zone",
		vector.TimestampTZ: "timestamptz,timestamp with time zone",
		vector.TimestampNS: "timestamp_ns",
		vector.Interval:    "interval",
	} {
		for name := range strings.SplitSeq(names, ",") {
			kinds[name] = kind
		}
	}
	return kinds
}()

// ParseType reads a type name such as "numeric(12, 2)" as DuckDB does.
func ParseType(name string) (vector.Type, error) {
	unknown := fault.New(fault.Unsupported, "the type %s", name)
	base, rest, sized := strings.Cut(strings.ToLower(name), "(")
	kind, ok := typeNames[strings.Join(strings.Fields(base), " ")]
	if !ok {
		return vector.Type{}, unknown
	}
	var sizes []int
	if sized {
		list, closed := strings.CutSuffix(strings.TrimSpace(rest), ")")
		for text := range strings.SplitSeq(list, ",") {
			size, err := strconv.Atoi(strings.TrimSpace(text))
			if err != nil || size < 0 || !closed {
				return vector.Type{}, unknown
			}
			sizes = append(sizes, size)
		}
	}
	switch {
	case kind == vector.Decimal && !sized:
		return vector.DecimalOf(18, 3), nil
	case kind == vector.Decimal && len(sizes) <= 2:
		if sizes = append(sizes, 0); sizes[0] >= 1 && sizes[0] <= maxDigits && sizes[1] <= sizes[0] {
			return vector.DecimalOf(sizes[0], sizes[1]), nil
		}
	case !sized, kind == vector.String && len(sizes) == 1:
		return vector.Of(kind), nil
	}
	return vector.Type{}, unknown
}

// CommonType returns the type of a UNION ALL column whose branches have types
// a and b.
func CommonType(a, b vector.Type) (vector.Type, error) {
	if t, ok := commonType(a, b); ok {
		return t, nil
	}
	yields := func(t vector.Type) bool { return printable(t) && t.Kind != vector.UUID && t.Kind != vector.Binary }
	if a.Kind == vector.String && yields(b) || b.Kind == vector.String && yields(a) {
		return varchar, nil
	}
	return vector.Type{}, fault.New(fault.Unsupported, "a column that mixes %s and %s", a, b)
}

// commonType is the type that CASE and COALESCE give to a mix of a and b.
func commonType(a, b vector.Type) (vector.Type, bool) {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a.Kind == vector.Null, a.Equal(b), a.Kind == vector.Bool && b.IsInteger():
		return b, true
	case a.Kind == vector.Date && (isMicros(b) || b.Kind == vector.TimestampNS):
		return b, true
	case a.Kind == vector.Timestamp && (b.Kind == vector.TimestampTZ || b.Kind == vector.TimestampNS):
		return b, true
	case !a.IsNumeric() || !b.IsNumeric():
		return a, false
	case b.Kind != vector.Decimal:
		return b, true
	case a.Layout() == vector.FloatLayout:
		return a, true
	}
	whole, scale := digitsOfBoth(a, b)
	if a.Kind == vector.Decimal {
		scale = min(scale, maxDigits-whole)
	}
	return vector.DecimalOf(min(whole+scale, maxDigits), scale), true
}

// comparisonType differs from commonType in never rounding a decimal.
func comparisonType(a, b vector.Type) (vector.Type, bool) {
	if a.Kind == vector.Decimal && b.Kind == vector.Decimal {
		whole, scale := digitsOfBoth(a, b)
		return vector.DecimalOf(min(whole+scale, maxDigits), scale), true
	}
	return commonType(a, b)
}

// precision returns the digits of an exact type.
func precision(t vector.Type) int {
	if t.Kind == vector.Decimal {
		return int(t.Precision)
	}
	return [...]int{3, 5, 10, 19, maxDigits}[t.Kind-vector.TinyInt]
}

// digitsOfBoth returns the digits that hold both exact types, before and after
// the point.
func digitsOfBoth(a, b vector.Type) (whole, scale int) {
	return max(precision(a)-int(a.Scale), precision(b)-int(b.Scale)), int(max(a.Scale, b.Scale))
}

func isLiteral(e Expr) bool {
	c, ok := e.(*Const)
	return ok && c.literal
}

func isStringLiteral(e Expr) bool { return isLiteral(e) && e.Type().Kind == vector.String }

// fitsAsLiteral reports whether e is an integer literal that integer type t holds.
func fitsAsLiteral(e Expr, t vector.Type) bool {
	return isLiteral(e) && e.Type().IsInteger() && t.IsInteger() && limits(t).holds(constant(e).Wide(0))
}

// meet returns the type of a mix of two expressions, where a literal gives way.
func meet(a, b Expr, common func(a, b vector.Type) (vector.Type, bool)) (vector.Type, bool) {
	for _, pair := range [][2]Expr{{a, b}, {b, a}} {
		bends, other := pair[0], pair[1]
		t := other.Type()
		if isStringLiteral(bends) && t.Kind != vector.Null || !isLiteral(other) && fitsAsLiteral(bends, t) {
			return t, true
		}
	}
	return common(a.Type(), b.Type())
}

// unify casts args to one type, which DuckDB finds pair by pair from the left.
func unify(name string, args []Expr, common func(a, b vector.Type) (vector.Type, bool)) ([]Expr, error) {
	sofar := args[0]
	for _, next := range args[1:] {
		t, ok := meet(sofar, next, common)
		if !ok {
			return nil, noKernel(name, args)
		}
		sofar = Col(0, t)
	}
	return castAll(args, sofar.Type())
}

func castAll(args []Expr, t vector.Type) ([]Expr, error) {
	cast := make([]Expr, len(args))
	for i, a := range args {
		var err error
		if cast[i], err = Cast(a, t, false); err != nil {
			return nil, err
		}
	}
	return cast, nil
}

// accepts reports whether DuckDB passes e to a parameter of type t unasked.
func accepts(t vector.Type, e Expr) bool {
	switch from := e.Type(); {
	case from.Kind == vector.Null, from.Equal(t), isStringLiteral(e), fitsAsLiteral(e, t):
		return true
	case t.IsInteger():
		return from.IsInteger() && from.Kind < t.Kind
	case t.Kind == vector.Double:
		return from.IsNumeric()
	default:
		return t.Kind == vector.Timestamp && (from.Kind == vector.Date || from.Kind == vector.TimestampNS)
	}
}

// noKernel is the error for a call that DuckDB must evaluate, or refuse. Its
// message is a noun phrase.
func noKernel(name string, args []Expr) error {
	types := make([]string, len(args))
	for i, a := range args {
		types[i] = a.Type().String()
	}
	return fault.New(fault.Unsupported, "%s(%s)", strings.ToUpper(name), strings.Join(types, ", "))
}
