package expr

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/vector"
)

var (
	seed        = flag.Uint64("expr.seed", 1, "seed of the random expressions")
	expressions = flag.Int("expr.count", 750, "random expressions per depth and seed")
	duration    = flag.Duration("expr.duration", 0, "try new seeds for this long, in place of -expr.seed")
)

func TestRandomExpressionsMatchDuckDB(t *testing.T) {
	o := newOracle(t)
	if *duration == 0 {
		o.trySeed(*seed)
		return
	}
	seeds, compared := 0, 0
	for end := time.Now().Add(*duration); time.Now().Before(end); seeds++ {
		compared += o.trySeed(rand.Uint64())
	}
	t.Logf("compared %d expressions, from %d seeds", compared, seeds)
}

// trySeed compares expressions of kernels nested to three depths, and then fewer
// of which DuckDB evaluates a part. It returns their number.
func (o *oracle) trySeed(seed uint64) (compared int) {
	for round, depth := range []int{0, 1, 2, 1} {
		g, count := generator{Rand: rand.New(rand.NewPCG(seed, uint64(round)))}, *expressions
		if round == 3 {
			g.binder, count = Binder{NewDelegate(o.T)}, count/15
		}
		for i := range count {
			if i%250 == 0 {
				o.fill(g.Rand, 64)
				g.cols = o.rows.Cols
			}
			e := g.expression(depth)
			for g.binder.Delegate != nil && !isDelegated(e.Expr) {
				e = g.expression(depth)
			}
			if problem := o.compare(e, depth > 0); problem != "" {
				o.Errorf("-expr.seed=%d: %s: %s", seed, e.sql, problem)
			}
		}
		compared += count
	}
	return compared
}

func TestRandomExpressionsCoverEveryKernel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	o := newOracle(t)
	o.fill(random, 64)
	g := generator{Rand: random, cols: o.rows.Cols}
	bound := map[string]bool{}
	for _, f := range forms() {
		for try := 0; try < 100 && !bound[f.name]; try++ {
			_, bound[f.name] = g.instance(f, 0)
		}
	}
	for name, f := range registry {
		if f.bind != nil || f.same != "" {
			require.True(t, bound[name], "no form binds %s", name)
		}
	}
}

