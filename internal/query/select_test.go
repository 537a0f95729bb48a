package query

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/result"
	"github.com/mvd/mvd/internal/sqlparse"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// numbers is an engine with one view, v, of a column a. It starts with 0 to 9,999.
type numbers struct {
	*Engine
	t     *testing.T
	first *store.Snapshot
}

func newNumbers(t *testing.T) numbers {
	dir := t.TempDir()
	state, err := store.Open(dir)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, state.Close()) })
	n := numbers{Engine: New(Config{Store: state, Threads: 1}), t: t}
	t.Cleanup(n.Close)
	all := map[int64]int64{}
	for a := range int64(10_000) {
		all[a] = 1
	}
	n.first = n.change(all)
	return n
}

// change commits weights by value.
func (n numbers) change(weights map[int64]int64) *store.Snapshot {
	ctx, col := n.t.Context(), vector.New(vector.Of(vector.BigInt))
	tx, err := n.cfg.Store.Begin(ctx)
	require.NoError(n.t, err)
	defer tx.Close()
	v := store.View{Definition: &store.Definition{Name: "v"}}
	if old := tx.Snapshot().View("v"); old != nil {
		v = *old
	}
	v.Columns = []vector.Field{{Name: "a", Type: col.Type}}
	change := n.cfg.Store.NewChange(store.Sum)
	defer change.Discard()
	w := change.Writer()
	for a, weight := range weights {
		col.AppendInt(a)
		w.Add(vector.AppendRow(nil, []*vector.Vector{col}, col.Len()-1), nil, weight)
		v.RowCount += weight
	}
	sealed, err := change.Seal(ctx)
	require.NoError(n.t, err)
	v.Advance(v.Rows.With(sealed), sealed)
	tx.PutView(&v)
	require.NoError(n.t, tx.Commit(ctx))
	at, err := n.cfg.Store.Snapshot(ctx)
	require.NoError(n.t, err)
	return at
}

func (n numbers) parse(sql string) *ast.Query {
	statements, err := sqlparse.Parse(sql)
	require.NoError(n.t, err)
	return statements[0].(*ast.Query)
}

func (n numbers) start(sql string, in Inputs) *result.Rows {
	rows, err := n.Select(n.t.Context(), n.parse(sql), in)
	require.NoError(n.t, err)
	n.t.Cleanup(rows.Close)
	return rows
}

func (n numbers) ask(sql string, in Inputs) string {
	rows, err := n.start(sql, in).Text()
	require.NoError(n.t, err)
	return fmt.Sprint(rows)
}

const totals = "SELECT count(*), sum(a) FROM v"

func TestEveryVersionIsReadFromOneCopy(t *testing.T) {
	n := newNumbers(t)
	require.Equal(t, "[[10000 49995000]]", n.ask(totals, Inputs{Views: n.first}))
	second := n.change(map[int64]int64{5: -1, 7: 2, -100: 1})
	require.NoError(t, n.Warm(t.Context(), second))
	third := n.change(map[int64]int64{7: -1, 9: -1})
	require.NoError(t, n.Warm(t.Context(), third))
	id := third.View("v").ID
	require.Same(t, third.View("v"), (*n.home.held.Load())[id].view)
	require.EqualValues(t, 5, n.home.copyOf(id).churn, "patched, not loaded again")

	n.home.closeIdle(time.Now())
	require.Equal(t, "[[10000 49994893]]", n.ask(totals, Inputs{Views: third}))
	require.Equal(t, "[[10002 49994909]]", n.ask(totals, Inputs{Views: second}))
	require.Equal(t, "[[10000 49995000]]", n.ask(totals, Inputs{Views: n.first}))
	s, err := n.open(t.Context(), n.parse(totals), Inputs{Views: n.first}, answering)
	require.NoError(t, err)
	defer s.close()
	require.Contains(t, s.relations[relationName(ast.TableName{Name: "v"})], copyTable(id))
}

