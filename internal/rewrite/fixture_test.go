package rewrite

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/sqlparse"
	"github.com/mvd/mvd/internal/vector"
)

func fields(list string) []vector.Field {
	return mapped(strings.Split(list, ", "), func(definition string) vector.Field {
		name, typeName, _ := strings.Cut(definition, " ")
		t, err := expr.ParseType(typeName)
		if err != nil {
			panic(err)
		}
		return vector.Field{Name: name, Type: t}
	})
}

var testTables = map[string][]vector.Field{
	"s.sales":   fields("id bigint, item int, shop int, qty int, price decimal(7,2), weight double, day date, sold timestamp, zoned timestamptz, note text"),
	"s.returns": fields("id bigint, item int, qty int"),
	"s.items":   fields("item int, Brand text, kind text, parent int"),
	"s.shops": append(fields("shop_id int, wide_id bigint, city text, area double"),
		vector.Field{Name: "address", Type: vector.Type{Kind: vector.Struct, Fields: fields("zip text, floor int")}}),
}

func lookUp(name ast.TableName) (string, []vector.Field, bool) {
	columns, ok := testTables[name.TableKey()]
	return name.Key(), columns, ok
}

func parse(t testing.TB, sql string) *ast.Select {
	t.Helper()
	q, err := sqlparse.ParseQuery(sql)
	require.NoError(t, err, sql)
	require.NotNil(t, q.Tree, "%s: %s", sql, q.Why)
	return q.Tree
}

// offer makes a view whose columns have the types of its query, and DOUBLE where only DuckDB knows.
func offer(t testing.TB, name, sql string) Offer {
	t.Helper()
	v := View{Name: name, Relation: ast.TableName{Name: name}, Select: parse(t, sql)}
	for _, o := range (&binder{tables: lookUp, work: new(int)}).query(v.Select, setting{}).outputs {
		f := vector.Field{Name: o.name, Type: double}
		if o.typed != nil {
			f.Type = o.valueType()
		}
		v.Columns = append(v.Columns, f)
	}
	return Offer{Candidate: Analyze(v, lookUp)}
}

// outcome returns the rewritten query without the view's alias, or else why there is none.
func outcome(t *testing.T, sql string, offers ...Offer) string {
	t.Helper()
	q := parse(t, sql)
	before := ast.Format(q)
	result := Rewrite(q, lookUp, offers)
	require.Equal(t, before, ast.Format(q), "the original has changed")
	if result.Select == nil {
		return "no: " + strings.Join(mapped(result.Misses, func(m Miss) string { return m.Why }), "; ")
	}
	rewritten := ast.Format(result.Select)
	parse(t, rewritten)
	return strings.NewReplacer("mv.", "", " AS mv", "").Replace(rewritten)
}
