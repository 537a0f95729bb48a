package refresh_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/query"
	"github.com/mvd/mvd/internal/refresh"
	"github.com/mvd/mvd/internal/sandbox"
	"github.com/mvd/mvd/internal/sqlparse"
	"github.com/mvd/mvd/internal/store"
)

// BenchmarkChoose times a refresh up to the point where its plans would run: 34
// views over 20 tables, of which one has 100 snapshots and has just been appended to.
func BenchmarkChoose(b *testing.B) {
	for _, files := range []int{10, 1000, 10000} {
		b.Run(fmt.Sprint(files, " files"), func(b *testing.B) { benchmarkChoose(b, files) })
	}
}

func benchmarkChoose(b *testing.B, files int) {
	ctx, dir := b.Context(), b.TempDir()
	box, err := sandbox.Open(filepath.Join(dir, "sandbox"))
	require.NoError(b, err)
	defer func() { require.NoError(b, box.Close()) }()
	write := func(format string, args ...any) {
		_, err := box.Exec(ctx, fmt.Sprintf(format, args...))
		require.NoError(b, err)
	}
	var columns strings.Builder
	for i := range 22 {
		fmt.Fprintf(&columns, ", c%d int", i)
	}
	write("CREATE DATABASE db; CREATE TABLE db.facts (k int%s) PARTITIONED BY (k)", &columns)
	write("INSERT INTO db.facts (k) SELECT range::int FROM range(%d)", files)
	for i := range 19 {
		write("CREATE TABLE db.d%d (k int%s); INSERT INTO db.d%[1]d (k) VALUES (1)", i, &columns)
	}
	const appendRows = "INSERT INTO db.facts (k, c0) SELECT 1, range::int FROM range(1000)"
	for range 100 {
		write(appendRows)
	}
	s, err := store.Open(dir)
	require.NoError(b, err)
	defer func() { require.NoError(b, s.Close()) }()
	duck := query.New(query.Config{Store: s})
	defer duck.Close()
	start := func() *refresh.Manager {
		l := lake.New(lake.Config{SandboxDir: filepath.Join(dir, "sandbox")})
		b.Cleanup(func() { require.NoError(b, l.Close()) })
		return refresh.New(refresh.Config{Store: s, Lake: l, Recomputer: duck})
	}
	m := start()
	parse := func(text string) ast.Statement {
		parsed, err := sqlparse.Parse(text)
		require.NoError(b, err)
		return parsed[0]
	}
	require.NoError(b, m.CreateSchema(ctx, parse("CREATE EXTERNAL SCHEMA lake FROM ICEBERG CATALOG 'sandbox' DATABASE 'db'").(*ast.CreateSchema)))
	for i := range 34 {
		_, _, err := m.Create(ctx, parse(fmt.Sprintf(`CREATE MATERIALIZED VIEW v%d AS SELECT x.c1, y.c2, SUM(f.c3), AVG(f.c4), COUNT(*)
			FROM lake.facts f JOIN lake.d%d x ON x.k = f.c0 JOIN lake.d%d y ON y.k = f.c1 GROUP BY 1, 2`, i, i%19, (i+7)%19)).(*ast.CreateView), nil)
		require.NoError(b, err)
	}
	for _, cold := range []bool{false, true} {
		b.Run(map[bool]string{false: "warm", true: "cold"}[cold], func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				_, err := m.Refresh(ctx, refresh.Request{All: true})
				require.NoError(b, err)
				write(appendRows)
				timed := m
				if cold {
					timed = start()
				}
				b.StartTimer()
				require.NoError(b, timed.ChooseAll(ctx))
			}
		})
	}
}
