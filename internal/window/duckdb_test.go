package window_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/duck"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/planner"
	"github.com/mvd/mvd/internal/sqlparse"
	"github.com/mvd/mvd/internal/vector"
)

var (
	seed    = flag.Uint64("seed", 1, "the seed of the random windows")
	queries = flag.Int("queries", 250, "how many random windows to compare with DuckDB")
)

// table is the DuckDB table s.t, and a catalog that has it.
type table struct {
	conn *duck.Conn
	rows *vector.Batch
	plan.Table
}

func (s *table) Resolve(ast.TableName) (plan.Relation, error) {
	return plan.Relation{Kind: plan.BaseTable, Table: s.Table}, nil
}

func newTable(t *testing.T, definition string) *table {
	db, err := duck.Open(duck.Config{Threads: 1})
	require.NoError(t, err)
	t.Cleanup(db.Close)
	s := &table{}
	s.conn, err = db.Connect()
	require.NoError(t, err)
	t.Cleanup(s.conn.Close)
	require.NoError(t, s.conn.Exec(t.Context(), "CREATE SCHEMA s; CREATE TABLE s.t AS "+definition))
	s.Fields, s.rows, err = s.query(t, "FROM s.t")
	require.NoError(t, err)
	for i := range s.Fields {
		s.Fields[i].ID = i + 1
	}
	return s
}

func (s *table) query(t *testing.T, sql string) ([]vector.Field, *vector.Batch, error) {
	fields, err := s.conn.Describe(t.Context(), sql)
	require.NoError(t, err, sql)
	rows := vector.NewBatch(vector.Types(fields))
	return fields, rows, s.conn.Each(t.Context(), sql, func(b *vector.Batch) error {
		for i := range b.Len {
			appendRow(rows, b, i)
		}
		return nil
	})
}

func appendRow(to, from *vector.Batch, i int) {
	for c, col := range to.Cols {
		col.AppendRow(from.Cols[c], i)
	}
	to.Len++
}

// sorted returns the numbers of b's rows, in order and then by all their values.
func sorted(b *vector.Batch, order []vector.SortKey) (rows []int, whole []vector.SortKey) {
	whole = slices.Clone(order)
	for c := range b.Cols {
		whole = append(whole, vector.SortKey{Col: c})
	}
	for i := range b.Len {
		rows = append(rows, i)
	}
	slices.SortFunc(rows, func(i, j int) int { return vector.CompareRows(b.Cols, whole, i, j) })
	return rows, whole
}

// run evaluates a plan of windows over s. Each row of the result has weight 1.
func (s *table) run(n plan.Node) (*vector.Batch, error) {
	out := vector.NewBatch(n.Types())
	if scan, ok := n.(*plan.Scan); ok {
		for c, f := range scan.Columns {
			out.Cols[c] = s.rows.Cols[f.ID-1]
		}
		out.Len = s.rows.Len
		return out, nil
	}
	in, err := s.run(n.Inputs()[0])
	if err != nil || in.Len == 0 {
		return out, err
	}
	switch n := n.(type) {
	case *plan.Project:
		for c, e := range n.Exprs {
			if out.Cols[c], err = expr.NewEvaluator(e).Eval(in.Cols, in.Len); err != nil {
				return nil, err
			}
		}
		out.Len = in.Len
	case *plan.Filter:
		passes, err := expr.NewEvaluator(n.Cond).Eval(in.Cols, in.Len)
		if err != nil {
			return nil, err
		}
		for i := range in.Len {
			if passes.Ints[i] != 0 {
				appendRow(out, in, i)
			}
		}
	case *plan.PerKey:
		err = n.Func.Apply(groupsOf(n, in), func(b *vector.Batch) error {
			for i := range b.Len {
				for range b.WeightAt(i) {
					appendRow(out, b, i)
				}
			}
			return nil
		})
	}
	return out, err
}

// groupsOf gives n what the engine would: copies folded, and no more rows than it keeps.
func groupsOf(n *plan.PerKey, in *vector.Batch) *plan.Groups {
	var keys []vector.SortKey
	for _, k := range n.Keys {
		keys = append(keys, vector.SortKey{Col: k})
	}
	g := &plan.Groups{Rows: vector.NewBatch(n.Input.Types())}
	rows, whole := sorted(in, slices.Concat(keys, n.Order))
	last, kept := -1, int64(0)
	for _, i := range rows {
		differs := func(by []vector.SortKey) bool { return last < 0 || vector.CompareRows(in.Cols, by, last, i) != 0 }
		if differs(keys) {
			g.Starts, kept = append(g.Starts, g.Rows.Len), 0
		} else if n.Keep > 0 && kept >= n.Keep && differs(n.Order) {
			continue
		}
		if differs(whole) {
			appendRow(g.Rows, in, i)
			g.Rows.Weights = append(g.Rows.Weights, 0)
		}
		g.Rows.Weights[g.Rows.Len-1]++
		last, kept = i, kept+1
	}
	g.Starts = append(g.Starts, g.Rows.Len)
	return g
}

