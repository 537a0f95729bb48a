package planner_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/sqlparse"
	"github.com/mvd/mvd/internal/vector"
)

func events() catalog {
	field := func(name string, kind vector.Kind, members ...vector.Field) vector.Field {
		return vector.Field{Name: name, Type: vector.Type{Kind: kind, Fields: members}}
	}
	c := catalog{}
	c.add("s.e", 10, false, field("id", vector.Int),
		field("who", vector.Struct, field("Name", vector.String), field("home", vector.Struct, field("town", vector.String), field("zip", vector.Int))),
		field("items", vector.List, field("element", vector.Struct, field("sku", vector.String), field("qty", vector.Int))),
		field("counts", vector.Map, field("key", vector.String), field("value", vector.BigInt)),
		field("payload", vector.Variant))
	table := c["s.e"]
	table.Hidden = []vector.Field{{Name: "_row_id", Type: vector.Of(vector.BigInt), ID: 99}}
	c["s.e"] = table
	return c
}

func TestScansReadOnlyThePartsUsed(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT who.home.zip FROM s.e WHERE e.who.name = 'x'":                     "(who{Name, home{zip}})",
		"SELECT h.town, COUNT(*) FROM (SELECT who.home h FROM s.e) GROUP BY 1":    "(who{home{town}})",
		"SELECT who, who.name FROM s.e":                                           "(who{Name, home{town, zip}})",
		"SELECT SUM(items[id].qty) FROM s.e":                                      "(id, items{qty})",
		"SELECT SUM(variant_get(payload, '$.user.id', 'bigint')) FROM s.e":        "(payload{user{id}})",
		"SELECT payload FROM s.e WHERE variant_get(payload, '$.a', 'double') > 0": "(payload)",
		"SELECT b.who FROM s.e a LEFT JOIN s.e b ON a.id = b.who.home.zip":        "(who{Name, home{town, zip}})",
		"SELECT b.who.name FROM s.e a LEFT JOIN s.e b ON a.id < b.who.home.zip":   "(who{Name, home{zip}})",
		"SELECT _row_id FROM s.e":                                                 "(_row_id)",
		"SELECT a.who.name FROM s.e a JOIN s.e b ON a.id = b.who.home.zip":        "who{Name}",
	} {
		require.Contains(t, strings.Join(maintained(t, events(), sql).Explain(), "\n"), want, sql)
	}
}

func TestPathsAreDuckDBs(t *testing.T) {
	conn, c := connect(t), events()
	require.NoError(t, conn.Exec(t.Context(), `CREATE SCHEMA s; CREATE TABLE s.e (id INT, who STRUCT("Name" TEXT, home STRUCT(town TEXT, zip INT)),
		items STRUCT(sku TEXT, qty INT)[], counts MAP(TEXT, BIGINT), payload BLOB)`))
	for _, sql := range []string{
		"SELECT who.name, e.who.HOME.zip, s.e.who.home, who['home'].town, items[1], items[1].qty, counts['k'], counts.j FROM s.e",
		"SELECT who.home.zip, COUNT(*) FROM s.e GROUP BY who",
		"SELECT who.id, who.who.name FROM s.e who",
	} {
		q, err := sqlparse.ParseQuery(sql)
		require.NoError(t, err)
		planLikeDuckDB(t, conn, c, q)
	}
}

func TestStarsLeaveOutHiddenColumns(t *testing.T) {
	require.Len(t, maintained(t, events(), "SELECT *, e.*, e._row_id FROM s.e").Columns, 11)
	r := maintained(t, events(), "SELECT * FROM s.e NATURAL JOIN (SELECT id, _row_id FROM s.e) x")
	require.Len(t, r.Columns, 6)
}

func TestHiddenColumnsAreReadOnlyIfNamed(t *testing.T) {
	c := shop()
	towns := c["s.towns"]
	towns.Hidden = []vector.Field{{Name: "_row_id", Type: vector.Of(vector.BigInt), ID: 99}}
	c["s.towns"] = towns
	r := maintained(t, c, `SELECT id, town IN (SELECT a.id FROM s.towns a FULL JOIN s.towns b ON a.id = b.id
		QUALIFY row_number() OVER (ORDER BY a.region) > 1) FROM s.buyers`)
	require.NotContains(t, strings.Join(r.Explain(), "\n"), "_row_id")
	require.Contains(t, strings.Join(maintained(t, c, `SELECT "_ROW_ID" FROM s.towns`).Explain(), "\n"), "_row_id")
}

func TestSettlingTiesReadsNoUnusedColumn(t *testing.T) {
	r := maintained(t, shop(), `SELECT id, town IN (SELECT a.id FROM s.items a FULL JOIN s.items b ON a.id = b.id
		QUALIFY row_number() OVER (ORDER BY a.kind) > 1) FROM s.buyers`)
	require.NotContains(t, strings.Join(r.Explain(), "\n"), "price")
}
