package refresh_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/refresh"
	"github.com/mvd/mvd/internal/sandbox"
	"github.com/mvd/mvd/internal/sqlparse"
	"github.com/mvd/mvd/internal/testhook"
)

const (
	totalsSelect    = " AS SELECT g, sum(v) AS total FROM lake.t GROUP BY g"
	publishedTotals = "CREATE MATERIALIZED VIEW pub.totals USING ICEBERG" + totalsSelect
)

// publishing is a fixture with a second catalog, attached as pub.
type publishing struct {
	*fixture
	root string
}

func newPublishing(t *testing.T) publishing {
	f := publishing{newFixture(t), t.TempDir()}
	other, err := sandbox.Open(f.root)
	require.NoError(t, err)
	_, err = other.Exec(t.Context(), "CREATE DATABASE db; CREATE TABLE db.theirs (g string)")
	require.NoError(t, err)
	require.NoError(t, other.Close())
	f.attach("pub")
	return f
}

func (f publishing) attach(schema string) {
	f.must(fmt.Sprintf(`CREATE EXTERNAL SCHEMA %s FROM ICEBERG CATALOG 'sandbox' DATABASE 'db'
		PROPERTIES ('type' = 'sql', 'uri' = 'sqlite:///%s/catalog.db', 'warehouse' = '%[2]s/out')`, schema, f.root))
}

// outage takes the catalog away until the result is called.
func (f publishing) outage() (end func()) {
	file := filepath.Join(f.root, "catalog.db")
	require.NoError(f, os.Rename(file, file+".away"))
	f.restart()
	return func() { require.NoError(f, os.Rename(file+".away", file)) }
}

// requireTable reads a table of pub through a view that is then dropped.
func (f publishing) requireTable(table string, want ...string) {
	f.Helper()
	f.must("CREATE MATERIALIZED VIEW probe AS SELECT * FROM pub." + table)
	f.requireRows("probe", want...)
	f.must("DROP MATERIALIZED VIEW probe")
}

func (f publishing) requireNoTable(table string) {
	f.Helper()
	require.Equal(f, fault.UndefinedTable, fault.CodeOf(f.try("CREATE MATERIALIZED VIEW probe AS SELECT * FROM pub."+table)))
}

func (f publishing) dataFiles() []string {
	var files []string
	require.NoError(f, filepath.WalkDir(f.root, func(path string, _ os.DirEntry, err error) error {
		if filepath.Ext(path) == ".parquet" {
			files = append(files, path)
		}
		return err
	}))
	return files
}

// outcomes refreshes views, and returns the view, type and status of each entry.
func (f publishing) outcomes(req refresh.Request) (got []string, err error) {
	entries, err := f.Refresh(f.Context(), req)
	for _, e := range entries {
		got = append(got, fmt.Sprint(e.View, " ", e.Type, " ", e.Status))
	}
	return got, err
}

