package aggstate

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/fuzztest"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// everyAccumulator returns a layout without keys for each accumulator and each way to read it.
func everyAccumulator(t testing.TB) (layouts []*Layout) {
	bigint, huge, wide, text := vector.Of(vector.BigInt), vector.Of(vector.HugeInt), vector.DecimalOf(38, 2), vector.Of(vector.String)
	for _, c := range []struct {
		fn          expr.Aggregate
		arg, result vector.Type
	}{
		{expr.Min, wide, wide}, {expr.Min, bigint, bigint}, {expr.Max, double, double}, {expr.Max, text, text},
		{expr.MinBy, text, text}, {expr.MaxBy, wide, wide}, {expr.Count, text, bigint},
		{expr.Sum, bigint, huge}, {expr.Sum, double, double}, {expr.Sum, wide, wide}, {expr.Total, bigint, bigint},
		{expr.Avg, bigint, double}, {expr.Avg, wide, double}, {expr.Mean, huge, double},
		{expr.VarSamp, double, double}, {expr.StddevPop, double, double}, {expr.CovarSamp, double, double}, {expr.Corr, double, double},
	} {
		l := NewLayout([]vector.Type{c.arg, c.arg}, nil)
		require.NoError(t, l.AddCall(c.fn, []int{0, 1}, false, c.result))
		layouts = append(layouts, l)
	}
	return layouts
}

// stateOf returns the state of a group with n different rows.
func stateOf(l *Layout, n int) []byte {
	rows := vector.NewBatch(l.input)
	rows.Len, rows.Weight = n, 1
	for _, col := range rows.Cols {
		for i := range int64(n) {
			switch col.Type.Layout() {
			case vector.BytesLayout:
				col.AppendBytes([]byte{byte(i)})
			case vector.WideLayout:
				col.AppendWide(vector.Product(i, 1<<62))
			case vector.FloatLayout:
				col.AppendFloat(float64(i) / 10)
			default:
				col.AppendInt(i)
			}
		}
	}
	p := l.NewPartial()
	p.Add(make([]int32, n), 1, rows)
	return p.Encode(nil, 0)
}

func openStore(t testing.TB) *store.Store {
	s, err := store.Open(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// oneGroup returns a collection that holds a state.
func oneGroup(t *testing.T, s *store.Store, state []byte) *store.Collection {
	change := s.NewChange(store.Sum)
	t.Cleanup(change.Discard)
	change.Writer().Add(nil, state, 1)
	c, err := change.Seal(t.Context())
	require.NoError(t, err)
	return c
}

func readRows(l *Layout, groups *store.Collection) error {
	return l.Rows(groups, 0, 1, func(*vector.Batch) error { return nil })
}

func FuzzState(f *testing.F) {
	s, layouts := openStore(f), everyAccumulator(f)
	for i, l := range layouts {
		f.Add(uint8(i), stateOf(l, 1), stateOf(l, 3))
		f.Add(uint8(i), stateOf(l, 40), stateOf(l, 0))
	}
	f.Fuzz(func(t *testing.T, which uint8, stored, partial []byte) {
		l, groups, partials := layouts[int(which)%len(layouts)], oneGroup(t, s, stored), oneGroup(t, s, partial)
		size := len(stored) + len(partial)
		_ = fuzztest.Decode(t, size, func() error { return readRows(l, groups) })
		_ = fuzztest.Decode(t, size, func() error { return l.Combine(partials, 0, 1, func(_, _ []byte) {}) })
		_ = fuzztest.Decode(t, size, func() error {
			var next *store.Collection
			err := l.Apply(groups, partials, 0, 1, func(_, _, after []byte, _ bool) { next = oneGroup(t, s, after) })
			if err != nil {
				return err
			}
			return readRows(l, next)
		})
	})
}

func TestImpossibleStatesAreDamage(t *testing.T) {
	ints := func(values ...int64) (state []byte) {
		for _, x := range values {
			state = vector.AppendInt(state, x)
		}
		return state
	}
	s, layouts := openStore(t), everyAccumulator(t)
	noValues := append(append(ints(1, 1), 0), ints(0)...)
	for why, c := range map[string]struct {
		layout int
		state  []byte
	}{
		"a wide MIN of one byte":       {0, append(append(append(ints(1, 1), 0), ints(1)...), append(vector.AppendBytes(nil, []byte{7}), ints(1)...)...)},
		"a MIN of no number":           {1, noValues},
		"a MAX of no text":             {3, noValues},
		"a MIN_BY of nothing":          {4, noValues},
		"a mean of a sum and no count": {13, ints(1, 1, 0, 0, 1, 0, 1<<40)},
		"more of x than of y":          {17, ints(2, 2, 0, 0, 0, 0, 1, 0, 1, 0, 0, 0, 0, 0, 0, 0)},
	} {
		require.Equal(t, fault.DamagedState, fault.CodeOf(readRows(layouts[c.layout], oneGroup(t, s, c.state))), why)
	}
}