func TestWarmingGoesOnPastADamagedView(t *testing.T) {
	n := newNumbers(t)
	commit := func(views ...*store.View) *store.Snapshot {
		tx, err := n.cfg.Store.Begin(t.Context())
		require.NoError(t, err)
		for _, v := range views {
			tx.PutView(v)
		}
		require.NoError(t, tx.Commit(t.Context()))
		at, err := n.cfg.Store.Snapshot(t.Context())
		require.NoError(t, err)
		return at
	}
	twin, def := *n.first.View("v"), *n.first.View("v").Definition
	def.Name, twin.Definition, twin.ID = "w", &def, 0
	both := commit(&twin)
	require.Equal(t, "[[10000]]", n.ask("SELECT count(*) FROM v JOIN w USING (a)", Inputs{Views: both}))

	miscounted, sound := *both.View("v"), *both.View("w")
	miscounted.Advance(miscounted.Rows, nil)
	miscounted.RowCount++
	sound.Advance(sound.Rows, nil)
	later := commit(&miscounted, &sound)
	require.ErrorContains(t, n.Warm(t.Context(), later), `cannot read materialized view "v"`)
	require.Same(t, later.View("w"), (*n.home.held.Load())[sound.ID].view)
}

func TestOnlyCleanConnectionsAreKept(t *testing.T) {
	n := newNumbers(t)
	in := Inputs{Views: n.first}
	for sql, kept := range map[string]int{
		totals:                               1,
		"SELECT a FROM v":                    1,
		"SELECT setseed(0.5) FROM v LIMIT 1": 0,
		"SELECT now() FROM v LIMIT 1":        0,
		"SELECT 1 / a FROM v":                0,
		"SELECT b FROM v":                    0,
	} {
		n.ask(totals, in)
		if rows, err := n.Select(t.Context(), n.parse(sql), in); err == nil {
			_, _ = rows.Text() // some are meant to fail
		}
		require.Len(t, n.home.idle, kept, sql)
	}
}

func TestCopiesOutliveANewFolder(t *testing.T) {
	n := newNumbers(t)
	n.ask(totals, Inputs{Views: n.first})
	home := n.home
	s := &session{engine: n.Engine, files: []string{filepath.Join(t.TempDir(), "1.parquet")}}
	require.NoError(t, s.connect())
	s.close()
	n.ask(totals, Inputs{Views: n.first})
	require.NotSame(t, home, n.current)
	require.Same(t, home, n.home)
	require.Empty(t, *n.current.held.Load())
}

func TestResultCache(t *testing.T) {
	n := newNumbers(t)
	n.ask(totals, Inputs{Views: n.first})
	in := Inputs{Views: n.first, CacheResults: true}
	n.ask("SELECT random() FROM v LIMIT 1", in)
	n.ask("SELECT a FROM v", in)
	require.Zero(t, n.results.Len())
	n.ask(totals, in)
	reads := n.home.uses
	require.Equal(t, "[[10000 49995000]]", n.ask(totals, in))
	require.Equal(t, reads, n.home.uses)
	in.Views = n.change(map[int64]int64{1: 1})
	require.Equal(t, "[[10001 49995001]]", n.ask(totals, in))
}

func TestUnreadRowsHoldNoTurn(t *testing.T) {
	n := newNumbers(t)
	for range 2 + longShare {
		require.True(t, n.start("SELECT a FROM v, range(100)", Inputs{Views: n.first}).Next())
	}
	require.Equal(t, "[[10000 49995000]]", n.ask(totals, Inputs{Views: n.first}))
}

func TestLongQueriesMoveAside(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns, start := newTurns(1), time.Now()
		var running []func()
		for i := range 1 + longShare {
			done, err := turns.take(t.Context())
			require.NoError(t, err)
			require.Equal(t, time.Duration(i)*longAfter, time.Since(start))
			running = append(running, done)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		_, err := turns.take(ctx)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		for _, done := range running {
			done()
		}
		synctest.Wait()
		require.Zero(t, len(turns.short)+len(turns.long))
	})
}
