package refresh_test

import (
	"fmt"
	"testing"
)

// In HAVING, a name that is both a column and an alias means the alias, unless GROUP BY lists that column.
func TestHavingReadsNamesAsDuckDBDoes(t *testing.T) {
	f := newFixture(t)
	f.write("CREATE TABLE db.m (x int, y int); INSERT INTO db.m VALUES (1, 2), (2, 1), (-4, 5)")
	for i, c := range []struct {
		sql  string
		want []string
	}{
		{"SELECT -x AS x FROM lake.m GROUP BY -x HAVING -x < -1", []string{"4"}},
		{"SELECT -x AS x FROM lake.m GROUP BY ROLLUP (-x) HAVING -x < -1", []string{"4"}},
		{"SELECT -x AS x FROM lake.m GROUP BY -x HAVING -x IN (SELECT y FROM lake.m WHERE y > 1)", []string{"-2"}},
		{"SELECT SUM(y) AS x FROM lake.m GROUP BY -x HAVING -x < -2", []string{"5"}},
		{"SELECT y AS x FROM (SELECT 1 AS x, y FROM lake.m) q GROUP BY y HAVING x > 2", []string{"5"}},
		{"SELECT x AS y, y AS x FROM lake.m GROUP BY ALL HAVING x > 2", []string{"-4 5"}},
		{"SELECT x AS y, y AS x FROM lake.m GROUP BY 1, 2 HAVING x > 1", []string{"2 1"}},
		{"SELECT -x AS x FROM lake.m GROUP BY -x HAVING -m.x < -1", []string{"-2"}},
		{"SELECT -x AS x FROM lake.m GROUP BY CAST(x AS int), -x HAVING x > 1", []string{"4"}},
		{"SELECT -x AS x FROM lake.m GROUP BY ROLLUP (y, x) HAVING x > 1", []string{"-2"}},
		{"SELECT *, -x AS x FROM lake.m GROUP BY 1, 2 HAVING x > 1", []string{"2 1 -2"}},
		{"SELECT -x AS x FROM lake.m GROUP BY -x HAVING SUM(x) > 1", []string{"-2"}},
		{"SELECT -x AS x, -x + 1 AS z FROM lake.m GROUP BY -x HAVING z < 0", []string{"-2 -1"}},
	} {
		name := fmt.Sprint("v", i)
		f.must("CREATE MATERIALIZED VIEW " + name + " WITH (refresh_mode = 'incremental') AS " + c.sql)
		f.requireRows(name, c.want...)
		f.verify(name)
	}
}
