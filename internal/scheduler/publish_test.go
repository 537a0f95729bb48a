package scheduler_test

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/refresh"
	"github.com/mvd/mvd/internal/sandbox"
	"github.com/mvd/mvd/internal/scheduler"
)

// publishTotal publishes the view total in a catalog of its own, whose folder it returns.
func (f *fixture) publishTotal(clauses string) string {
	root := f.TempDir()
	f.writeIn(root, "CREATE DATABASE db")
	f.must(fmt.Sprintf(`CREATE EXTERNAL SCHEMA pub FROM ICEBERG CATALOG 'sandbox' DATABASE 'db'
		PROPERTIES ('type' = 'sql', 'uri' = 'sqlite:///%s/catalog.db', 'warehouse' = '%[1]s');
		CREATE MATERIALIZED VIEW pub.total USING ICEBERG %s AS SELECT sum(v)::int AS n FROM lake.t`, root, clauses))
	return root
}

func (f *fixture) writeIn(root, script string) {
	other, err := sandbox.Open(root)
	require.NoError(f, err)
	_, err = other.Exec(f.Context(), script)
	require.NoError(f, err)
	require.NoError(f, other.Close())
}

// awaitPublished waits until the table holds just that value.
func (f *fixture) awaitPublished(want int) {
	f.Helper()
	f.await(fmt.Sprint("pub.total = ", want), func() bool {
		f.must("CREATE OR REPLACE MATERIALIZED VIEW probe AS SELECT coalesce(sum(n), 0) * count(*) FROM pub.total")
		return f.value("probe") == fmt.Sprint(want)
	})
	f.must("DROP MATERIALIZED VIEW probe")
}

func TestPendingPublicationIsRetriedAndForeignRowsAreRepaired(t *testing.T) {
	f := newFixture(t)
	root := f.publishTotal("")
	// An automatic refresh leaves the publication to its caller, as a crash does.
	f.write("INSERT INTO db.t VALUES ('a', 2)")
	_, err := f.user.Views.Refresh(t.Context(), refresh.Request{All: true, Auto: true})
	require.NoError(t, err)
	f.awaitPublished(1)

	catalog := filepath.Join(root, "catalog.db")
	require.NoError(t, os.Rename(catalog, catalog+".away"))
	f.start(scheduler.Config{})
	f.await("a failure", func() bool { return f.status("total").Failures > 0 })
	require.Contains(t, f.status("total").Error, "cannot publish pub.total")
	require.True(t, slices.ContainsFunc(f.automatic(), func(e history.Entry) bool { return e.Type == history.Publish && e.Status == history.Failed }))
	require.NoError(t, os.Rename(catalog+".away", catalog))
	f.await("the retry", func() bool { return f.status("total").Error == "" })
	f.awaitPublished(3)

	f.writeIn(root, "INSERT INTO db.total VALUES (40)")
	f.awaitPublished(3)
}

func TestSlowCatalogHoldsUpNoRefresh(t *testing.T) {
	f := newFixture(t)
	root := f.publishTotal("AUTO REFRESH YES")
	f.must("CREATE MATERIALIZED VIEW lake.twice USING ICEBERG AUTO REFRESH YES AS SELECT 2 * n AS n FROM total")
	db, err := sql.Open("sqlite3", filepath.Join(root, "catalog.db")+"?_txlock=immediate")
	require.NoError(t, err)
	defer func() { require.NoError(t, db.Close()) }()
	lock, err := db.BeginTx(t.Context(), nil)
	require.NoError(t, err)

	f.start(scheduler.Config{})
	for i := 1; i <= 2; i++ {
		f.write("INSERT INTO db.t VALUES ('a', 1)")
		f.awaitValue("twice", fmt.Sprint(2+2*i))
		f.await("the other catalog's commit", func() bool {
			return i == len(slices.DeleteFunc(f.automatic(), func(e history.Entry) bool { return e.View != "twice" || e.Type != history.Publish }))
		})
	}
	require.False(t, slices.ContainsFunc(f.automatic(), func(e history.Entry) bool { return e.View == "total" && e.Type == history.Publish }), "it is still waiting")
	require.NoError(t, lock.Rollback())
	f.awaitPublished(3)
}

func TestTableOfADroppedViewIsRemovedLater(t *testing.T) {
	f := newFixture(t)
	catalog := filepath.Join(f.publishTotal(""), "catalog.db")
	saved, err := os.ReadFile(catalog)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(catalog, []byte("not a database, for the time being"), 0o600))
	require.ErrorContains(t, f.try("DROP MATERIALIZED VIEW pub.total"), "could not be removed")
	require.NoError(t, os.WriteFile(catalog, saved, 0o600))
	f.must("SELECT * FROM pub.total")

	f.start(scheduler.Config{})
	f.await("the removal", func() bool { return !refresh.RemovalsPending(f.snapshot()) })
	require.ErrorContains(t, f.try("SELECT * FROM pub.total"), "does not exist")
}