func TestPublishedViewIsRefusedWithANextStep(t *testing.T) {
	f := newPublishing(t)
	f.attach("alias")
	f.must(publishedTotals, "CREATE MATERIALIZED VIEW plain"+totalsSelect,
		"CREATE MATERIALIZED VIEW above AS SELECT * FROM alias.totals")
	f.must(fmt.Sprintf("CREATE EXTERNAL TABLE paths.t LOCATION '%s'", filepath.Dir(filepath.Dir(f.dataFiles()[0]))))
	const create, replace = "CREATE MATERIALIZED VIEW ", "CREATE OR REPLACE MATERIALIZED VIEW "
	before := f.snapshot().Version
	for statement, want := range map[string]string{
		create + "nowhere.v USING ICEBERG" + totalsSelect:                                     `schema "nowhere" does not exist`,
		create + "paths.v USING ICEBERG" + totalsSelect:                                       "has no catalog",
		create + "pub.plain USING ICEBERG" + totalsSelect:                                     "already exists",
		create + "IF NOT EXISTS lake.totals USING ICEBERG" + totalsSelect:                     "already exists",
		create + "pub.theirs USING ICEBERG" + totalsSelect:                                    "theirs",
		create + "pub.v USING ICEBERG AS SELECT * FROM alias.v":                               "its own table",
		create + "pub.v USING ICEBERG PARTITIONED BY (v)" + totalsSelect:                      "not a column of the view",
		create + "pub.v USING ICEBERG PARTITIONED BY (day(g))" + totalsSelect:                 "day",
		create + "pub.v USING ICEBERG TABLE PROPERTIES ('format-version'='9')" + totalsSelect: "format-version",
		create + "pub.v USING ICEBERG TABLE PROPERTIES ('token' = 'x')" + totalsSelect:        "holds a secret",
		replace + "pub.totals USING ICEBERG AS SELECT * FROM above":                           "its own table",
		replace + "totals" + totalsSelect:                                                     "OR REPLACE cannot change",
		replace + "lake.totals USING ICEBERG" + totalsSelect:                                  "OR REPLACE cannot change",
		"ALTER MATERIALIZED VIEW pub.totals RENAME TO sums":                                   "cannot be renamed",
		"ALTER MATERIALIZED VIEW lake.totals AUTO REFRESH YES":                                "not published in schema",
		"DROP MATERIALIZED VIEW plain PURGE":                                                  "no table to purge",
		"DROP MATERIALIZED VIEW pub.totals":                                                   "it is read by above",
		"DROP SCHEMA pub":                                                                     "published table of totals",
	} {
		var refusal *fault.Error
		require.ErrorAs(t, f.try(statement), &refusal, statement)
		require.ErrorContains(t, refusal, want, statement)
		require.NotEmpty(t, refusal.Hint, statement)
	}
	require.Equal(t, before, f.snapshot().Version)
}

func TestPublishedViewRoundTripsThroughShowCreate(t *testing.T) {
	f := newPublishing(t)
	want := fmt.Sprintf(`CREATE MATERIALIZED VIEW pub.totals
USING ICEBERG
LOCATION '%s/it''s'
PARTITIONED BY ("my g", bucket(4, n), truncate(2, s), day(d))
TABLE PROPERTIES ('comment' = 'it''s', 'format-version' = '3')
SORTKEY (n)
AS SELECT g AS "my g", v AS n, g AS s, DATE '2026-01-02' AS d FROM lake.t`, f.root)
	f.must(want)
	got, err := f.ShowCreate(t.Context(), "pub.totals")
	require.NoError(t, err)
	require.Equal(t, want, got)
	f.must("CREATE OR REPLACE" + got[len("CREATE"):])
	f.requireTable("totals", "a 1 a 2026-01-02", "a 2 a 2026-01-02", "b 4 b 2026-01-02")
}

func TestFailedPublicationKeepsTheRefreshAndIsRepaired(t *testing.T) {
	f := newPublishing(t)
	f.must(publishedTotals, "CREATE MATERIALIZED VIEW plain"+totalsSelect)
	f.write("INSERT INTO db.t VALUES ('b', 1)")
	end := f.outage()
	got, err := f.outcomes(refresh.Request{All: true})
	require.ErrorContains(t, err, "refreshed totals, but cannot publish pub.totals")
	require.Equal(t, []string{"plain Incremental Success", "totals Incremental Success", "totals Publish Failed"}, got)
	f.requireRows("totals", "a 3", "b 5")
	require.Contains(t, f.status()["totals"].Error, "cannot publish pub.totals")
	require.Equal(t, history.Failed, f.lastEntry().Status)

	end()
	got, err = f.outcomes(refresh.Request{Views: []string{"pub.totals"}})
	require.NoError(t, err)
	require.Equal(t, []string{"totals None Success", "totals Publish Success"}, got)
	require.Empty(t, f.status()["totals"].Error)
	lines, err := f.Explain(t.Context(), "totals")
	require.NoError(t, err)
	require.Regexp(t, `\+1 -1 rows. Published as snapshot \d+ of pub.totals`, lines[len(lines)-1])
	f.requireTable("totals", "a 3", "b 5")
}

