package rewrite

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/vector"
)

func TestSmallestUsableViewWins(t *testing.T) {
	sized := func(name, keys string, rows int64, state string) Offer {
		o := offer(t, name, "SELECT "+keys+", SUM(qty) AS q FROM s.sales GROUP BY ALL")
		o.Rows, o.Unusable = rows, func() string { return state }
		return o
	}
	unfit := sized("unfit", "item", 1, "")
	unfit.Unusable = func() string { panic("asked about a view that does not fit") }
	result := Rewrite(parse(t, "SELECT shop, SUM(qty) FROM s.sales GROUP BY shop"), lookUp, []Offer{
		sized("large", "shop, item, day", 900, ""), sized("first", "shop, item", 30, ""), sized("second", "shop, day", 30, ""),
		sized("stale", "shop", 3, "it is stale"), unfit,
	})
	require.Equal(t, []string{"first"}, mapped(result.Used, func(c *Candidate) string { return c.Name }))
	require.Equal(t, []Miss{{"stale", "it is stale"}}, result.Misses)
	require.Zero(t, result.Unanswered)
}

func TestViewHasOneReason(t *testing.T) {
	result := Rewrite(parse(t, "SELECT (SELECT MAX(qty) FROM s.sales), COUNT(*) FROM s.items"), lookUp, []Offer{
		offer(t, "v", "SELECT shop FROM s.sales GROUP BY shop HAVING SUM(qty) > 1"),
		offer(t, "v", "SELECT shop, SUM(qty) AS q FROM s.sales GROUP BY shop"),
		offer(t, "far", "SELECT COUNT(*) AS n FROM s.shops"),
	})
	require.Equal(t, Result{Misses: []Miss{{"v", "it does not keep max(qty), which the query needs"}}, Unanswered: 2}, result)
}

func TestColumnsAsTheViewKnowsThem(t *testing.T) {
	older := func(name ast.TableName) (string, []vector.Field, bool) {
		return name.Key(), fields("qty int, shop int"), true
	}
	v := View{Name: "v", Relation: ast.TableName{Name: "v"}, Columns: fields("shop int, q decimal(38,0)"),
		Select: parse(t, "SELECT shop, SUM(qty) AS q FROM s.sales GROUP BY 1")}
	o := Offer{Candidate: Analyze(v, older)}
	require.Equal(t, "SELECT sum(CAST(q AS HUGEINT)) AS sum FROM v", outcome(t, "SELECT SUM(qty) FROM s.sales", o))
	require.Equal(t, "no: it does not keep sum(id), which the query needs", outcome(t, "SELECT SUM(id) FROM s.sales", o))
}

func TestQueryThatStandsForAHugeOneIsLeftAlone(t *testing.T) {
	o := offer(t, "v", "SELECT shop FROM s.sales")
	aliases, chain := "shop AS a0", "t0 AS (SELECT shop FROM s.sales)"
	for i := range 14 { // as many as the parser lets through
		aliases += fmt.Sprintf(", a%d + a%[1]d AS a%d", i, i+1)
		chain += fmt.Sprintf(", t%d AS (SELECT a.shop FROM t%d a, t%[2]d b)", i+1, i)
	}
	require.Equal(t, "no: the query is too large to compare", outcome(t, "SELECT "+aliases+" FROM s.sales", o))
	require.Equal(t, "no: ", outcome(t, "WITH "+chain+" SELECT * FROM t14", o))
}

func TestShapes(t *testing.T) {
	text := func(sql string) (source, parts string) {
		shapes := Shapes(parse(t, sql), lookUp)
		require.Len(t, shapes, 1, sql)
		s := shapes[0]
		list := func(exprs []ast.Expr) []string {
			return mapped(exprs, func(e ast.Expr) string { return ast.Format(e) })
		}
		return s.Source, strings.Join(slices.Concat([]string{ast.Format(s.From)},
			mapped(s.Filters, func(f Filter) string { return fmt.Sprint(ast.Format(f.Cond), " ", list(f.Operands), f.Clock) }), list(s.Keys),
			mapped(s.Aggregates, func(a Aggregate) string { return fmt.Sprint(ast.Format(a.Call), " ", a.RollsUp) })), " | ")
	}
	first, parts := text(`SELECT year(day), x.item, AVG(qty) / MEDIAN(qty) FROM s.shops, s.sales x, s.items i
		WHERE i.item = x.item AND shop = shop_id AND 'a' < city AND day > CURRENT_DATE - 7 GROUP BY 1, 2`)
	require.Equal(t, "s.shops INNER JOIN s.sales ON sales.shop = shops.shop_id INNER JOIN s.items ON items.item = sales.item"+
		" | shops.city > 'a' [shops.city] false | sales.day > (current_date() - 7) [sales.day] true"+
		" | date_part('year', sales.day) | items.item | avg(sales.qty) true | median(sales.qty) false", parts)
	second, _ := text("SELECT COUNT(*) FROM (SELECT * FROM s.sales JOIN s.shops ON shop_id = shop) JOIN s.items USING (item)")
	require.Equal(t, first, second)

	first, parts = text("SELECT p.kind, COUNT(*) FROM s.items c LEFT JOIN s.items p ON c.parent = p.item GROUP BY 1")
	require.Equal(t, "s.items LEFT JOIN s.items AS items_1 ON items.parent = items_1.item | items_1.kind | count(*) true", parts)
	second, _ = text("SELECT COUNT(*) FROM s.items p RIGHT JOIN s.items c ON c.parent = p.item")
	require.Equal(t, first, second)

	require.Empty(t, Shapes(parse(t, "SELECT SUM(qty * random()) FROM s.sales"), lookUp))
}

// BenchmarkRewrite has 70 views on offer, of which 14 have the query's tables and the largest fits.
func BenchmarkRewrite(b *testing.B) {
	var offers []Offer
	for i := range 70 {
		from := []string{"", " JOIN s.items USING (item)", " JOIN s.shops ON shop = shop_id", " JOIN s.returns USING (id)",
			" JOIN s.items USING (item) JOIN s.shops ON shop = shop_id"}[i%5]
		key := "note"
		if i == 69 {
			key = "city"
		}
		o := offer(b, fmt.Sprint("v", i), "SELECT "+key+", date_trunc('month', day) AS m, SUM(price) AS p, COUNT(price) AS n FROM s.sales x"+from+" GROUP BY ALL")
		o.Rows = int64(i)
		offers = append(offers, o)
	}
	q := parse(b, `SELECT city, year(day), SUM(price), AVG(price) FROM (SELECT * FROM s.shops, s.items JOIN s.sales USING (item) WHERE shop = shop_id) t
		WHERE day BETWEEN '2020-01-01' AND '2021-06-30' GROUP BY 1, 2 ORDER BY 3 DESC LIMIT 10`)
	for b.Loop() {
		if Rewrite(q, lookUp, offers).Select == nil {
			b.Fatal("not rewritten")
		}
	}
}
