package refresh_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/refresh"
	"github.com/mvd/mvd/internal/token"
	"github.com/mvd/mvd/internal/vector"
)

func TestRefusedStatementsChangeNothing(t *testing.T) {
	f := newFixture(t)
	f.must(createSums, "CREATE MATERIALIZED VIEW top AS SELECT entropy(public.sums.total) FROM public.sums")
	before := f.snapshot()
	for statement, code := range map[string]fault.Code{
		createSums: fault.Duplicate,
		"CREATE MATERIALIZED VIEW stv_mv_info AS SELECT 1":                                  fault.Duplicate,
		"CREATE MATERIALIZED VIEW v AS SELECT * FROM lake.tt":                               fault.UndefinedTable,
		"CREATE MATERIALIZED VIEW v AS SELECT * FROM lakes.t":                               fault.UndefinedTable,
		"CREATE MATERIALIZED VIEW v AS SELECT w FROM lake.t":                                fault.UndefinedColumn,
		"CREATE MATERIALIZED VIEW v AS SELECT * FROM stv_mv_info":                           fault.Unsupported,
		"CREATE MATERIALIZED VIEW v SORTKEY (w) AS SELECT v FROM lake.t":                    fault.UndefinedColumn,
		"CREATE MATERIALIZED VIEW v DISTKEY (w) AS SELECT v FROM lake.t":                    fault.UndefinedColumn,
		"CREATE MATERIALIZED VIEW v AS SELECT 1 / (v - 1) FROM lake.t":                      fault.DivisionByZero,
		"CREATE MATERIALIZED VIEW v WITH (refresh_mode = 'incremental') AS SELECT random()": fault.Unsupported,
		"CREATE OR REPLACE MATERIALIZED VIEW sums AS SELECT 1 / (v - 1) FROM lake.t":        fault.DivisionByZero,
		"CREATE OR REPLACE MATERIALIZED VIEW sums AS SELECT * FROM top":                     fault.InvalidStatement,
		"ALTER MATERIALIZED VIEW top SET (refresh_mode = 'incremental')":                    fault.Unsupported,
		"ALTER MATERIALIZED VIEW top RENAME TO SUMS":                                        fault.Duplicate,
		"ALTER MATERIALIZED VIEW sums RENAME TO other":                                      fault.HasDependants,
		"DROP MATERIALIZED VIEW sums":                                                       fault.HasDependants,
		"DROP MATERIALIZED VIEW top, absent":                                                fault.UndefinedTable,
		"DROP SCHEMA lake":                                                                  fault.HasDependants,
		"DROP SCHEMA absent":                                                                fault.UndefinedSchema,
		"DROP TABLE lake.t":                                                                 fault.UndefinedTable,
		"CREATE EXTERNAL TABLE lake.t LOCATION '/nowhere'":                                  fault.Duplicate,
		"CREATE EXTERNAL SCHEMA lake FROM ICEBERG CATALOG 'sandbox' DATABASE 'db'":          fault.Duplicate,
	} {
		require.Equal(t, code, fault.CodeOf(f.try(statement)), statement)
		require.Equal(t, before.Views(), f.snapshot().Views(), statement)
		require.Equal(t, before.Schemas(), f.snapshot().Schemas(), statement)
	}
}

func TestViewsOnViews(t *testing.T) {
	f := newFixture(t)
	f.must(createSums, "CREATE MATERIALIZED VIEW grand AS SELECT SUM(total) FROM sums")
	f.refresh("grand", history.None, "")
	f.write("INSERT INTO db.t VALUES ('c', 8)")
	require.True(t, f.status()["grand"].Stale)
	entries, err := f.Refresh(t.Context(), refresh.Request{Views: []string{"GRAND"}, Cascade: true})
	require.NoError(t, err)
	require.Equal(t, []string{"sums", "grand"}, []string{entries[0].View, entries[1].View})
	f.requireRows("grand", "15")
	require.False(t, f.status()["grand"].Stale)

	f.must("CREATE OR REPLACE MATERIALIZED VIEW sums AS SELECT 2 AS total")
	_, err = f.Recorded(t.Context(), f.snapshot().View("grand"), f.snapshot())
	require.Equal(t, fault.WrongState, fault.CodeOf(err))
	f.refresh("grand", history.Full, history.TableReplaced)
	f.requireRows("grand", "2")
	f.must("DROP MATERIALIZED VIEW sums CASCADE")
	require.Empty(t, f.snapshot().Views())
}

