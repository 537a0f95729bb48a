package expr

import (
	"bytes"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/variant"
	"github.com/mvd/mvd/internal/vector"
)

var variantType = vector.Of(vector.Variant)

// variantTarget reads the third argument of VARIANT_GET.
func variantTarget(name string) (vector.Type, error) {
	switch strings.ToLower(name) {
	case "variant":
		return variantType, nil
	case "timestamp_ntz":
		return timestamp, nil
	case "timestamptz_ns":
		return vector.Of(vector.TimestampTZNS), nil
	}
	t, err := ParseType(name)
	if err != nil || t.Kind == vector.Interval {
		return t, fault.New(fault.InvalidParameter, "VARIANT_GET cannot give the type %q", name).
			WithHint("Name a plain type, such as 'bigint', 'double', 'decimal(12,2)', 'string' or 'timestamp', or 'variant'.")
	}
	return t, nil
}

// bindVariantGet binds [TRY_]VARIANT_GET(v, path [, type]).
func bindVariantGet(name string, args []Expr) (Expr, error) {
	target, known := "variant", true
	if len(args) == 3 {
		target, known = constantText(args[2])
	}
	if !known || args[0].Type().Kind != vector.Variant || args[1].Type().Kind != vector.String {
		return nil, noKernel(name, args)
	}
	t, err := variantTarget(target)
	if err != nil {
		return nil, err
	}
	if text, ok := constantText(args[1]); ok {
		if _, err := variant.ParsePath(text); err != nil {
			return nil, err
		}
	}
	try := name == "try_variant_get"
	return build(name, t, impl{
		kernel: func(c *call) kernel { return withDictionary(eachRow((&variantGetter{try: try}).row)) },
		safe:   func(c *call) bool { return constant(c.args[1]) != nil && (try || t.Kind == vector.Variant) },
	}, args[0], Settle(args[1]), Settle(String(strings.ToLower(target)))), nil
}

// variantGetter is the state of one kernel.
type variantGetter struct {
	try bool
	// path is what text says. It is parsed again only when a row has another.
	text    []byte
	path    variant.Path
	builder variant.Builder
	// value is the part found, and scalar the same as a column of one row.
	value  variant.Value
	scalar vector.Vector
	// result has the one converted row, and casts holds the conversions met so far.
	result vector.Vector
	casts  map[[2]uint8]convertRow
}

func (g *variantGetter) row(out *vector.Vector, in []*vector.Vector, i int) (err error) {
	if text := in[1].Bytes(i); g.text == nil || !bytes.Equal(text, g.text) {
		g.text = nil
		if g.path, err = variant.ParsePath(string(text)); err != nil {
			return err
		}
		g.text = bytes.Clone(text)
	}
	var found bool
	v, kind := &g.value, out.Type.Kind
	switch *v, found, err = g.path.Find(in[0].Bytes(i)); {
	case err != nil:
	case !found, v.Kind == variant.Null && kind != vector.Variant:
		out.SetNull(i)
	case kind == vector.Variant:
		g.builder.Add(v)
		out.Dict.Data, err = g.builder.Finish(out.Dict.Data)
		out.Ints[i] = int64(out.Dict.End())
	case v.Kind >= variant.Object && kind == vector.String:
		out.Dict.Data, err = v.AppendJSON(out.Dict.Data)
		out.Ints[i] = int64(out.Dict.End())
	case v.Kind < variant.Object && g.convert(out, i):
	case g.try:
		out.SetNull(i)
	default:
		text, _ := v.AppendJSON(nil)
		return fault.New(fault.InvalidText, "cannot read %.60s, at %s in a variant, as a %s", text, g.text, out.Type).
			WithHint("Use TRY_VARIANT_GET to get NULL for such values.")
	}
	return err
}

// convert sets row i of out to the scalar that was found, if its type can hold it.
func (g *variantGetter) convert(out *vector.Vector, i int) bool {
	g.scalar.SetScalar(&g.value)
	from, to := g.scalar.Type, out.Type
	if to.Layout() == vector.BytesLayout {
		data, ok := scalarBytes(out.Dict.Data, &g.scalar, to.Kind)
		if ok {
			out.Dict.Data = data
			out.Ints[i] = int64(out.Dict.End())
		}
		return ok
	}
	key := [2]uint8{uint8(from.Kind), from.Scale}
	cast, known := g.casts[key]
	if !known {
		if g.casts == nil {
			g.casts, g.result.Type = map[[2]uint8]convertRow{}, to
			g.result.Resize(1)
		}
		cast = scalarConverter(from, to)
		g.casts[key] = cast
	}
	if cast == nil || !cast(&g.result, &g.scalar, 0) {
		return false
	}
	setWide(out, i, g.result.Wide(0))
	return true
}

