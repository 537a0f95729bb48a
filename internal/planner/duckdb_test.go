package planner_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/duck"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/planner"
	"github.com/mvd/mvd/internal/sqlparse"
)

func connect(t *testing.T) *duck.Conn {
	db, err := duck.Open(duck.Config{Macros: expr.Macros()})
	require.NoError(t, err)
	conn, err := db.Connect()
	require.NoError(t, err)
	t.Cleanup(func() {
		conn.Close()
		db.Close()
	})
	return conn
}

// planLikeDuckDB plans q, and requires DuckDB's names and types of its columns.
func planLikeDuckDB(t *testing.T, conn *duck.Conn, c catalog, q *ast.Query) plan.Node {
	r, err := planner.Plan(q, c)
	require.NoError(t, err, q.Text)
	require.NotNil(t, r.Root, "%s: %s", q.Text, r.Why)
	want, err := conn.Describe(t.Context(), ast.ToDuckDB(q, ast.Rewrite{Function: expr.Spelling}))
	require.NoError(t, err, q.Text)
	require.Len(t, r.Columns, len(want), q.Text)
	for i, w := range want {
		require.Equal(t, w.Name+" "+w.Type.String(), r.Columns[i].Name+" "+r.Root.Types()[i].String(), q.Text)
	}
	return r.Root
}

func TestColumnsAreDuckDBs(t *testing.T) {
	conn, c := connect(t), shop()
	require.NoError(t, conn.Exec(t.Context(), "CREATE SCHEMA s"))
	for name, table := range c {
		var cols []string
		for _, f := range table.Fields {
			cols = append(cols, duck.Ident(f.Name)+" "+f.Type.String())
		}
		require.NoError(t, conn.Exec(t.Context(), "CREATE TABLE "+name+" ("+strings.Join(cols, ", ")+")"))
	}
	statements, err := sqlparse.Parse(`
		SELECT NAME, ITEMS.KIND, s.items.price FROM s.items;
		SELECT count(*), count(1), sum(qty), sum(paid), avg(paid), min(sold), stddev(qty), count(DISTINCT note) FROM s.sales;
		SELECT * FROM s.sales JOIN s.refunds USING (item, ticket);
		SELECT * FROM s.towns RIGHT JOIN s.items USING (id);
		SELECT * FROM s.towns LEFT JOIN s.items USING (id);
		SELECT * FROM s.towns JOIN s.items USING (id);
		SELECT items.* FROM s.towns NATURAL JOIN s.items;
		SELECT * FROM (SELECT a.id, b.id, a.id FROM s.towns a, s.items b) x;
		SELECT * FROM s.towns t (n);
		WITH w (a) AS (SELECT id, region FROM s.towns), towns AS (SELECT * FROM w) SELECT * FROM towns;
		SELECT NULL AS a, 'x' AS b, 1 AS c, 1.5 AS d, TRUE AS e;
		SELECT a FROM (SELECT NULL AS a) x;
		SELECT coalesce(a, 'x') AS b FROM (SELECT NULL AS a) x;
		SELECT NULL AS a UNION ALL SELECT NULL;
		SELECT NULL AS a UNION ALL SELECT NULL UNION ALL SELECT sold FROM s.sales;
		SELECT qty FROM s.sales UNION ALL SELECT price FROM s.items UNION ALL SELECT 0.125;
		SELECT 1 AS a UNION SELECT '2';
		SELECT NULL AS a, count(*) FROM s.sales GROUP BY 1;
		SELECT paid * 2 AS qty, qty + 1 AS more, more * 1.5 AS most FROM s.sales;
		SELECT sum(paid) AS paid, paid_twice FROM (SELECT paid, paid * 2 AS paid_twice FROM s.sales) x GROUP BY paid_twice HAVING paid > 1;
		SELECT qty + 1 AS n, (qty + 1) * 2 AS m, sum(paid) AS s, s + 1 AS t FROM s.sales GROUP BY n;
		SELECT item, 1 AS one, sum(qty) FROM s.sales GROUP BY ALL;
		SELECT item, sold, grouping(item, sold), sum(paid) FILTER (WHERE qty > 1), count(*) FILTER (WHERE qty > 1) FROM s.sales GROUP BY CUBE (1, sold);
		SELECT grouping_id(item), bool_and(qty > 1), bool_or(qty > 1), avg(DISTINCT qty) FROM s.sales GROUP BY item;
		SELECT DISTINCT item, item AS again FROM s.sales ORDER BY 1`)
	require.NoError(t, err)
	for _, s := range statements {
		t.Run("", func(t *testing.T) { planLikeDuckDB(t, conn, c, s.(*ast.Query)) })
	}
}

func TestBenchmarkViews(t *testing.T) {
	conn, c := connect(t), catalog{}
	require.NoError(t, conn.Exec(t.Context(), "CREATE SCHEMA tpcds; CALL dsdgen(sf = 0, schema = 'tpcds')"))
	add := func(serial bool, rows map[string]int64) {
		for name, n := range rows {
			fields, err := conn.Describe(t.Context(), "SELECT * FROM tpcds."+name)
			require.NoError(t, err)
			c.add("tpcds."+name, n, serial, fields...)
		}
	}
	// The sizes are about those of scale 1.
	add(false, map[string]int64{
		"store_sales": 2_900_000, "catalog_sales": 1_400_000, "web_sales": 720_000, "inventory": 12_000_000,
		"store_returns": 290_000, "catalog_returns": 140_000, "web_returns": 72_000,
	})
	add(true, map[string]int64{
		"date_dim": 73_000, "time_dim": 86_400, "item": 18_000, "store": 12, "customer": 100_000, "customer_address": 50_000,
		"customer_demographics": 1_900_000, "household_demographics": 7_200, "promotion": 300, "warehouse": 5,
		"ship_mode": 20, "call_center": 6, "web_site": 30, "reason": 35,
	})
	script, err := os.ReadFile("../../bench/tpcds/views.sql")
	require.NoError(t, err)
	statements, err := sqlparse.Parse(string(script))
	require.NoError(t, err)
	require.Len(t, statements, 34)

	var storing []string
	for _, s := range statements {
		view := s.(*ast.CreateView)
		root := planLikeDuckDB(t, conn, c, view.Query)
		require.Equal(t, plan.Fingerprints{}.Of(root), plan.Fingerprints{}.Of(maintained(t, c, view.Query.Text).Root))
		for _, j := range joinsOf(root) {
			require.NotEmpty(t, j.Keys, view.Name.Name)
			if j.Strategy == plan.Indexed {
				storing = append(storing, view.Name.Name)
			}
		}
	}
	require.Equal(t, []string{"store_return_delay", "web_net_revenue"}, storing)
}
