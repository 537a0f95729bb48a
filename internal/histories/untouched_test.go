package histories

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd"
	"github.com/mvd/mvd/internal/fault"
)

// These views have the default options, and each refresh is a new engine's, so
// no cache can stand in for a file.
func TestRefreshNeedsNoUntouchedFactFile(t *testing.T) {
	views := map[string]string{
		"totals": "SELECT k, SUM(n) AS total, COUNT(*) AS n FROM db.facts GROUP BY k",
		"star":   "SELECT name, SUM(n) AS total, COUNT(*) AS n FROM db.facts JOIN db.names USING (k) GROUP BY name",
	}
	for _, mode := range []string{"copy-on-write", "merge-on-read"} {
		for version := 2; version <= 3; version++ {
			t.Run(fmt.Sprintf("%s v%d", mode, version), func(t *testing.T) {
				w := newWorld(t)
				w.createTable("facts", "(id INT, k INT, n DECIMAL(9,2))",
					fmt.Sprintf("TBLPROPERTIES ('format-version' = '%d', 'write.delete.mode' = '%s', 'write.target-file-rows' = '100')", version, mode))
				w.createTable("names", "(k INT, name VARCHAR)", "")
				w.change("INSERT INTO db.facts SELECT i, i % 5, i * 0.25 FROM range(1000) r(i)")
				w.change("INSERT INTO db.names SELECT i, 'name' || i % 2 FROM range(5) r(i)")
				for name, sql := range views {
					w.exec("CREATE MATERIALIZED VIEW " + name + " AS " + sql)
				}
				for _, change := range []string{
					"INSERT INTO db.facts VALUES (1000, 1, 1.5), (1001, NULL, NULL)",
					"DELETE FROM db.facts WHERE id < 10",
					"DELETE FROM db.facts WHERE id < 20",
					"UPDATE db.facts SET k = 0, n = n + 1 WHERE id IN (25, 555)",
				} {
					before := w.files("facts")
					w.change(change)
					untouched := common(before, w.files("facts"))
					require.GreaterOrEqual(t, len(untouched), 9)
					w.restart(2)
					_, err := w.refreshWithout(untouched, mvd.RefreshOptions{All: true})
					require.NoError(t, err, change)
					_, err = w.refreshWithout(untouched, mvd.RefreshOptions{All: true, Full: true})
					require.Equal(t, fault.MissingFile, fault.CodeOf(err), "a recomputation must miss the files")
					for name, sql := range views {
						w.check(name, sql)
					}
				}
			})
		}
	}
}