// scalarBytes appends the one row of v as a string, a binary or a UUID.
func scalarBytes(dst []byte, v *vector.Vector, to vector.Kind) ([]byte, bool) {
	switch from := v.Type.Kind; {
	case from == to, from == vector.String && to == vector.Binary:
		return append(dst, v.Bytes(0)...), true
	case from == vector.Binary && to == vector.String:
		return append(dst, v.Bytes(0)...), utf8.Valid(v.Bytes(0))
	case from == vector.Decimal && to == vector.String:
		v.Type.Precision = maxDigits + 1 // room for the zero before the point
		return vector.AppendText(dst, v, 0), true
	case to == vector.String:
		return vector.AppendText(dst, v, 0), true
	case from == vector.String:
		return bytesParsers[to](dst, string(v.Bytes(0)))
	default:
		return dst, false
	}
}

// scalarConverter is [converter] with Spark's rules for integers: a number loses
// its fraction, and a string may not have one.
func scalarConverter(from, to vector.Type) convertRow {
	switch {
	case from.Equal(to), from.Kind == vector.Float && to.Kind == vector.Double:
		return func(out, in *vector.Vector, i int) bool { setWide(out, i, in.Wide(i)); return true }
	case from.Kind == vector.String:
		return textConverter(to)
	case isExactOrBool(from) && to.Layout() == vector.FloatLayout:
		return func(out, in *vector.Vector, i int) bool {
			if to.Kind == vector.Float {
				out.Floats()[i] = nearestFloat(in.Wide(i), from.Scale, 32)
			} else {
				out.Floats()[i] = DecimalToDouble(in.Wide(i), from.Scale)
			}
			return true
		}
	case from.Kind == vector.Decimal && to.IsInteger():
		room := limits(to)
		return func(out, in *vector.Vector, i int) bool {
			x := dropDigits(in.Wides[i], int(from.Scale), towardZero)
			setWide(out, i, x)
			return room.holds(x)
		}
	case from.Layout() == vector.FloatLayout && to.IsInteger():
		whole := floatToExact(to)
		return func(out, in *vector.Vector, i int) bool {
			in.Floats()[i] = math.Trunc(in.Floats()[i])
			return whole(out, in, i)
		}
	}
	// The zone is UTC, so having one changes no value.
	from.Kind, to.Kind = zoneless(from.Kind), zoneless(to.Kind)
	if from.Equal(to) {
		return scalarConverter(to, to)
	}
	return converter(from, to)
}

func zoneless(k vector.Kind) vector.Kind {
	if k == vector.TimestampTZ || k == vector.TimestampTZNS {
		return k - 1
	}
	return k
}

func textConverter(to vector.Type) convertRow {
	if to.Kind == vector.TimestampTZNS {
		return func(out, in *vector.Vector, i int) bool {
			text := trimSpace(string(in.Bytes(i)))
			micros, ok := parseMoment(text, vector.TimestampTZ)
			nanos, fits := microsToNanos(micros)
			if _, fraction, pointed := strings.Cut(text, "."); pointed {
				s := scanner{rest: "0:00:00." + fraction}
				nanos += s.clock() % 1000
			}
			out.Ints[i] = nanos
			return ok && fits && micros < math.MaxInt64/1000
		}
	}
	parse := valueParser(to)
	return func(out, in *vector.Vector, i int) bool {
		x, ok := parse(string(in.Bytes(i)))
		setWide(out, i, x)
		return ok && (!to.IsInteger() || bytes.IndexByte(in.Bytes(i), '.') < 0)
	}
}

// bindToVariant binds PARSE_JSON and TO_VARIANT.
func bindToVariant(name string, args []Expr) (Expr, error) {
	fromJSON := name == "parse_json"
	if t := args[0].Type(); fromJSON && t.Kind != vector.String || t.Kind == vector.Opaque {
		return nil, noKernel(name, args)
	}
	return build(name, variantType, impl{kernel: func(*call) kernel {
		var b variant.Builder
		return bytesRows(func(dst []byte, in []*vector.Vector, i int) ([]byte, error) {
			if fromJSON {
				b.JSON(in[0].Bytes(i))
			} else {
				vector.AddToVariant(&b, in[0], i)
			}
			return b.Finish(dst)
		})
	}}, Settle(args[0])), nil
}
