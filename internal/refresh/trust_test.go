package refresh_test

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/refresh"
)

func TestFalseCompactionMisleadsOnlyTheViewThatTrustedIt(t *testing.T) {
	f := newFixture(t)
	f.write("CREATE TABLE db.facts (g string); INSERT INTO db.facts SELECT CASE WHEN i = 0 THEN 'b' END FROM range(100) r(i)")
	const totals = " AS SELECT s FROM lake.facts JOIN (SELECT g, sum(v) AS s FROM lake.t GROUP BY g) d USING (g)"
	f.must("CREATE MATERIALIZED VIEW totals"+totals, "CREATE MATERIALIZED VIEW wary WITH (trust_compaction = false)"+totals)

	// An update that keeps the number of rows is labelled as a compaction.
	f.write("ALTER TABLE db.t SET TBLPROPERTIES ('write.delete.mode' = 'copy-on-write'); UPDATE db.t SET v = 5 WHERE v = 4")
	table, _, _ := f.table()
	path := strings.TrimPrefix(table.MetadataLocation, "file://")
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, bytes.ReplaceAll(text, []byte(`"overwrite"`), []byte(`"replace"`)), 0o600))
	f.write("INSERT INTO db.facts VALUES ('b')")
	f.refresh("totals", history.Incremental, "")
	f.requireRows("totals", "4", "4")
	f.refresh("wary", history.Incremental, "")
	f.requireRows("wary", "5", "5")

	f.write("INSERT INTO db.facts VALUES ('b')")
	_, err = f.Refresh(t.Context(), refresh.Request{All: true})
	require.NoError(t, err)
	f.requireRows("wary", "5", "5", "5")
	f.write("DELETE FROM db.facts WHERE g = 'b'; INSERT INTO db.facts VALUES ('b'), ('b')")
	f.refresh("totals", history.Incremental, "")

	_, err = f.Refresh(t.Context(), refresh.Request{Views: []string{"totals"}, Full: true})
	require.NoError(t, err)
	f.requireRows("totals", "5", "5")
	f.write("INSERT INTO db.facts VALUES ('b')")
	f.refresh("totals", history.Incremental, "")
	f.requireRows("totals", "5", "5", "5")
}
