package planner_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/planner"
	"github.com/mvd/mvd/internal/sqlparse"
	"github.com/mvd/mvd/internal/vector"
)

// Whatever the statistics claim, and so whichever rewrites apply, a plan gives
// DuckDB's rows. Plans are run here by nested loops, apart from the engine.
func TestRewritesKeepTheRows(t *testing.T) {
	conn := connect(t)
	// DuckDB's optimizer fails on a few of these queries, with an internal error.
	require.NoError(t, conn.Exec(t.Context(), `PRAGMA disable_optimizer; CREATE SCHEMA s;
		CREATE TABLE s.t0 AS FROM (VALUES (1, 1), (1, 1), (2, 0), (3, NULL), (NULL, 2)) v(a, b);
		CREATE TABLE s.t1 AS FROM (VALUES (0, 1), (1, 3), (2, 2), (3, 1)) v(a, b);
		CREATE TABLE s.t2 AS FROM (VALUES (1, NULL), (2, 1), (2, 3), (NULL, NULL)) v(a, b)`))
	data := map[string][]row{}
	for _, name := range []string{"s.t0", "s.t1", "s.t2"} {
		require.NoError(t, conn.Each(t.Context(), "FROM "+name, func(b *vector.Batch) error {
			for i := range b.Len {
				data[name] = append(data[name], row{cell(b.Cols[0], i), cell(b.Cols[1], i)})
			}
			return nil
		}))
	}
	rapid.Check(t, func(rt *rapid.T) {
		c := catalog{}
		for _, name := range []string{"s.t0", "s.t1", "s.t2"} {
			rows := rapid.SampledFrom([]int64{0, 100, 70_000, 1_000_000, 90_000_000}).Draw(rt, "rows")
			c.add(name, rows, rapid.Bool().Draw(rt, "serial"),
				vector.Field{Name: "a", Type: vector.Of(vector.Int)}, vector.Field{Name: "b", Type: vector.Of(vector.Int)})
		}
		sql := (&generator{t: rt}).query(2)
		statements, err := sqlparse.Parse(sql)
		require.NoError(rt, err, sql)
		r, err := planner.Plan(statements[0].(*ast.Query), c)
		require.NoError(rt, err, sql)
		require.NotNil(rt, r.Root, "%s: %s", sql, r.Why)

		var want, got []string
		table, err := conn.Text(t.Context(), sql)
		require.NoError(rt, err, sql)
		for _, line := range table {
			want = append(want, strings.Join(line, " "))
		}
		for _, line := range (interpreter{rt, data}).run(r.Root) {
			got = append(got, line.String())
		}
		slices.Sort(want)
		slices.Sort(got)
		require.Equal(rt, want, got, "%s\n%s", sql, strings.Join(r.Explain(), "\n"))
	})
}

// generator writes queries that have the columns a and b.
type generator struct {
	t       *rapid.T
	aliases int
}

func (g *generator) pick(options ...string) string { return rapid.SampledFrom(options).Draw(g.t, "") }
func (g *generator) oneIn(n int) bool              { return rapid.IntRange(1, n).Draw(g.t, "") == n }

// fill replaces each $ in a pattern with a column of one of the tables.
func (g *generator) fill(tables []string, patterns ...string) string {
	text := g.pick(patterns...)
	for strings.Contains(text, "$") {
		text = strings.Replace(text, "$", g.pick(tables...)+g.pick(".a", ".b"), 1)
	}
	return text
}

func (g *generator) value(tables []string) string {
	return g.fill(tables, "$", "$", "COALESCE($, 0)", "$ + $", "CASE WHEN $ IS NULL THEN 1 ELSE $ END", "COALESCE($, 1, 2)", "(1 + 1)")
}

func (g *generator) condition(tables []string) string {
	return g.fill(tables, "$ > 0", "$ IS NULL", "$ <= $", "$ = $", "$ + 1 > $", "($ = 1 OR $ IS NULL)", "COALESCE($, 1) = 1", "1 = 0")
}

