//go:build integration

package integration

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/duck"
	"github.com/mvd/mvd/internal/lake/write"
	"github.com/mvd/mvd/internal/sqlparse"
	"github.com/mvd/mvd/internal/vector"
)

// benchmarkViews returns the statements that create the benchmark's views.
func benchmarkViews(t *testing.T) (views []*ast.CreateView) {
	script, err := os.ReadFile("../bench/tpcds/views.sql")
	require.NoError(t, err)
	statements, err := sqlparse.Parse(string(script))
	require.NoError(t, err)
	for _, statement := range statements {
		views = append(views, statement.(*ast.CreateView))
	}
	require.Len(t, views, 34)
	return views
}

// repeated names the tables whose rows are loaded several times, under new order numbers.
// That makes the returns too many for a dimension, so that both sides of their joins are partitioned.
var repeated = map[string]struct {
	number string
	times  int
}{
	"store_sales":   {"ss_ticket_number", 3},
	"store_returns": {"sr_ticket_number", 20},
	"web_sales":     {"ws_order_number", 3},
	"web_returns":   {"wr_order_number", 80},
}

// loadTPCDS puts the tables that the views read into the user's sandbox, at scale 0.01.
func (u *user) loadTPCDS(views []*ast.CreateView) {
	t, ctx := u.t, u.t.Context()
	db, err := duck.Open(duck.Config{TempDir: t.TempDir()})
	require.NoError(t, err)
	defer db.Close()
	conn, err := db.Connect()
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.Exec(ctx, "CALL dsdgen(sf = 0.01)"))

	lake, err := write.OpenLocal(filepath.Join(u.dir, "sandbox"))
	require.NoError(t, err)
	defer func() { require.NoError(t, lake.Close()) }()
	require.NoError(t, lake.CreateNamespace(ctx, "tpcds"))
	var names []string
	for _, view := range views {
		for _, table := range view.Query.Tables {
			names = append(names, table.Name)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		query := "SELECT * FROM " + name
		if r, ok := repeated[name]; ok {
			query = fmt.Sprintf("SELECT t.* REPLACE (%s + 1000000 * i AS %[1]s) FROM %s t, range(%d) r(i)", r.number, name, r.times)
		}
		fields, err := conn.Describe(ctx, query)
		require.NoError(t, err)
		table, err := lake.CreateTable(ctx, "tpcds", name, write.Definition{Fields: fields, Properties: map[string]string{"format-version": "3"}})
		require.NoError(t, err)
		change := table.Begin(write.Options{RowsPerFile: 20_000, RowsPerRowGroup: 10_000})
		require.NoError(t, conn.Each(ctx, query, func(b *vector.Batch) error { return change.Append(ctx, b.Cols, b.Len) }))
		require.NoError(t, change.Commit(ctx))
	}
}

// copySandbox copies the files that are new in the user's sandbox to a Hadoop warehouse.
func (u *user) copySandbox(to bucket, warehouse string) {
	root, there := filepath.Join(u.dir, "sandbox", "warehouse"), to.keys(warehouse)
	require.NoError(u.t, fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		key := warehouse + "/" + strings.Replace(path, ".db/", "/", 1)
		if err != nil || entry.IsDir() || slices.Contains(there, key) {
			return err
		}
		content, err := os.ReadFile(filepath.Join(root, path))
		if err == nil {
			to.put(key, content)
		}
		return err
	}))
}
