package planner_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/planner"
	"github.com/mvd/mvd/internal/sqlparse"
	"github.com/mvd/mvd/internal/vector"
)

var rewrite = flag.Bool("rewrite", false, "write the plans found to testdata")

type catalog map[string]plan.Table

func (c catalog) Resolve(name ast.TableName) (plan.Relation, error) {
	switch table, ok := c[name.Key()]; {
	case ok:
		return plan.Relation{Kind: plan.BaseTable, Table: table}, nil
	case name.Key() == "totals":
		return plan.Relation{Kind: plan.MaterializedView}, nil
	case name.Key() == "stv_mv_info":
		return plan.Relation{Kind: plan.SystemView}, nil
	default:
		return plan.Relation{Candidates: slices.Sorted(maps.Keys(c))}, nil
	}
}

// add adds a table. A serial one has the numbers 1 to rows in its first column.
func (c catalog) add(name string, rows int64, serial bool, fields ...vector.Field) {
	for i := range fields {
		fields[i].ID = i + 1
	}
	table := plan.Table{Source: name, Fields: fields, Stats: plan.Stats{Rows: rows}}
	if serial {
		table.Stats.Bounds = map[int]plan.Bounds{1: {Min: 1, Max: rows}}
	}
	c[name] = table
}

func shop() catalog {
	of := func(t vector.Type) func(string) vector.Field {
		return func(name string) vector.Field { return vector.Field{Name: name, Type: t} }
	}
	integer, big, text := of(vector.Of(vector.Int)), of(vector.Of(vector.BigInt)), of(vector.Of(vector.String))
	money, date := of(vector.DecimalOf(12, 2)), of(vector.Of(vector.Date))
	c := catalog{}
	c.add("s.sales", 90_000_000, false, big("ticket"), integer("item"), integer("buyer"), date("sold"), integer("qty"), money("paid"), text("note"))
	c.add("s.refunds", 9_000_000, false, big("ticket"), integer("item"), money("amount"))
	c.add("s.items", 2_000, true, big("id"), text("Name"), text("kind"), money("price"))
	c.add("s.buyers", 2_000_000, true, integer("id"), text("email"), integer("town"))
	c.add("s.towns", 60_000, true, integer("id"), text("region"))
	c.add("s.visits", 50_000_000, true, integer("id"), integer("buyer"))
	c.add("s.tagged", 10, true, integer("id"), of(vector.Type{Kind: vector.List, Fields: []vector.Field{text("element")}})("tags"))
	return c
}

func planSQL(t *testing.T, c catalog, sql string) (*planner.Result, error) {
	t.Helper()
	statements, err := sqlparse.Parse(sql)
	require.NoError(t, err)
	return planner.Plan(statements[0].(*ast.Query), c)
}

func maintained(t *testing.T, c catalog, sql string) *planner.Result {
	t.Helper()
	r, err := planSQL(t, c, sql)
	require.NoError(t, err, sql)
	require.NotNil(t, r.Root, "%s: %s", sql, r.Why)
	return r
}

// Each entry of plans.txt is a comment, a query, a rule and the query's plan.
func TestPlans(t *testing.T) {
	const path, rule = "testdata/plans.txt", "\n----\n"
	golden, err := os.ReadFile(path)
	require.NoError(t, err)
	var entries []string
	for entry := range strings.SplitSeq(strings.TrimSpace(string(golden)), "\n\n") {
		sql, _, _ := strings.Cut(entry, rule)
		r, err := planSQL(t, shop(), sql)
		require.NoError(t, err, sql)
		entries = append(entries, sql+rule+strings.Join(r.Explain(), "\n"))
	}
	found := strings.Join(entries, "\n\n") + "\n"
	if *rewrite {
		require.NoError(t, os.WriteFile(path, []byte(found), 0o644))
		return
	}
	require.Equal(t, string(golden), found)
}

func TestWhyNamesTheConstruct(t *testing.T) {
	for sql, why := range map[string]string{
		"SELECT item, entropy(qty) FROM s.sales GROUP BY item":                   "ENTROPY",
		"SELECT item, entropy(qty) OVER () FROM s.sales":                         "ENTROPY",
		"SELECT lag(qty, item) OVER (ORDER BY sold) FROM s.sales":                "LAG",
		"SELECT qty FROM s.sales WHERE item > (SELECT entropy(id) FROM s.items)": "ENTROPY",
		"SELECT item FROM s.sales GROUP BY ROLLUP (item, 1 + 1)":                 "a constant in a grouping set",
		"SELECT tags[1:2] FROM s.tagged":                                         "slice",
		"SELECT items FROM s.items":                                              "whole row",
	} {
		r, err := planSQL(t, shop(), sql)
		require.NoError(t, err, sql)
		require.Nil(t, r.Root, sql)
		require.False(t, r.Volatile, sql)
		require.Contains(t, strings.ToUpper(r.Why), strings.ToUpper(why), sql)
	}
}

func TestVolatile(t *testing.T) {
	for _, sql := range []string{
		"SELECT qty, random() FROM s.sales",
		"SELECT qty FROM s.sales WHERE sold > CURRENT_DATE - 7 AND random() < 0.5",
		"SELECT entropy(qty), random() FROM s.sales",
		"SELECT *, uuid() FROM totals",
	} {
		r, err := planSQL(t, shop(), sql)
		require.NoError(t, err, sql)
		require.Nil(t, r.Root, sql)
		require.True(t, r.Volatile, sql)
	}
}

