package aggstate

import (
	"math"
	"math/big"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/vector"
)

// counter counts the values that are not NULL.
type counter struct{ counts []int64 }

func (a *counter) resize(n int)                    { a.counts = resized(a.counts, n) }
func (a *counter) encode(dst []byte, g int) []byte { return vector.AppendInt(dst, a.counts[g]) }
func (a *counter) absorb(g int, c *vector.Cursor)  { a.counts[g] += c.Int() }
func (a *counter) count(g int) int64               { return a.counts[g] }
func (a *counter) size() int                       { return 8 * cap(a.counts) }

func (a *counter) update(groups []int32, arg *vector.Vector, rows *vector.Batch) {
	counts, nulls := a.counts, vector.Flags(arg.Nulls)
	if len(nulls) == 0 {
		for i, g := range groups {
			counts[g] += rows.WeightAt(i)
		}
		return
	}
	for i, g := range groups {
		counts[g] += rows.WeightAt(i) & (int64(nulls[i]) - 1)
	}
}

func (a *counter) result(_ expr.Aggregate, g int, out *vector.Vector) error {
	out.AppendInt(a.counts[g])
	return nil
}

// intSum adds integers and narrow decimals in 128 bits, which fewer than 2^63
// rows cannot overflow in any order. It also adds up such sums, which are wide.
type intSum struct {
	arg    vector.Type
	totals []total
}

type total struct {
	sum vector.Int128
	n   int64
}

func (a *intSum) resize(n int)      { a.totals = resized(a.totals, n) }
func (a *intSum) count(g int) int64 { return a.totals[g].n }
func (a *intSum) size() int         { return 24 * cap(a.totals) }

func (a *intSum) update(groups []int32, arg *vector.Vector, rows *vector.Batch) {
	if len(arg.Wides) > 0 {
		a.updateWide(groups, arg, rows)
		return
	}
	for i, g := range groups {
		if !arg.IsNull(i) {
			t, weight := &a.totals[g], rows.WeightAt(i)
			t.sum, t.n = t.sum.Add(vector.Product(arg.Ints[i], weight)), t.n+weight
		}
	}
}

// updateWide may wrap around, which later rows undo, since the net sum fits.
func (a *intSum) updateWide(groups []int32, arg *vector.Vector, rows *vector.Batch) {
	for i, g := range groups {
		if !arg.IsNull(i) {
			t, v, weight := &a.totals[g], arg.Wides[i], rows.WeightAt(i)
			product := vector.Product(int64(v.Lo), weight)
			product.Hi += (v.Hi - int64(v.Lo)>>63) * weight
			t.sum, t.n = t.sum.Add(product), t.n+weight
		}
	}
}

func (a *intSum) encode(dst []byte, g int) []byte {
	return vector.AppendWide(vector.AppendInt(dst, a.totals[g].n), a.totals[g].sum)
}

func (a *intSum) absorb(g int, c *vector.Cursor) {
	t := &a.totals[g]
	t.n += c.Int()
	t.sum = t.sum.Add(c.Wide())
}

func (a *intSum) result(fn expr.Aggregate, g int, out *vector.Vector) error {
	t := a.totals[g]
	sum, small := t.sum.Int64()
	switch {
	case fn == expr.Avg:
		out.AppendFloat(a.mean(g, t.n))
	case out.Type.Layout() == vector.WideLayout:
		out.AppendWide(t.sum)
	case small:
		out.AppendInt(sum)
	default:
		return sumOverflow(out.Type)
	}
	return nil
}

// mean returns the average of the n values that make up the sum of group g.
func (a *intSum) mean(g int, n int64) float64 {
	// One division of exact operands rounds once, as the slow way does.
	const exactInFloat = 1 << 53
	sum, small := a.totals[g].sum.Int64()
	divisor := float64(n) * math.Pow10(int(a.arg.Scale))
	if small && sum > -exactInFloat && sum < exactInFloat && divisor < exactInFloat {
		return float64(sum) / divisor
	}
	return mean(new(big.Rat).SetInt(a.totals[g].sum.Big()), n, a.arg.Scale)
}

// mean returns the float nearest to sum ÷ (n × 10^scale).
func mean(sum *big.Rat, n int64, scale uint8) float64 {
	divisor := pow10(int(scale))
	f, _ := sum.Quo(sum, new(big.Rat).SetInt(divisor.Mul(divisor, big.NewInt(n)))).Float64()
	return f
}

func pow10(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

func sumOverflow(t vector.Type) error {
	return fault.New(fault.OutOfRange, "a SUM is out of range for %s", t).
		WithHint("Correct the rows, or cast the argument to DOUBLE PRECISION.")
}