func TestVolatileViewIsNeverCurrent(t *testing.T) {
	f := newFixture(t)
	f.must("CREATE MATERIALIZED VIEW v AS SELECT g, random() FROM lake.t")
	require.Contains(t, f.refresh("v", history.Full, history.NotIncremental).Detail, "volatile function")
	require.True(t, f.status()["v"].Stale)
}

func TestPlanThatDisagreesWithDuckDBIsDropped(t *testing.T) {
	f := newFixture(t)
	f.duck.retype = func(columns []vector.Field) { columns[0].Type = vector.Of(vector.BigInt) }
	f.must("CREATE MATERIALIZED VIEW v AS SELECT v FROM lake.t")
	require.False(t, f.status()["v"].Incremental)
	f.write("INSERT INTO db.t VALUES ('c', 8)")
	require.Contains(t, f.refresh("v", history.Full, history.NotIncremental).Detail, "BIGINT to DuckDB but INTEGER")
	f.requireRows("v", "1", "2", "4", "8")
}

func TestAlteredViewKeepsItsStateAndShowsItself(t *testing.T) {
	f := newFixture(t)
	f.must("CREATE MATERIALIZED VIEW sums BACKUP NO DISTSTYLE KEY DISTKEY (G) SORTKEY (total, g) WITH (max_deleted_positions = 9)"+sumsSelect+" -- note",
		"ALTER MATERIALIZED VIEW sums AUTO REFRESH YES",
		"ALTER MATERIALIZED VIEW sums SET (trust_compaction = false)",
		`ALTER MATERIALIZED VIEW sums RENAME TO "My ""sums"""`,
		`CREATE MATERIALIZED VIEW IF NOT EXISTS "my ""SUMS""" AS SELECT 1`)
	const name = `My "sums"`
	f.write("INSERT INTO db.t VALUES ('b', 1)")
	lines, err := f.Explain(t.Context(), name)
	require.NoError(t, err)
	require.Contains(t, lines, "Next refresh: Incremental.")
	f.refresh(name, history.Incremental, "")
	f.requireRows(name, "a 3", "b 5")

	shown, err := f.ShowCreate(t.Context(), name)
	require.NoError(t, err)
	before := *f.snapshot().View(name).Definition
	f.must("DROP MATERIALIZED VIEW "+token.QuoteName(name), shown)
	after := *f.snapshot().View(name).Definition
	before.Tables, after.Tables = nil, nil
	require.Equal(t, before, after)
	require.Len(t, after.Options, 2)
	require.True(t, after.AutoRefresh)
}

func TestTableAttachedByPath(t *testing.T) {
	f := newFixture(t)
	folder, _, _ := strings.Cut(f.files("*.parquet")[0], string(filepath.Separator)+"data"+string(filepath.Separator))
	f.must(fmt.Sprintf("CREATE EXTERNAL TABLE files.T LOCATION %s", token.QuoteString(folder)),
		"CREATE MATERIALIZED VIEW v AS SELECT COUNT(*) FROM files.t")
	f.requireRows("v", "3")
	require.Equal(t, fault.HasDependants, fault.CodeOf(f.try("DROP TABLE files.t")))
	f.must("DROP TABLE files.t CASCADE", "DROP SCHEMA files")
	require.Empty(t, f.snapshot().Views())
	require.Len(t, f.snapshot().Schemas(), 1)
}