func TestErrors(t *testing.T) {
	// A ^ marks where each error must point.
	for _, c := range []struct {
		sql  string
		code fault.Code
		hint string
	}{
		{"SELECT ^payd FROM s.sales", fault.UndefinedColumn, "paid"},
		{"SELECT x.^qti FROM s.sales x", fault.UndefinedColumn, "qty"},
		{"SELECT ^zzzzzzzz FROM s.towns", fault.UndefinedColumn, "id, region"},
		{"SELECT ^sale.qty FROM s.sales", fault.UndefinedColumn, "sales"},
		{"SELECT ^sale.* FROM s.sales", fault.UndefinedColumn, "sales"},
		{"SELECT sum(qty) AS units FROM s.sales HAVING ^unit > 1", fault.UndefinedColumn, "units"},
		{"SELECT qty FROM s.sales JOIN s.refunds USING (^tiket)", fault.UndefinedColumn, "ticket"},
		{"SELECT qty FROM ^s.sails", fault.UndefinedTable, "s.sales"},
		{"SELECT ^item FROM s.sales, s.refunds", fault.AmbiguousColumn, "refunds.item"},
		{"SELECT ^qty + 1, count(*) FROM s.sales GROUP BY item", fault.Grouping, "GROUP BY"},
		{"SELECT ^* FROM s.towns GROUP BY id", fault.Grouping, "GROUP BY"},
		{"SELECT item FROM s.sales WHERE ^sum(qty) > 1", fault.Grouping, "HAVING"},
		{"SELECT sum(^max(qty)) FROM s.sales", fault.Grouping, "subquery"},
		{"SELECT item FROM s.sales GROUP BY ^2", fault.Grouping, "1 to 1"},
		{"SELECT rank() OVER () FROM ^stv_mv_info", fault.Unsupported, "directly"},
	} {
		_, err := planSQL(t, shop(), strings.Replace(c.sql, "^", "", 1))
		var found *fault.Error
		require.ErrorAs(t, err, &found, c.sql)
		require.Equal(t, c.code, found.Code, c.sql)
		require.Equal(t, strings.Index(c.sql, "^"), found.Offset, c.sql)
		require.Contains(t, found.Hint, c.hint, c.sql)
	}
}

func joinsOf(root plan.Node) []*plan.Join {
	var joins []*plan.Join
	plan.Walk(root, func(n plan.Node) {
		if j, ok := n.(*plan.Join); ok {
			joins = append(joins, j)
		}
	})
	return joins
}

func TestViewsShareAStoredJoin(t *testing.T) {
	a := maintained(t, shop(), `SELECT sum(amount), sum(paid - qty) FROM s.sales a JOIN s.refunds b ON a.ticket = b.ticket AND a.item = b.item`)
	b := maintained(t, shop(), `SELECT kind, max(qty), avg(paid + amount) FROM s.items, s.refunds r, s.sales x
		WHERE r.item = x.item AND id = x.item AND x.ticket = r.ticket GROUP BY kind`)
	stored := joinsOf(a.Root)[0]
	require.Equal(t, plan.Indexed, stored.Strategy)
	require.Equal(t, plan.Fingerprints{}.Of(stored), plan.Fingerprints{}.Of(joinsOf(b.Root)[0]))
}

func TestEqualSubplansAreOneNode(t *testing.T) {
	r := maintained(t, shop(), `WITH n AS (SELECT item, count(*) AS c FROM s.sales GROUP BY item)
		SELECT * FROM n a JOIN n b ON a.item = b.item`)
	j := joinsOf(r.Root)[0]
	require.Same(t, j.Left, j.Right)
}

// Each level here doubles the one below it, in terms or in tables.
func TestNestingCannotExplode(t *testing.T) {
	nest := func(level string) string {
		sql := "WITH q0 AS (SELECT qty AS x FROM s.sales)"
		for i := 1; i <= 40; i++ {
			sql += fmt.Sprintf(", q%d AS ("+level+")", i, i-1)
		}
		return sql + " SELECT x FROM q40"
	}
	maintained(t, shop(), nest("SELECT x + x AS x FROM q%d"))
	r, err := planSQL(t, shop(), nest("SELECT x FROM q%[2]d UNION ALL SELECT x FROM q%[2]d"))
	require.NoError(t, err)
	require.Contains(t, r.Why, "nested queries")

	correlated := "SELECT 1"
	for i := range 20 {
		correlated = fmt.Sprintf("SELECT x FROM (VALUES (1), (2)) t%d(x) WHERE t%[1]d.x + t%d.x > 0 AND EXISTS (%s)", i, min(i+1, 19), correlated)
	}
	r, err = planSQL(t, shop(), correlated)
	require.NoError(t, err)
	require.Contains(t, r.Why, "too much correlation")

	joined := func(n int) string {
		sql := "SELECT 1 AS one FROM (SELECT 1 AS x) t0"
		for i := 1; i < n; i++ {
			sql += fmt.Sprintf(" JOIN (SELECT 1 AS x) t%d USING (x)", i)
		}
		return sql
	}
	maintained(t, shop(), joined(40))
	r, err = planSQL(t, shop(), joined(41))
	require.NoError(t, err)
	require.Equal(t, "an inner join of more than 40 tables", r.Why)
}