func (g *generator) query(depth int) string {
	var from string
	var tables []string
	for i := range rapid.IntRange(1, 2+depth).Draw(g.t, "tables") {
		g.aliases++
		alias, table := fmt.Sprintf("x%d", g.aliases), g.pick("s.t0", "s.t1", "s.t2")
		if depth > 0 && g.oneIn(5) {
			table = "(" + g.query(depth-1) + ")"
		}
		earlier := tables
		if tables = append(tables, alias); i == 0 {
			from = table + " " + alias
			continue
		}
		on := alias + g.pick(".a = ", ".a = ", ".b = ", ".a IS NOT DISTINCT FROM ", ".b < ") + g.fill(earlier, "$", "$", "($ + 1)", "COALESCE($, 1)")
		for range rapid.IntRange(0, 2).Draw(g.t, "conditions") {
			on = "(" + on + ") AND " + g.condition(tables)
		}
		from += fmt.Sprintf(" %s %s %s ON %s", g.pick("JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN"), table, alias, on)
	}
	if g.oneIn(2) {
		from += " WHERE " + g.condition(tables)
	}
	key := g.value(tables)
	sql := fmt.Sprintf("SELECT %s%s AS a, %s AS b FROM %s", g.pick("", "", "DISTINCT "), key, g.value(tables), from)
	if g.oneIn(4) {
		sql = fmt.Sprintf("SELECT %s AS a, COUNT(%s) AS b FROM %s GROUP BY 1", key, g.value(tables), from)
	} else if g.oneIn(8) {
		sql = fmt.Sprintf("SELECT COUNT(*) AS a, 1 AS b FROM %s", from)
	}
	if depth > 0 && g.oneIn(6) {
		sql += " UNION ALL " + g.query(0)
	}
	return sql
}

// row has a vector of one value per column.
type row []*vector.Vector

func cell(v *vector.Vector, i int) *vector.Vector {
	one := vector.New(v.Type)
	one.AppendRow(v, i)
	return one
}

func (r row) String() string {
	cells := make([]string, len(r))
	for i, v := range r {
		if cells[i] = "NULL"; !v.IsNull(0) {
			cells[i] = vector.Text(v, 0)
		}
	}
	return strings.Join(cells, " ")
}

type interpreter struct {
	t    *rapid.T
	data map[string][]row
}

func (in interpreter) eval(e expr.Expr, r row) *vector.Vector {
	v, err := expr.NewEvaluator(e).Eval(r, 1)
	require.NoError(in.t, err)
	return cell(v, 0)
}

func (in interpreter) holds(cond expr.Expr, r row) bool {
	return cond == nil || in.eval(cond, r).Ints[0] == 1
}

func (in interpreter) run(n plan.Node) (out []row) {
	switch n := n.(type) {
	case *plan.Scan:
		for _, r := range in.data[n.Source] {
			var picked row
			for _, c := range n.Columns {
				picked = append(picked, r[c.ID-1])
			}
			out = append(out, picked)
		}
	case *plan.Values:
		out = []row{nil}
	case *plan.Filter:
		out = slices.DeleteFunc(in.run(n.Input), func(r row) bool { return !in.holds(n.Cond, r) })
	case *plan.Project:
		for _, r := range in.run(n.Input) {
			var computed row
			for _, e := range n.Exprs {
				computed = append(computed, in.eval(e, r))
			}
			out = append(out, computed)
		}
	case *plan.UnionAll:
		for _, b := range n.Branches {
			out = append(out, in.run(b)...)
		}
	case *plan.Join:
		out = in.join(n)
	case *plan.Aggregate:
		out = in.count(n)
	}
	return out
}

func (in interpreter) join(n *plan.Join) (out []row) {
	var padding row
	for _, t := range n.Right.Types() {
		padding = append(padding, expr.Null(t).Value)
	}
	right := in.run(n.Right)
	for _, l := range in.run(n.Left) {
		before := len(out)
		for _, r := range right {
			differs := slices.ContainsFunc(n.Keys, func(k plan.JoinKey) bool {
				return row{l[k.Left]}.String() != row{r[k.Right]}.String() || l[k.Left].IsNull(0) && !k.NullMatches
			})
			if both := slices.Concat(l, r); !differs && in.holds(n.Cond, both) {
				out = append(out, both)
			}
		}
		if n.Kind == plan.Left && len(out) == before {
			out = append(out, slices.Concat(l, padding))
		}
	}
	return out
}

// count runs an aggregate whose calls are all COUNT.
func (in interpreter) count(n *plan.Aggregate) (out []row) {
	groups := map[string]row{}
	find := func(key row) row {
		name := key.String()
		if _, ok := groups[name]; !ok {
			for _, c := range n.Calls {
				key = append(key, expr.Int(0, c.Type).Value)
			}
			groups[name], out = key, append(out, key)
		}
		return groups[name]
	}
	if len(n.Keys) == 0 {
		find(nil)
	}
	for _, r := range in.run(n.Input) {
		counts := find(plan.Pick(r, n.Keys))[len(n.Keys):]
		for i, c := range n.Calls {
			if c.Func == expr.CountStar || !r[c.Args[0]].IsNull(0) {
				counts[i].Ints[0]++
			}
		}
	}
	return out
}