// compare requires DuckDB's types and rows of sql, or that both fail. It returns the failure.
func (s *table) compare(t *testing.T, sql string) error {
	statements, err := sqlparse.Parse(sql)
	require.NoError(t, err, sql)
	q := statements[0].(*ast.Query)
	planned, err := planner.Plan(q, s)
	require.NoError(t, err, sql)
	require.NotNil(t, planned.Root, "%s: %s", sql, planned.Why)
	fields, want, wantErr := s.query(t, ast.ToDuckDB(q, ast.Rewrite{}))
	require.Equal(t, fmt.Sprint(vector.Types(fields)), fmt.Sprint(planned.Root.Types()), sql)
	got, err := s.run(planned.Root)
	if wantErr != nil {
		require.Error(t, err, "%s: DuckDB: %v", sql, wantErr)
		return err
	}
	require.NoError(t, err, sql)
	require.Equal(t, want.Len, got.Len, sql)
	wantRows, _ := sorted(want, nil)
	gotRows, _ := sorted(got, nil)
	for k, i := range wantRows {
		j := gotRows[k]
		for c, w := range want.Cols {
			g := got.Cols[c]
			near := w.Type.Layout() == vector.FloatLayout && w.IsNull(i) == g.IsNull(j) && math.Abs(w.Floats()[i]-g.Floats()[j]) <= 1e-9*max(1, math.Abs(w.Floats()[i]))
			if !near && vector.Text(w, i) != vector.Text(g, j) {
				require.Equal(t, vector.RowText(want.Cols, i), vector.RowText(got.Cols, j), sql)
			}
		}
	}
	return nil
}

// mixed has ties, NULLs and up to three copies of each row. Its times lie around the end of January.
const mixed = `SELECT id::INT AS id, nullif(hash(id, 1) % 4, 3)::INT AS k, (nullif(hash(id, 2) % 12, 0)::INT - 6) AS i,
	(nullif(hash(id, 3) % 9, 0)::INT * 1.25 - 4)::DECIMAL(6,2) AS p, ((nullif(hash(id, 4) % 7, 0)::INT - 3) * 1234567890123456789.12)::DECIMAL(30,2) AS wide,
	nullif(hash(id, 5) % 8, 0)::DOUBLE / 4 - 1 AS f, chr(97 + nullif(hash(id, 6) % 5, 0)::INT) AS s,
	DATE '2024-01-20' + nullif(hash(id, 7) % 50, 0)::INT AS d,
	TIMESTAMP '2024-01-28' + to_hours(nullif(hash(id, 8) % 20, 0)::INT * 7 + (hash(id, 9) % 2)::INT * 720) AS ts
	FROM range(45) r(id), range(3) c(n) WHERE n <= hash(id, 10) % 5 // 2`

type generator struct{ *rand.Rand }

func (g generator) of(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) sortedBy(column string) string {
	return column + g.of("", " DESC") + g.of("", "", " NULLS FIRST", " NULLS LAST")
}

func (g generator) frame(unit string, offsets ...string) string {
	start := g.IntN(4)
	bounds := func(i int) string {
		return []string{"UNBOUNDED PRECEDING", g.of(offsets...) + " PRECEDING", "CURRENT ROW", g.of(offsets...) + " FOLLOWING", "UNBOUNDED FOLLOWING"}[i]
	}
	return fmt.Sprintf(" %s BETWEEN %s AND %s", unit, bounds(start), bounds(max(start, 1+g.IntN(4))))
}

