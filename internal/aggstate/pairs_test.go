package aggstate

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/vector"
)

func TestRemovedPairLeavesNoTrace(t *testing.T) {
	for _, visitor := range []float64{1e20, -1.7e308, 5e-324, math.NaN(), math.Inf(-1)} {
		for _, c := range []class{covarying, leastBy, greatestBy} {
			g := newGroup(c, double)
			g.changePairs(floats(0.1, 0.2), floats(-3, 0.7), 1, 2)
			want := g.acc.encode(nil, 0)
			g.changePairs(floats(visitor, visitor), floats(visitor, 2), 3, 1)
			require.NotEqual(t, want, g.acc.encode(nil, 0))
			g.changePairs(floats(visitor, visitor, visitor), floats(2, visitor, visitor), -1, -1, -2)
			require.Equal(t, want, g.acc.encode(nil, 0), "after %g", visitor)
		}
	}
}

func TestCovarianceSurvivesLargeMeans(t *testing.T) {
	g := newGroup(covarying, double)
	g.changePairs(floats(1e15+1, 1e15+2, 1e15+3), floats(-1e15-3, -1e15-6, -1e15-9), 1, 1, 1)
	require.Equal(t, -2.0, g.float(t, expr.CovarPop))
	require.Equal(t, -3.0, g.float(t, expr.CovarSamp))
	require.Equal(t, -1.0, g.float(t, expr.Corr))

	g.changePairs(floats(math.Inf(1)), floats(1), 1)
	require.True(t, math.IsNaN(g.float(t, expr.Corr)))
	require.Equal(t, fault.OutOfRange, fault.CodeOf(g.acc.result(expr.CovarPop, 0, vector.New(double))))
}

func TestTiedRanksGiveTheLeastValue(t *testing.T) {
	for c, want := range map[class]float64{leastBy: -7, greatestBy: 2} {
		g := newGroup(c, double)
		g.changePairs(floats(5, -7, -9, 3, 2), floats(0, 0, 1, math.NaN(), math.NaN()), 1, 1, 1, 1, 1)
		require.Equal(t, want, g.float(t, expr.MinBy))
	}
}
