package aggstate

import (
	"math"
	"math/big"
	"math/bits"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/vector"
)

// covariance serves CORR and the covariances. Over the rows in which neither of
// two floats is NULL, it adds up each, their squares and their product, without rounding.
type covariance struct {
	second int // the column of the second argument
	groups []coMoments
}

type coMoments struct {
	x, y     moments
	products exact
}

func (a *covariance) resize(n int)      { a.groups = resized(a.groups, n) }
func (a *covariance) count(g int) int64 { return a.groups[g].x.n }
func (a *covariance) size() int         { return 224*cap(a.groups) + 320*len(a.groups) }

func (a *covariance) update(groups []int32, arg *vector.Vector, rows *vector.Batch) {
	second := rows.Cols[a.second]
	for i, g := range groups {
		if arg.IsNull(i) || second.IsNull(i) {
			continue
		}
		m, weight := &a.groups[g], rows.WeightAt(i)
		m.x.n, m.y.n = m.x.n+weight, m.y.n+weight
		x, y := m.x.addFloat(uint64(arg.Ints[i]), weight, true), m.y.addFloat(uint64(second.Ints[i]), weight, true)
		hi, lo := bits.Mul64(x.mantissa, y.mantissa)
		m.products.addTimes(hi, lo, x.exp+y.exp, weight*x.sign*y.sign)
	}
}

func (a *covariance) encode(dst []byte, g int) []byte {
	m := &a.groups[g]
	return m.products.encode(m.y.encode(m.x.encode(dst)))
}

func (a *covariance) absorb(g int, c *vector.Cursor) {
	m := &a.groups[g]
	m.x.absorb(c)
	m.y.absorb(c)
	m.products.absorb(c)
}

func (a *covariance) result(fn expr.Aggregate, g int, out *vector.Vector) error {
	m := &a.groups[g]
	n, finite := m.x.n, m.x.special == [3]int64{} && m.y.special == [3]int64{}
	switch {
	case m.y.n != n:
		return impossible("CORR or COVAR")
	case fn == expr.CovarSamp && n == 1:
		out.AppendNull()
		return nil
	case m.x.special[nans]+m.y.special[nans] > 0, !finite && fn == expr.Corr:
		out.AppendFloat(math.NaN())
		return nil
	case !finite:
		return spreadOutOfRange(fn)
	}
	product := coSpread(n, &m.x.sum, &m.y.sum, &m.products, fn == expr.CovarSamp)
	if fn == expr.Corr {
		return m.correlation(product, out)
	}
	value, _ := product.Float64()
	if math.IsInf(value, 0) {
		return spreadOutOfRange(fn)
	}
	out.AppendFloat(value)
	return nil
}

// correlation appends CORR, given the population covariance. Taking one root, of
// an exact ratio, keeps it within ±1. It is NaN if either argument is constant.
func (m *coMoments) correlation(product *big.Rat, out *vector.Vector) error {
	sign := float64(product.Sign())
	product.Mul(product, product)
	for _, side := range []*moments{&m.x, &m.y} {
		variance := coSpread(side.n, &side.sum, &side.sum, &side.squares, false)
		switch rounded, _ := variance.Float64(); {
		case rounded == 0:
			out.AppendFloat(math.NaN())
			return nil
		case math.IsInf(rounded, 0):
			return spreadOutOfRange(expr.Corr)
		}
		product.Quo(product, variance)
	}
	square, _ := product.Float64()
	out.AppendFloat(sign * math.Sqrt(square))
	return nil
}

// coSpread returns the covariance of n pairs, of a sample or else of a
// population, from n Σxy − Σx Σy worked out exactly.
func coSpread(n int64, x, y, products *exact, sample bool) *big.Rat {
	count, freedom := big.NewRat(n, 1), big.NewRat(n, 1)
	if sample {
		freedom.SetInt64(n - 1)
	}
	sums, spread := x.rat(), products.rat()
	return spread.Mul(spread, count).Sub(spread, sums.Mul(sums, y.rat())).Quo(spread, count.Mul(count, freedom))
}

func spreadOutOfRange(fn expr.Aggregate) error {
	return fault.New(fault.OutOfRange, "%s is out of range: its values are too large or infinite", fn).
		WithHint("Correct those rows, or leave them out with a WHERE clause.")
}
