package mvd_test

import (
	"bytes"
	"context"
	"errors"
	"go/ast"
	"go/parser"
	"go/printer"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd"
)

// exportedAPI returns a line for each exported function, method, variable, type and field.
func exportedAPI(t *testing.T) (lines []string) {
	files := token.NewFileSet()
	text := func(node ast.Node) string {
		var b bytes.Buffer
		require.NoError(t, printer.Fprint(&b, files, node))
		return b.String()
	}
	paths, err := filepath.Glob("*.go")
	require.NoError(t, err)
	for _, path := range paths {
		file, err := parser.ParseFile(files, path, nil, 0)
		require.NoError(t, err)
		if strings.HasSuffix(path, "_test.go") || !ast.FileExports(file) {
			continue
		}
		ast.Inspect(file, func(node ast.Node) bool {
			switch n := node.(type) {
			case *ast.FuncDecl:
				n.Body = nil
				lines = append(lines, text(n))
			case *ast.ValueSpec:
				for _, name := range n.Names {
					lines = append(lines, "value "+name.Name)
				}
			case *ast.TypeSpec:
				s, ok := n.Type.(*ast.StructType)
				if !ok {
					lines = append(lines, "type "+text(n))
					break
				}
				lines = append(lines, "type "+n.Name.Name+" struct")
				for _, field := range s.Fields.List {
					require.NotEmpty(t, field.Names, "%s embeds %s, and so exports its methods", n.Name, text(field.Type))
					for _, name := range field.Names {
						lines = append(lines, "field "+n.Name.Name+"."+name.Name+" "+text(field.Type))
					}
				}
			default:
				return true
			}
			return false
		})
	}
	slices.Sort(lines)
	return lines
}

func TestExportedAPIIsTheListedOne(t *testing.T) {
	listed, err := os.ReadFile("testdata/api.txt")
	require.NoError(t, err)
	api := strings.Join(exportedAPI(t), "\n") + "\n"
	require.Equal(t, string(listed), api, "A line may be added to testdata/api.txt, and is then permanent. None may change or go.")
	for _, mention := range regexp.MustCompile(`\b([a-z]\w*)\.[A-Z]`).FindAllStringSubmatch(api, -1) {
		require.Contains(t, []string{"context", "iter", "time"}, mention[1], "the API may name only the standard library's types")
	}
}

func openEmpty(t *testing.T) *mvd.DB {
	db, err := mvd.Open(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

func TestErrorsCanBeInspected(t *testing.T) {
	db, ctx := openEmpty(t), t.Context()
	described := func(err error) *mvd.Error {
		t.Helper()
		e, ok := errors.AsType[*mvd.Error](err)
		require.True(t, ok, "%T: %[1]v", err)
		return e
	}
	e := described(db.Exec(ctx, "SELECT 'é'; SELECT lenght('a')"))
	require.Equal(t, []any{"42883", 20}, []any{e.SQLState, e.Position})
	require.Contains(t, e.Hint, "length")

	canceled, cancel := context.WithCancel(ctx)
	cancel()
	_, stopped := db.Views(canceled)
	require.ErrorIs(t, stopped, context.Canceled)
	_, refreshing := db.Refresh(ctx, mvd.RefreshOptions{Views: []string{"missing"}})
	for _, unclear := range []mvd.RefreshOptions{{Full: true}, {All: true, Views: []string{"missing"}}} {
		_, err := db.Refresh(ctx, unclear)
		require.ErrorContains(t, err, "either Views or All")
	}
	_, verifying := db.Verify(ctx, "missing")
	_, diffing := db.Changes(ctx, "missing", mvd.SnapshotRange{})
	_, binding := db.Query(ctx, "SELECT $1", struct{}{})
	_, opening := mvd.Open("api_test.go")
	rows, err := db.Query(ctx, "SELECT 'a'")
	require.NoError(t, err)
	require.True(t, rows.Next())
	scanning := rows.Scan(new(int))
	require.NoError(t, db.Close())
	closed := db.Exec(ctx, "SELECT 1")
	require.ErrorIs(t, closed, mvd.ErrClosed)

	var states []string
	for _, err := range []error{stopped, refreshing, verifying, diffing, binding, opening, scanning, closed} {
		states = append(states, described(err).SQLState)
	}
	require.Equal(t, []string{"57014", "42P01", "42P01", "42P01", "22023", "58030", "42804", "57P01"}, states)
}

func TestQueryTakesArguments(t *testing.T) {
	db := openEmpty(t)
	when := time.Date(2026, 1, 2, 0, 30, 0, 5000, time.FixedZone("", 3600))
	for _, c := range []struct {
		expression string
		arg        any
		want       string
	}{
		{"$1", "it's'; --", "it's'; --"},
		{"$1::bigint + 1", int64(1) << 60, "1152921504606846977"},
		{"$1::double", 0.1, "0.1"},
		{"$1::decimal(12,2)", 1234567.5, "1234567.50"},
		{"$1::bigint", 2e6, "2000000"},
		{"NOT $1", true, "false"},
		{"$1::int IS NULL", nil, "true"},
		{"hex($1::blob)", []byte{0, '\\', 255}, "005CFF"},
		{"$1 = 'east'", []byte("east"), "true"},
		{"$1::timestamp", when, "2026-01-01 23:30:00.000005"},
		{"$1::timestamptz", when, "2026-01-01 23:30:00.000005+00"},
		{"$1::date", when, "2026-01-01"},
	} {
		rows, err := db.Query(t.Context(), "SELECT "+c.expression, c.arg)
		require.NoError(t, err, c.expression)
		var got string
		require.True(t, rows.Next(), c.expression)
		require.NoError(t, errors.Join(rows.Scan(&got), rows.Close()))
		require.Equal(t, c.want, got, c.expression)
	}
	_, err := db.Query(t.Context(), "SELECT $1", 1, 2)
	require.ErrorContains(t, err, "was given 2")
}
