package main

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/backup"
	"github.com/mvd/mvd/internal/store"
)

// treeOf returns everything under dir, with its mode, time and contents.
func treeOf(t *testing.T, dir string) map[string]string {
	tree := map[string]string{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		require.NoError(t, err)
		info, err := entry.Info()
		require.NoError(t, err)
		data, _ := os.ReadFile(path) // a folder has none
		tree[path] = fmt.Sprintf("%v %v %x", info.Mode(), info.ModTime(), sha256.Sum256(data))
		return nil
	}))
	return tree
}

func namesIn(t *testing.T, dir string) (names []string) {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestBackupRestores(t *testing.T) {
	s, dest := newShop(t), filepath.Join(t.TempDir(), "it's a copy?")
	s.prints("user", "token", "airflow")
	s.prints("sql", "-c", "CREATE MATERIALIZED VIEW lake.total USING ICEBERG AS SELECT sum(n) AS n FROM lake.sales; SELECT max(n) FROM lake.sales")
	s.prints("sandbox", "-c", "INSERT INTO shop.sales VALUES ('west', 10)")
	s.prints("backup", dest+"/")
	require.Equal(t, []string{"BACKUP", "mvd.db", "mvd.yaml", "query-log", "sandbox", "segments"}, namesIn(t, dest))
	for _, name := range []string{".", "mvd.db", "mvd.yaml"} {
		info, err := os.Stat(filepath.Join(dest, name))
		require.NoError(t, err)
		require.Zero(t, info.Mode().Perm()&0o077, name)
	}

	require.NoError(t, os.RemoveAll(s.dir))
	require.NoError(t, os.CopyFS(s.dir, os.DirFS(dest)))
	require.NoError(t, os.Remove(filepath.Join(s.dir, "BACKUP")))
	s.prints("sandbox", "-c", "DELETE FROM shop.sales WHERE n = 1")
	_, notices := s.exits(0, "refresh", "--all")
	require.Equal(t, 2, strings.Count(notices, "incremental refresh"), notices)
	s.prints("verify")
	require.Equal(t, "n\n17\n", s.prints("sql", "--format", "csv", "-c", "SELECT * FROM lake.total"))
	require.Contains(t, s.prints("user", "list"), "airflow")
	require.Contains(t, s.prints("history", "totals"), "(2 rows)")
}

func TestABackupLeavesTheOriginalsLakeAlone(t *testing.T) {
	s, dest, lake := newShop(t), filepath.Join(t.TempDir(), "copy"), t.TempDir()
	s.prints("--dir", lake, "sandbox", "-c", "CREATE DATABASE far; CREATE TABLE far.t (n int); INSERT INTO far.t VALUES (1)")
	s.prints("sql", "-c", `CREATE EXTERNAL SCHEMA far FROM ICEBERG CATALOG 'sandbox' DATABASE 'far'
			PROPERTIES ('type' = 'sql', 'uri' = 'sqlite:///`+lake+`/sandbox/catalog.db', 'warehouse' = '`+lake+`/sandbox/warehouse');
		CREATE MATERIALIZED VIEW far.total USING ICEBERG AS SELECT sum(n) AS n FROM far.t;
		CREATE MATERIALIZED VIEW pinned WITH (pin_snapshots = true) AS SELECT max(n) AS n FROM far.t`)
	s.prints("backup", dest)
	s.prints("--dir", lake, "sandbox", "-c", "INSERT INTO far.t VALUES (2)")
	original, far := treeOf(t, s.dir), treeOf(t, lake)

	t.Setenv("MVD_DIR", dest)
	_, notices := s.exits(0, "refresh", "pinned")
	require.Contains(t, notices, "incremental refresh")
	require.Contains(t, s.fails(exitFailure, "refresh", "total"), "is a backup")
	require.Equal(t, "n\n3\n", s.prints("sql", "--format", "csv", "-c", "SELECT * FROM total"))
	require.Contains(t, s.fails(exitFailure, "sql", "-c", "CREATE MATERIALIZED VIEW far.more USING ICEBERG AS SELECT n FROM far.t"), "is a backup")
	s.prints("sql", "-c", "DROP MATERIALIZED VIEW total PURGE; DROP MATERIALIZED VIEW pinned")
	for _, change := range []string{
		"INSERT INTO shop.sales VALUES ('x', 1)", "DELETE FROM shop.sales", "UPDATE shop.sales SET n = 0", "VACUUM shop.sales",
		"OPTIMIZE shop.sales", "OPTIMIZE shop.sales REWRITE MANIFESTS", "ALTER TABLE shop.sales ADD COLUMN c int",
		"MERGE INTO shop.sales t USING (VALUES (1)) s(n) ON t.n = s.n WHEN MATCHED THEN DELETE",
	} {
		require.Contains(t, s.fails(exitFailure, "sandbox", "-c", change), "this one is a copy")
	}
	s.prints("sandbox", "-c", "CREATE TABLE shop.own AS SELECT * FROM shop.sales; DELETE FROM shop.own; DROP DATABASE shop CASCADE")
	require.Equal(t, original, treeOf(t, s.dir))
	require.Equal(t, far, treeOf(t, lake))
}

func TestAFailedBackupLeavesNothing(t *testing.T) {
	s, place := newShop(t), t.TempDir()
	s.prints("sql", "-c", "CREATE MATERIALIZED VIEW wide AS SELECT region, repeat(region, 200000) AS text FROM lake.sales")
	dest, link := filepath.Join(place, "copy"), filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(filepath.Join(s.dir, "sandbox"), link))
	require.Contains(t, s.fails(exitFailure, "backup", place), "already exists")
	require.Contains(t, s.fails(exitFailure, "backup", ""), "has no name")
	require.Contains(t, s.fails(exitFailure, "backup", filepath.Join(link, "copy")), "inside the state directory")
	require.Contains(t, s.fails(exitFailure, "backup", filepath.Join(dest, "deeper")), "folder exists")
	require.Contains(t, s.fails(exitFailure, "--dir", filepath.Join(place, "typo"), "backup", dest), "not a state directory")

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := backup.Make(ended, s.dir, dest, 0)
	require.ErrorIs(t, err, context.Canceled)

	// A limit on the size of files stands in for a disk that fills.
	var usual syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: usual.Max}))
	_, err = backup.Make(t.Context(), s.dir, dest, 0)
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
	require.ErrorIs(t, err, syscall.EFBIG)

	packs, err := filepath.Glob(filepath.Join(s.dir, "segments", "*"))
	require.NoError(t, err)
	data, err := os.ReadFile(packs[0])
	require.NoError(t, err)
	data[len(data)/2]++
	require.NoError(t, os.WriteFile(packs[0], data, 0o666))
	require.Contains(t, s.fails(exitFailure, "backup", dest), "the state of wide is damaged")
	require.Empty(t, namesIn(t, place))

	s.prints("refresh", "--full", "wide")
	s.prints("backup", dest)
	s.prints("--dir", dest, "verify")
}