// call returns a call whose results do not depend on how ties fall.
func (g generator) call() string {
	value, number := g.of("i", "p", "wide", "f", "s", "d"), g.of("i", "p", "wide", "f")
	key := g.of("i", "p", "f", "d", "ts")
	tied := g.of("", "PARTITION BY k ", "PARTITION BY k, s ") + "ORDER BY " + g.sortedBy(key)
	strict, rows := tied+", id", g.frame("ROWS", "0", "1", "2", "7", "1000")
	nulls, n := g.of("", " IGNORE NULLS"), g.of("1", "2", "5")
	aggregate := g.of("COUNT(*)", "COUNT("+value+")", g.of("MIN(", "MAX(")+value+")", g.of("SUM(", "AVG(")+number+")",
		g.of("STDDEV(", "VAR_POP(", "VARIANCE(", "STDDEV_POP(")+g.of("i)", "f)"), g.of("BOOL_AND", "BOOL_OR")+"(i > 0)") + g.of("", "", " FILTER (WHERE f > 0)")
	offsets := []string{"0", "1", "3", "1.25"}
	if key == "d" || key == "ts" {
		offsets = []string{"INTERVAL '1 month'", "INTERVAL '30 hours'", "INTERVAL '0 days'"}
	}
	over := func(call string, window ...string) string { return call + " OVER (" + strings.Join(window, "") + ")" }
	return g.of(
		over(g.of("RANK()", "DENSE_RANK()", "PERCENT_RANK()", "CUME_DIST()"), tied),
		over(g.of("ROW_NUMBER()", "NTILE("+n+")", "NTILE(40)"), strict),
		over(g.of("LAG(", "LEAD(")+g.of(value, value+", "+n, value+", -2", "s, 2, 'z'", "p, 1, i", "i, 0")+nulls+")", strict),
		over(g.of("FIRST_VALUE("+value, "LAST_VALUE("+value, "NTH_VALUE("+value+", "+n)+nulls+")", strict, g.of("", rows)),
		over(aggregate, strict, rows),
		over(g.of("MEDIAN("+value+")", "QUANTILE_CONT("+number+", 0.3)", "QUANTILE_DISC("+value+", -0.3)", "MEDIAN(DISTINCT i)",
			"LISTAGG("+value+", '|') WITHIN GROUP (ORDER BY "+g.sortedBy(key)+", id)"), g.of("", "PARTITION BY k")),
		over(aggregate, g.of("", "PARTITION BY k", tied)),
		over(aggregate, tied, g.frame("GROUPS", "0", "1", "3")),
		over(aggregate, tied, g.frame("RANGE", offsets...)),
		over(g.of("COUNT(DISTINCT "+value, "SUM(DISTINCT "+number, "AVG(DISTINCT "+number)+")", g.of("PARTITION BY k", tied, strict+" ROWS UNBOUNDED PRECEDING")),
	)
}

func TestRandomWindowsAreDuckDBs(t *testing.T) {
	s, g := newTable(t, mixed), generator{rand.New(rand.NewPCG(*seed, 0))}
	for range *queries {
		call := g.call()
		var qualify string
		if window := call[strings.Index(call, "OVER"):]; strings.Contains(window, ", id") && g.IntN(3) == 0 {
			qualify = " QUALIFY " + g.of("ROW_NUMBER() ", "RANK() ", "DENSE_RANK() ") + window + g.of(" = 1", " <= 3", " BETWEEN 2 AND 4", " < 0")
		}
		require.NoError(t, s.compare(t, "SELECT id, "+call+" AS w FROM s.t"+qualify))
	}
}

func TestExtremeValues(t *testing.T) {
	s := newTable(t, `SELECT id, f, wide::DECIMAL(38,0) * 10000000000000000000 AS wide, i FROM (VALUES (1, 'nan'::DOUBLE, 9000000000000000000, 2147483647), (2, 'inf', 9000000000000000000, 0), (3, '-inf', -9000000000000000000, -2147483647),
		(4, 1e20, 1, 1), (5, 1, 2, 2), (6, 2, NULL, 3), (7, 'nan', 3, NULL)) v(id, f, wide, i)`)
	for _, call := range []string{
		"SUM(f) OVER (ORDER BY id ROWS 1 PRECEDING)", "AVG(f) OVER (ORDER BY id ROWS CURRENT ROW)", "MAX(f) OVER (ORDER BY id ROWS 1 PRECEDING)",
		"COUNT(*) OVER (ORDER BY f RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING)", "RANK() OVER (PARTITION BY f ORDER BY id)",
		"SUM(wide) OVER (PARTITION BY id = 1 ORDER BY id)", "AVG(wide) OVER (PARTITION BY id % 2)",
		"LEAD(id, 1000000000000) OVER (ORDER BY id)", "COUNT(*) OVER (ORDER BY id ROWS BETWEEN 1000000000000 PRECEDING AND 1000000000000 FOLLOWING)",
		"VAR_POP(f) OVER (ORDER BY id ROWS CURRENT ROW)", "STDDEV(f) OVER (ORDER BY id ROWS 1 PRECEDING)",
	} {
		t.Run(call, func(t *testing.T) { require.NoError(t, s.compare(t, "SELECT id, "+call+" AS w FROM s.t")) })
	}
	for call, message := range map[string]string{
		"SUM(wide) OVER (ORDER BY id)":                                          "out of range",
		"COUNT(*) OVER (ORDER BY id RANGE -1 PRECEDING)":                        "negative",
		"COUNT(*) OVER (ORDER BY i RANGE 5 PRECEDING)":                          "out of range",
		"LAG(id::TINYINT, 1, CASE WHEN id = 2 THEN 999 END) OVER (ORDER BY id)": "999",
		"COUNT(*) OVER (ORDER BY id DESC RANGE -1 PRECEDING)":                   "negative",
	} {
		t.Run(call, func(t *testing.T) {
			require.ErrorContains(t, s.compare(t, "SELECT id, "+call+" AS w FROM s.t"), message)
		})
	}
}
