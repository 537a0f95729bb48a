package aggstate

import (
	"math"
	"math/big"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/vector"
)

var double = vector.Of(vector.Double)

// group is one group's accumulator, which goes through its stored form after
// every change.
type group struct {
	class class
	arg   vector.Type
	acc   accumulator
}

func newGroup(c class, arg vector.Type) *group {
	g := &group{class: c, arg: arg}
	g.acc = g.fresh()
	return g
}

func (g *group) fresh() accumulator {
	acc := newAccumulator(slot{class: g.class}, g.arg)
	acc.resize(1)
	return acc
}

func (g *group) change(values *vector.Vector, weights ...int64) {
	g.changePairs(values, nil, weights...)
}

func (g *group) changePairs(values, seconds *vector.Vector, weights ...int64) {
	partial, next := g.fresh(), g.fresh()
	partial.update(make([]int32, len(weights)), values, &vector.Batch{Cols: []*vector.Vector{seconds}, Weights: weights})
	next.absorb(0, &vector.Cursor{Rest: partial.encode(nil, 0)})
	next.absorb(0, &vector.Cursor{Rest: g.acc.encode(nil, 0)})
	g.acc = next
}

func (g *group) float(t require.TestingT, fn expr.Aggregate) float64 {
	out := vector.New(double)
	require.NoError(t, g.acc.result(fn, 0, out))
	return out.Floats()[0]
}

func floats(values ...float64) *vector.Vector {
	v := vector.New(double)
	for _, x := range values {
		v.AppendFloat(x)
	}
	return v
}

func TestRemovedFloatLeavesNoTrace(t *testing.T) {
	for _, visitor := range []float64{1e20, -1.7e308, 5e-324, math.NaN(), math.Inf(1), math.Inf(-1)} {
		for _, c := range []class{summing, spreading} {
			g := newGroup(c, double)
			g.change(floats(0.1, 0.2), 1, 1)
			want := g.acc.encode(nil, 0)
			g.change(floats(visitor), 3)
			require.NotEqual(t, want, g.acc.encode(nil, 0))
			g.change(floats(visitor, visitor), -1, -2)
			require.Equal(t, want, g.acc.encode(nil, 0), "after %g", visitor)
		}
	}
}

func TestFloatSumIsRoundedOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, sum := newGroup(summing, double), new(big.Rat)
		for _, x := range rapid.SliceOfN(rapid.Float64Range(-1e300, 1e300), 1, 20).Draw(t, "values") {
			weight := rapid.SampledFrom([]int64{1, -1, 7, -1 << 20}).Draw(t, "weight")
			g.change(floats(x), weight)
			term := new(big.Rat).SetFloat64(x)
			sum.Add(sum, term.Mul(term, big.NewRat(weight, 1)))
		}
		want, _ := sum.Float64()
		require.Equal(t, want, g.float(t, expr.Sum))
	})
}

func TestVarianceSurvivesALargeMean(t *testing.T) {
	g := newGroup(spreading, double)
	g.change(floats(1e15+1, 1e15+2, 1e15+3), 1, 1, 1)
	require.Equal(t, 1.0, g.float(t, expr.VarSamp))
	require.Equal(t, math.Sqrt(2.0/3), g.float(t, expr.StddevPop))
}

func TestWideSumOverflowsOnlyInItsResult(t *testing.T) {
	typ := vector.DecimalOf(38, 0)
	most, _ := vector.FromBig(new(big.Int).Sub(tenToThe38, big.NewInt(1)))
	values := vector.New(typ)
	values.AppendWide(most)
	g, out := newGroup(summing, typ), vector.New(typ)
	g.change(values, 1000)
	require.Equal(t, fault.OutOfRange, fault.CodeOf(g.acc.result(expr.Sum, 0, out)))
	g.change(values, -999)
	require.NoError(t, g.acc.result(expr.Sum, 0, out))
	require.Equal(t, []vector.Int128{most}, out.Wides)
}

func TestExtremeIsRightOrAsksForARescan(t *testing.T) {
	rescans, answers := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		c := rapid.SampledFrom([]class{least, greatest}).Draw(t, "class")
		g := newGroup(c, double)
		var live []float64
		for range 12 {
			slices.Sort(live)
			if c == greatest {
				slices.Reverse(live)
			}
			gone := rapid.IntRange(0, len(live)).Draw(t, "best removed")
			var added []float64
			for range rapid.IntRange(0, 60).Draw(t, "added") {
				added = append(added, float64(rapid.IntRange(-99, 99).Draw(t, "value")))
			}
			g.change(floats(slices.Concat(live[:gone], added)...),
				slices.Concat(slices.Repeat([]int64{-1}, gone), slices.Repeat([]int64{1}, len(added)))...)
			live = append(live[gone:], added...)

			consistent, exhausted := g.acc.(forgetful).settle(0)
			require.True(t, consistent)
			if exhausted {
				rescans++
				g.acc.(forgetful).forget(0)
				g.change(floats(live...), slices.Repeat([]int64{1}, len(live))...)
			}
			if len(live) > 0 {
				answers++
				want := map[class]float64{least: slices.Min(live), greatest: slices.Max(live)}[c]
				require.Equal(t, want, g.float(t, expr.Min))
			}
		}
	})
	require.Positive(t, rescans)
	require.Less(t, rescans, answers/2)
}

func TestNarrowSumsEqualWideOnes(t *testing.T) {
	bigint := vector.Of(vector.BigInt)
	rapid.Check(t, func(t *rapid.T) {
		types := slices.Repeat([]vector.Type{bigint}, rapid.IntRange(0, 7).Draw(t, "sums"))
		layout := NewLayout(types, nil)
		for col := range types {
			require.NoError(t, layout.AddCall(expr.Sum, []int{col}, false, vector.Of(vector.HugeInt)))
		}
		narrow, wide := layout.NewPartial(), layout.NewPartial()
		values := rapid.SampledFrom([]*rapid.Generator[int64]{rapid.Int64Range(-9, 9), rapid.Just[int64](1<<52 - 1), rapid.Int64()})
		for range rapid.IntRange(1, 4).Draw(t, "batches") {
			groups := rapid.SliceOfN(rapid.Int32Range(0, 1), 1, 3).Draw(t, "groups")
			b, value := vector.NewBatch(types), values.Draw(t, "size")
			b.Len, b.Weight = len(groups), rapid.SampledFrom([]int64{1, -1, 3}).Draw(t, "weight")
			for _, col := range b.Cols {
				for range groups {
					if x := value.Draw(t, "value"); x == 1 {
						col.AppendNull()
					} else {
						col.AppendInt(x)
					}
				}
			}
			// Enough repeats to overflow 64 bits. Weights by row take the wide way.
			const repeats = 3000
			for range repeats {
				narrow.Add(groups, 2, b)
			}
			b.Weights = slices.Repeat([]int64{repeats * b.Weight}, b.Len)
			wide.Add(groups, 2, b)
		}
		for g := range 2 {
			require.Equal(t, wide.Encode(nil, g), narrow.Encode(nil, g))
		}
	})
}
