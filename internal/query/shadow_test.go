package query

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/refresh"
	"github.com/mvd/mvd/internal/sandbox"
	"github.com/mvd/mvd/internal/shadow"
	"github.com/mvd/mvd/internal/sqlparse"
)

func TestShadowsArePatchedAndKeepTheirVersions(t *testing.T) {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	n, ctx, dir := newNumbers(t), t.Context(), filepath.Join(t.TempDir(), "sandbox")
	writer, err := sandbox.Open(dir)
	require.NoError(t, err)
	tables := lake.New(lake.Config{SandboxDir: dir})
	t.Cleanup(func() {
		require.NoError(t, tables.Close())
		require.NoError(t, writer.Close())
	})
	m := refresh.New(refresh.Config{Store: n.cfg.Store, Lake: tables, Recomputer: n.Engine})
	_, err = writer.Exec(ctx, "CREATE DATABASE db; CREATE TABLE db.t (k bigint, a bigint); INSERT INTO db.t SELECT range, 1 FROM range(10000)")
	require.NoError(t, err)
	ddl, err := sqlparse.Parse(`CREATE EXTERNAL SCHEMA lake FROM ICEBERG CATALOG 'sandbox' DATABASE 'db';
		CREATE MATERIALIZED VIEW rare AS SELECT k FROM lake.t GROUP BY k HAVING AVG(a) > 1000;
		DROP MATERIALIZED VIEW rare`)
	require.NoError(t, err)
	require.NoError(t, m.CreateSchema(ctx, ddl[0].(*ast.CreateSchema)))
	_, _, err = m.Create(ctx, ddl[1].(*ast.CreateView), nil)
	require.NoError(t, err)

	const sums = "SELECT count(*), sum(count_star_2), sum(sum_3) FROM groups"
	name := n.parse(sums).Tables[0]
	after := func(change string) Inputs {
		_, err := writer.Exec(ctx, change)
		require.NoError(t, err)
		_, err = m.Refresh(ctx, refresh.Request{Views: []string{"rare"}})
		require.NoError(t, err)
		at, err := n.cfg.Store.Snapshot(ctx)
		require.NoError(t, err)
		require.NoError(t, n.Warm(ctx, at))
		return Inputs{Views: at, Shadows: map[string]*shadow.View{name.Key(): m.Shadow(ctx, at.View("rare"), at)}}
	}
	first := after("INSERT INTO db.t VALUES (0, 1)")
	require.Equal(t, "[[10000 10001 10001]]", n.ask(sums, first))
	require.Len(t, n.home.idle, 1)
	id := -first.Views.View("rare").ID

	second := after("INSERT INTO db.t VALUES (1, 5), (-1, 7); DELETE FROM db.t WHERE k = 2")
	require.EqualValues(t, 4, n.home.copyOf(id).churn)
	third := after("DELETE FROM db.t WHERE k = -1; INSERT INTO db.t VALUES (2, 100)")
	require.EqualValues(t, 6, n.home.copyOf(id).churn, "patched, not loaded again")

	n.home.closeIdle(time.Now())
	require.Equal(t, "[[10000 10002 10105]]", n.ask(sums, third))
	require.Equal(t, "[[10000 10002 10012]]", n.ask(sums, second))
	require.Equal(t, "[[10000 10001 10001]]", n.ask(sums, first))
	s, err := n.open(ctx, n.parse(sums), first, answering)
	require.NoError(t, err)
	require.Contains(t, s.relations[relationName(name)], copyTable(id))
	s.close()

	// These small segments are merged, some with the removal of a group in them.
	for range 3 {
		require.Equal(t, "[[10001 10003 10108]]", n.ask(sums, after("INSERT INTO db.t VALUES (-2, 3)")))
		require.Equal(t, "[[10000 10002 10105]]", n.ask(sums, after("DELETE FROM db.t WHERE k = -2")))
	}
	require.EqualValues(t, 12, n.home.copyOf(id).churn)

	fourth := after("UPDATE db.t SET a = 2")
	require.Zero(t, n.home.copyOf(id).churn)
	require.Equal(t, "[[10000 10002 20004]]", n.ask(sums, fourth))
	require.Equal(t, "[[10000 10002 10105]]", n.ask(sums, third))

	_, err = m.Drop(ctx, ddl[2].(*ast.DropView))
	require.NoError(t, err)
	require.NotNil(t, (*n.home.held.Load())[id])
	n.ask(totals, Inputs{Views: n.change(map[int64]int64{1: 1})})
	require.Nil(t, (*n.home.held.Load())[id])
}
