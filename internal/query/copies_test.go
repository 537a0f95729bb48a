package query

import (
	"cmp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/duck"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

func TestCopiesKeepWithinTheirBudget(t *testing.T) {
	dir := t.TempDir()
	state, err := store.Open(dir)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, state.Close()) })
	e := New(Config{Store: state, Memory: 40 << 20})
	t.Cleanup(e.Close)
	view := func(id, rows int64) *store.View {
		change, col := state.NewChange(store.Sum), vector.New(vector.Of(vector.BigInt))
		t.Cleanup(change.Discard)
		col.AppendInt(id)
		change.Writer().Add(vector.AppendRow(nil, []*vector.Vector{col}, 0), nil, rows)
		v := &store.View{Definition: &store.Definition{}}
		v.ID = id
		v.Columns, v.RowCount = []vector.Field{{Name: "a", Type: col.Type}}, rows
		v.Rows, err = change.Seal(t.Context())
		require.NoError(t, err)
		return v
	}
	open := func(v *store.View) *session {
		s := &session{engine: e, why: answering, relations: map[string]string{}, views: map[string]*version{"v": viewVersion(v)}}
		require.NoError(t, s.connect())
		t.Cleanup(s.close)
		require.NoError(t, s.useCopies(t.Context(), &store.Snapshot{}))
		return s
	}
	value := func(s *session, sql string) string {
		rows, err := s.conn.Text(t.Context(), sql)
		require.NoError(t, err)
		return rows[0][0]
	}
	check := func(s *session, v *store.View) {
		from := cmp.Or(s.relations["v"], "FROM "+duck.Ident(s.pathOf("v")...))
		require.Equal(t, strconv.FormatInt(v.ID*v.RowCount, 10), value(s, "SELECT sum(a) FROM ("+from+")"))
	}
	copiesAfter := func(v *store.View) string {
		s := open(v)
		check(s, v)
		return value(s, "SELECT string_agg(table_name, ' ' ORDER BY table_name) FROM duckdb_tables()")
	}
	const twoFit = 400_000
	first, second := view(1, twoFit), view(2, twoFit)
	reading := open(second)
	require.Equal(t, "view_1 view_2", copiesAfter(first))
	require.Equal(t, "view_1 view_3", copiesAfter(view(3, twoFit)))
	check(reading, second)
	require.Equal(t, "view_1 view_3", copiesAfter(view(4, 3*twoFit)), "too large to copy")
	require.Equal(t, "view_2 view_3", copiesAfter(second))

	_, err = reading.conn.Text(t.Context(), "SELECT len(list(range)) FROM range(20000000)")
	require.Equal(t, fault.LimitExceeded, fault.CodeOf(err))
	require.Contains(t, fault.Render(err), "--memory-limit")
}