// Each refresh replaces the view's segment files, and each VACUUM removes the table's.
func TestBackupBesideCommits(t *testing.T) {
	s := newShop(t)
	s.prints("sql", "-c", "CREATE MATERIALIZED VIEW wide AS SELECT n, repeat(region, 20000) AS text FROM lake.sales")
	written := make(chan struct{})
	go func() {
		defer close(written)
		for range 4 {
			s.prints("sandbox", "-c", "UPDATE shop.sales SET n = n + 1; VACUUM shop.sales")
			s.prints("refresh", "--all")
		}
	}()
	var copies []string
	for writing := true; writing; {
		copies = append(copies, filepath.Join(t.TempDir(), "copy"))
		s.prints("backup", copies[len(copies)-1])
		select {
		case <-written:
			writing = false
		case <-time.After(100 * time.Millisecond):
		}
	}
	for i := 0; i < len(copies); i += 1 + len(copies)/4 {
		require.NoError(t, os.RemoveAll(s.dir))
		require.NoError(t, os.Rename(copies[i], s.dir))
		require.Equal(t, "same\ntrue\n", s.prints("sql", "--format", "csv", "-c",
			"SELECT (SELECT sum(10 / n) FROM wide) = (SELECT sum(sum) FROM totals) AS same"))
		s.prints("refresh", "--all")
		s.prints("verify")
	}
}

func TestEveryCommandRefusesANewerFormat(t *testing.T) {
	s := newShell(t)
	s.stdin = "a password\n"
	s.prints("sql", "-c", "SELECT 1")
	db, err := sql.Open("sqlite3", filepath.Join(s.dir, "mvd.db"))
	require.NoError(t, err)
	_, err = db.Exec(fmt.Sprint("PRAGMA user_version = ", store.Format+1))
	require.NoError(t, errors.Join(err, db.Close()))
	before := treeOf(t, s.dir)

	arguments := map[string][]string{
		"sql": {"-c", "SELECT 1"}, "sandbox": {"-c", "CREATE DATABASE d"}, "refresh": {"--all"}, "explain": {"v"},
		"changes": {"s.t", "--from", "0"}, "backup": {filepath.Join(t.TempDir(), "copy")}, "add": {"u"}, "token": {"u"}, "remove": {"u"},
		"serve": {"--sql-addr", "127.0.0.1:0", "--http-addr", "127.0.0.1:0"},
	}
	var try func(cmd *cobra.Command)
	try = func(cmd *cobra.Command) {
		for _, sub := range cmd.Commands() {
			if !slices.Contains([]string{"demo", "worker", "version", "completion"}, sub.Name()) { // they use no directory that exists
				try(sub)
			}
		}
		if !cmd.HasSubCommands() {
			line := append(strings.Fields(cmd.CommandPath())[1:], arguments[cmd.Name()]...)
			require.Contains(t, s.fails(exitFailure, line...), "Use the newer mvd", line)
			require.Equal(t, before, treeOf(t, s.dir), line)
		}
	}
	try(new(app).rootCommand())
}