// compare checks e's type, and its value or error row by row, and then checks
// that a batch gives what its rows did. It describes the first difference.
func (o *oracle) compare(e term, nested bool) (problem string) {
	defer func() {
		if cause := recover(); cause != nil {
			problem = fmt.Sprintf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	want, err := o.query(fmt.Sprintf("SELECT TRY(%[1]s), TRY([%[1]s]) IS NULL, typeof(%[1]s) FROM t", e.sql))
	if nested && fault.IsEvaluation(err) && (CanFail(e.Expr) || isLazy(e)) {
		return "" // a constant part fails while DuckDB binds it
	}
	if err != nil && isDelegated(e.Expr) {
		if _, own := NewEvaluator(e.Expr).Eval(o.rows.Cols, o.rows.Len); fault.IsEvaluation(own) || isLazy(e) && o.describe("SELECT "+e.sql+" FROM t") != "" {
			return "" // an error of a kind that TRY lets through
		}
	}
	if err != nil {
		return "DuckDB refuses it: " + err.Error()
	}
	if name := string(want.Cols[2].Bytes(0)); name != TypeName(e.Type()) && (!e.Type().IsNested() || !want.Cols[0].Type.Equal(e.Type())) {
		return fmt.Sprintf("type %s, want %s", e.Type(), name)
	}
	values, failed := want.Cols[0], want.Cols[1].Ints
	lazy := isLazy(e)

	ev, bounds := NewEvaluator(e.Expr), Bounds(e.Expr)
	var good []int32
	for i := range o.rows.Len {
		row := pick(o.rows.Cols, int32(i))
		got, err := ev.Eval(row, 1)
		problem := ""
		switch {
		case err != nil && (!fault.IsEvaluation(err) || !CanFail(e.Expr)):
			problem = "unannounced error: " + err.Error()
		case err != nil && nested && (values.IsNull(i) || hasNullPart(e, row)):
			// TRY goes row by row, and then skips the operands after a NULL one.
		case err != nil && failed[i] == 0 && fault.CodeOf(err) != fault.InvalidText:
			problem = fmt.Sprintf("error %v, want %s", err, show(values, i))
		case err != nil, failed[i] == 1 && (lazy || needsFirstNewYear(e, row)):
		case failed[i] == 1:
			problem = fmt.Sprintf("got %s, want an error", show(got, 0))
		case differs(got, 0, values, i) != "" && spellsNaN(e, row):
			// DuckDB may write "-nan". Stored rows keep no sign for NaN, so mvd writes none.
		default:
			problem = differs(got, 0, values, i)
			good = append(good, int32(i))
			for col, r := range bounds {
				if x := row[col].Ints[0]; got.Ints[0] == 1 && (row[col].IsNull(0) || x < r.Min || x > r.Max) {
					problem = fmt.Sprintf("true outside the bounds %v", bounds)
				}
			}
		}
		if problem != "" {
			for _, col := range Columns(e.Expr) {
				problem += fmt.Sprintf("; c%d %s = %s", col, row[col].Type, show(row[col], 0))
			}
			return problem
		}
	}
	for _, ev := range []*Evaluator{ev, NewEvaluator(e.Expr)} {
		got, err := ev.Eval(pick(o.rows.Cols, good...), len(good))
		require.NoError(o, err, e.sql)
		require.Equal(o, len(good), got.Len(), e.sql)
		require.True(o, got.Type.Equal(e.Type()), e.sql)
		for i, row := range good {
			if problem := differs(got, i, values, int(row)); problem != "" {
				return "in a batch: " + problem
			}
		}
	}
	return ""
}

// isLazy reports whether mvd may skip a part of e that DuckDB evaluates: an
// operand whose value cannot matter, or the cast of a date that is compared with
// a constant timestamp.
func isLazy(e term) bool {
	uncast := false
	Rewrite(e.Expr, func(part Expr) Expr {
		if c, ok := part.(*call); ok {
			test, ok := asRangeTest(c)
			uncast = uncast || ok && test.x.Type().Kind == vector.Date && isMicros(c.args[0].Type())
		}
		return nil
	})
	return uncast || strings.Contains(e.String(), "NULL") ||
		slices.ContainsFunc([]string{" and ", " or ", "between", "in (", "NULL"}, func(word string) bool { return strings.Contains(e.sql, word) })
}

// hasNullPart reports whether some part of e is NULL for a row.
func hasNullPart(e term, row []*vector.Vector) (found bool) {
	Rewrite(e.Expr, func(part Expr) Expr {
		v, err := NewEvaluator(part).Eval(row, 1)
		found = found || err == nil && v.IsNull(0)
		return nil
	})
	return found
}

// spellsNaN reports whether some part of e makes text of a NaN for a row.
func spellsNaN(e term, row []*vector.Vector) (found bool) {
	isNaN := func(arg Expr) bool {
		v, err := NewEvaluator(arg).Eval(row, 1)
		return err == nil && v.Type.Layout() == vector.FloatLayout && math.IsNaN(v.Floats()[0])
	}
	Rewrite(e.Expr, func(part Expr) Expr {
		c, ok := part.(*call)
		found = found || ok && c.t.Kind == vector.String && slices.ContainsFunc(c.args, isNaN)
		return nil
	})
	return found
}

// needsFirstNewYear reports whether e takes the week of a date in the first year
// that the type holds. DuckDB fails, since that year's 1 January is out of range.
func needsFirstNewYear(e term, row []*vector.Vector) (found bool) {
	Rewrite(e.Expr, func(part Expr) Expr {
		if c := named(part, "week", "isoyear"); c != nil && c.args[0].Type().Kind == vector.Date {
			day, err := NewEvaluator(c.args[0]).Eval(row, 1)
			found = found || err == nil && day.Ints[0] < math.MinInt32+366
		}
		return nil
	})
	return found
}

func differs(got *vector.Vector, i int, want *vector.Vector, j int) string {
	if got.IsNull(i) && got.Wide(i) != zero {
		return "a NULL's slot is not zero"
	}
	if got.Type.Kind == vector.String && show(got, i) == strings.ReplaceAll(show(want, j), "-nan", "nan") {
		return "" // a constant NaN, already made text
	}
	if string(vector.AppendValue(nil, got, i)) != string(vector.AppendValue(nil, want, j)) {
		return fmt.Sprintf("got %s, want %s", show(got, i), show(want, j))
	}
	return ""
}

// describe returns the type of a query's one column, or "" if DuckDB refuses it.
func (o *oracle) describe(sql string) string {
	rows, err := o.conn.Text(o.Context(), "SELECT column_type FROM (DESCRIBE "+sql+")")
	if err != nil {
		return ""
	}
	return rows[0][0]
}

func TestAggregateAndUnionTypesMatchDuckDB(t *testing.T) {
	o := newOracle(t)
	o.fill(rand.New(rand.NewPCG(1, 1)), 64)
	for i, a := range o.rows.Cols[:len(edgeValues)] {
		for name := range aggregates {
			if _, _, result, err := BindAggregate(name, []Expr{Col(i, a.Type)}); err == nil {
				require.Equal(t, o.describe(fmt.Sprintf("SELECT %s(c%d) FROM t", name, i)), result.String(), "%s(%s)", name, a.Type)
			} else {
				require.True(t, name == "count_star" || strings.HasPrefix(name, "bool_") && !a.Type.Equal(boolean) || !a.Type.IsNumeric(), "%s(%s)", name, a.Type)
			}
		}
		for j, b := range o.rows.Cols[:len(edgeValues)] {
			if common, err := CommonType(a.Type, b.Type); err == nil {
				union := fmt.Sprintf("SELECT c%d FROM t UNION ALL SELECT c%d FROM t", i, j)
				require.Equal(t, o.describe(union), common.String(), "%s with %s", a.Type, b.Type)
			}
		}
	}
}

func TestEveryCharacterChangesCaseAsInDuckDB(t *testing.T) {
	o := newOracle(t)
	rows, err := o.query(`SELECT c, upper(c), lower(c), trim(c) FROM
		(SELECT chr(i::INT) AS c FROM range(1, 131072) r(i) WHERE i NOT BETWEEN 55296 AND 57343)`)
	require.NoError(t, err)
	for k, name := range []string{"upper", "lower", "trim"} {
		got, err := NewEvaluator(fn(name, Col(0, varchar))).Eval(rows.Cols, rows.Len)
		require.NoError(t, err)
		for i := range rows.Len {
			if problem := differs(got, i, rows.Cols[k+1], i); problem != "" {
				t.Errorf("%s(%+q): %+q, want %+q", name, rows.Cols[0].Bytes(i), got.Bytes(i), rows.Cols[k+1].Bytes(i))
			}
		}
	}
}

func TestWideNumbersBecomeDoublesAsInDuckDB(t *testing.T) {
	o := newOracle(t)
	for _, name := range []string{"HUGEINT", "DECIMAL(38,0)"} {
		rows, err := o.query(`SELECT x, x::DOUBLE FROM (SELECT ((hash(i) >> (2 + i % 62)::INT)::HUGEINT * (hash(-i) >> (i % 13)::UBIGINT)::HUGEINT * (1 - i // 62 % 2 * 2))::` +
			name + ` AS x FROM range(5000) r(i))`)
		require.NoError(t, err)
		e, err := Cast(Col(0, rows.Cols[0].Type), double, false)
		require.NoError(t, err)
		got, err := NewEvaluator(e).Eval(rows.Cols, rows.Len)
		require.NoError(t, err)
		for i := range rows.Len {
			require.Empty(t, differs(got, i, rows.Cols[1], i), "%s %s", name, show(rows.Cols[0], i))
		}
	}
}

func TestLikeMatchesDuckDBOnAllShortStrings(t *testing.T) {
	o := newOracle(t)
	rows, err := o.query(`WITH RECURSIVE
		s(x) AS (SELECT '' UNION ALL SELECT x || c FROM s, unnest(['a', 'é']) u(c) WHERE length(x) < 5),
		p(y) AS (SELECT '' UNION ALL SELECT y || c FROM p, unnest(['a', 'é', '%', '_']) u(c) WHERE length(y) < 5)
		SELECT x, y, x LIKE y FROM s, p`)
	require.NoError(t, err)
	for i := range rows.Len {
		text, pattern := rows.Cols[0].Bytes(i), rows.Cols[1].Bytes(i)
		if bit(like(text, pattern, noEscape)) != rows.Cols[2].Ints[i] {
			t.Fatalf("%q LIKE %q should be %s", text, pattern, show(rows.Cols[2], i))
		}
	}
	require.True(t, like([]byte("a%b!"), []byte("%!%_!!"), '!'))
	require.False(t, like([]byte("axb!"), []byte("%!%_!!"), '!'))
}

func TestNestedValuesSortAsInDuckDB(t *testing.T) {
	o := newOracle(t)
	for _, values := range []string{
		"[], [1], [1, 2], [1, NULL], [NULL], [-300], [2]",
		"{a: 'x', b: 1.5e0}, {a: 'x', b: NULL}, {a: NULL, b: 0}, {a: 'xy', b: -2}, {a: 'x', b: -1}",
	} {
		rows, err := o.query("SELECT unnest([" + values + "]) AS v ORDER BY v")
		require.NoError(t, err)
		for i := range rows.Len {
			for j := range rows.Len {
				require.Equal(t, cmp.Compare(i, j), vector.Compare(rows.Cols[0], i, rows.Cols[0], j), "%s: %d, %d", values, i, j)
			}
		}
	}
}

func TestMacrosServeWhatHasNoKernel(t *testing.T) {
	o := newOracle(t)
	require.Equal(t, "TIMESTAMP", o.describe("SELECT "+Spelling("SYSDATE")+"()"))
	require.Equal(t, "TIME", o.describe("SELECT dateadd('hour', 1, TIME '10:00:00')"))
	require.True(t, IsVolatile("GETDATE"))
}
