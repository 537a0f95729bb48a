package expr

import (
	"math"

	"github.com/mvd/mvd/internal/simd"
	"github.com/mvd/mvd/internal/vector"
)

// Range is the integers from Min to Max. It is empty if Min exceeds Max.
type Range struct{ Min, Max int64 }

var (
	everything = Range{math.MinInt64, math.MaxInt64}
	nothing    = Range{1, 0}
)

func (r Range) intersect(s Range) Range { return Range{max(r.Min, s.Min), min(r.Max, s.Max)} }

// cover returns the least range that holds both.
func (r Range) cover(s Range) Range {
	switch {
	case r.Min > r.Max:
		return s
	case s.Min > s.Max:
		return r
	default:
		return Range{min(r.Min, s.Min), max(r.Max, s.Max)}
	}
}

// Bounds returns, for columns of the int layout, a range that holds the column
// in every row where cond is true. Such a column is not NULL in those rows.
func Bounds(cond Expr) map[int]Range {
	bounds := map[int]Range{}
	c, ok := cond.(*call)
	if !ok {
		return bounds
	}
	switch c.name {
	case "and":
		return boundsOfAll(c.args)
	case "between":
		return boundsOfAll(betweenHalves(c))
	case "or":
		return boundsOfAny(c.args)
	case "in":
		return boundsOfAny(inAlternatives(c))
	}
	if test, ok := asRangeTest(c); ok && !test.outside {
		if col, ok := test.x.(*Column); ok {
			bounds[col.Index] = test.Range
		}
	}
	return bounds
}

func boundsOfAll(conds []Expr) map[int]Range {
	bounds := map[int]Range{}
	for _, cond := range conds {
		for col, r := range Bounds(cond) {
			if known, ok := bounds[col]; ok {
				r = r.intersect(known)
			}
			bounds[col] = r
		}
	}
	return bounds
}

func boundsOfAny(conds []Expr) map[int]Range {
	bounds := Bounds(conds[0])
	for _, cond := range conds[1:] {
		other := Bounds(cond)
		for col, r := range bounds {
			if s, ok := other[col]; ok {
				bounds[col] = r.cover(s)
			} else {
				delete(bounds, col)
			}
		}
	}
	return bounds
}

// rangeTest is a comparison of an int-layout value with constants.
type rangeTest struct {
	x Expr
	Range
	outside bool
}

// asRangeTest recognises such a comparison, looking through casts that only
// multiply by a constant.
func asRangeTest(c *call) (rangeTest, bool) {
	if c.name == "between" {
		low, lowOK := compareToConstant(c.args[0], outcomes[">="], c.args[1])
		high, highOK := compareToConstant(c.args[0], outcomes["<="], c.args[2])
		low.Range = low.intersect(high.Range)
		return low, lowOK && highOK
	}
	outcome, ok := outcomes[c.name]
	if !ok {
		return rangeTest{}, false
	}
	if constant(c.args[0]) != nil {
		return compareToConstant(c.args[1], [3]int64{outcome[2], outcome[1], outcome[0]}, c.args[0])
	}
	return compareToConstant(c.args[0], outcome, c.args[1])
}

func compareToConstant(x Expr, outcome [3]int64, limit Expr) (rangeTest, bool) {
	v := constant(limit)
	if v == nil || v.Type.Layout() != vector.IntLayout && v.Type.Layout() != vector.WideLayout {
		return rangeTest{}, false
	}
	value, factor := v.Wide(0), one
	if c := named(x, "cast"); c != nil {
		switch from := c.args[0].Type(); {
		case from.IsExact() && c.t.IsExact() && c.t.Scale >= from.Scale && c.isSafe():
			x, factor = c.args[0], pow10[c.t.Scale-from.Scale]
		case from.Kind == vector.Date && isMicros(c.t) && !infinite(v.Ints[0]):
			x, factor = c.args[0], vector.Widen(microsPerDay)
		}
	}
	if x.Type().Layout() != vector.IntLayout {
		return rangeTest{}, false
	}
	// x × factor equals the constant at x = floor = ceil, if anywhere.
	floor, rest := divide(value, factor)
	ceil := floor
	if rest.Hi < 0 {
		floor = floor.Sub(one)
	} else if rest != zero {
		ceil = ceil.Add(one)
	}
	if _, fits := floor.Int64(); !fits {
		return rangeTest{}, false
	}
	test := rangeTest{x: x, outside: outcome == outcomes["<>"]}
	if test.outside {
		outcome = outcomes["="]
	}
	low, high := ceil, floor
	if outcome[1] == 0 {
		low, high = floor.Add(one), ceil.Sub(one)
	}
	least, greatest := vector.Widen(everything.Min), vector.Widen(everything.Max)
	if outcome[0] == 1 {
		low = least
	}
	if outcome[2] == 1 {
		high = greatest
	}
	if test.Range = nothing; low.Cmp(high) <= 0 {
		test.Range = Range{int64(low.Lo), int64(wideMin(high, greatest).Lo)}
	}
	return test, true
}

func (t rangeTest) compile(compile compiler) node {
	span, outside := t.Range, t.outside
	if span.Min > span.Max {
		span, outside = everything, !outside
	}
	least, width, flip := span.Min, uint64(span.Max-span.Min), bit(outside)
	return newStrict(boolean, func(out *vector.Vector, in []*vector.Vector) error {
		simd.Within(out.Ints, in[0].Ints, least, width, flip)
		return nil
	}, compile, t.x)
}