func TestFailedCreateLeavesNothingInTheWay(t *testing.T) {
	for _, replacing := range []bool{false, true} {
		t.Run(fmt.Sprint("replacing ", replacing), func(t *testing.T) {
			f, statement := newPublishing(t), publishedTotals
			if replacing {
				f.must("CREATE MATERIALIZED VIEW totals" + totalsSelect)
				statement = "CREATE OR REPLACE" + statement[len("CREATE"):]
			}
			parsed, err := sqlparse.Parse(statement)
			require.NoError(t, err)
			// The catalog goes down once it has the table, and so cannot remove it.
			catalog := filepath.Join(f.root, "catalog.db")
			var saved []byte
			ctx := testhook.WithPoints(t.Context(), func(p testhook.Point) {
				if p == testhook.PublishCreated {
					saved, _ = os.ReadFile(catalog)
					_ = os.Truncate(catalog, 0)
				}
			})
			_, _, err = f.Create(ctx, parsed[0].(*ast.CreateView), nil)
			require.ErrorContains(t, err, "cannot publish pub.totals")
			require.Equal(t, replacing, f.snapshot().View("totals") != nil)

			require.NoError(t, os.WriteFile(catalog, saved, 0o600))
			f.restart()
			f.must(statement)
			f.requireTable("totals", "a 3", "b 4")
			require.False(t, refresh.RemovalsPending(f.snapshot()))
		})
	}
}

func TestCancelledCreateLeavesNoTable(t *testing.T) {
	f := newPublishing(t)
	parsed, err := sqlparse.Parse(publishedTotals)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, _, err = f.Create(testhook.WithPoints(ctx, func(p testhook.Point) {
		if p == testhook.PublishCreated {
			cancel()
		}
	}), parsed[0].(*ast.CreateView), nil)
	require.ErrorIs(t, err, context.Canceled)
	require.Empty(t, f.snapshot().Views())
	f.requireNoTable("totals")
}

func TestDropRemovesTheTableEvenAfterAnOutage(t *testing.T) {
	f := newPublishing(t)
	f.must(publishedTotals)
	require.NotEmpty(t, f.dataFiles())
	end := f.outage()
	require.ErrorContains(t, f.try("DROP MATERIALIZED VIEW pub.totals PURGE"), "is dropped, but its table pub.totals could not be removed")
	require.Empty(t, f.snapshot().Views())
	end()
	f.must("DROP MATERIALIZED VIEW pub.totals PURGE")
	f.requireNoTable("totals")
	require.Empty(t, f.dataFiles())
	require.ErrorContains(t, f.try("DROP MATERIALIZED VIEW pub.totals"), "does not exist")

	// The table goes though its schema has gone before it. Without PURGE its files stay.
	f.must(publishedTotals)
	end = f.outage()
	require.ErrorContains(t, f.try("DROP SCHEMA pub CASCADE"), "could not be removed")
	require.Empty(t, f.snapshot().Views())
	end()
	require.NoError(t, f.FinishRemovals(t.Context()))
	require.False(t, refresh.RemovalsPending(f.snapshot()))
	f.attach("pub")
	f.requireNoTable("totals")
	require.NotEmpty(t, f.dataFiles())
	f.must(publishedTotals)
	f.requireTable("totals", "a 3", "b 4")
}

func TestViewOfAPublishedTableFollowsInTheSameStatement(t *testing.T) {
	f := newPublishing(t)
	f.must(publishedTotals, "CREATE MATERIALIZED VIEW pub.grand USING ICEBERG AS SELECT sum(total) AS n FROM pub.totals")
	f.write("INSERT INTO db.t VALUES ('b', 1)")
	got, err := f.outcomes(refresh.Request{Views: []string{"grand"}, Cascade: true})
	require.NoError(t, err)
	require.Equal(t, []string{"totals Incremental Success", "totals Publish Success", "grand Incremental Success", "grand Publish Success"}, got)
	f.requireTable("grand", "8")

	f.must("DROP MATERIALIZED VIEW totals PURGE CASCADE")
	require.Empty(t, f.snapshot().Views())
	f.requireNoTable("grand")
	require.NotEmpty(t, f.dataFiles(), "only the view that was named is purged")
}
