package crash

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd"
	"github.com/mvd/mvd/internal/fault"
)

// place is where a segment lies.
type place struct {
	dir, pack    string
	offset, size int
}

// findSegment returns the first segment of a view under a JSON path of its record.
func findSegment(t *testing.T, dir, view, under string) place {
	t.Helper()
	found := onDatabase(t, dir, `SELECT printf('%s %d %d', value ->> 'pack', value ->> 'offset', value ->> 'size')
		FROM definitions d JOIN contents c USING (view_id), json_tree(CAST(c.record AS TEXT), ?)
		WHERE CAST(d.record AS TEXT) ->> 'name' LIKE ? AND path LIKE '%segments' AND type = 'object'`, under, view)
	require.NotEmpty(t, found)
	p := place{dir: dir}
	_, err := fmt.Sscan(found[0], &p.pack, &p.offset, &p.size)
	require.NoError(t, err)
	return p
}

// edit changes the bytes of the pack, be it a file or a row. Nil removes it.
func (p place) edit(t *testing.T, change func([]byte) []byte) {
	t.Helper()
	if strings.HasSuffix(p.pack, ".row") {
		data := change([]byte(onDatabase(t, p.dir, "DELETE FROM packs WHERE name = ? RETURNING data", p.pack)[0]))
		if data != nil {
			onDatabase(t, p.dir, "INSERT INTO packs VALUES (?, ?)", p.pack, data)
		}
		return
	}
	path := filepath.Join(p.dir, "segments", p.pack)
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	if data = change(data); data == nil {
		require.NoError(t, os.Remove(path))
	} else {
		require.NoError(t, os.WriteFile(path, data, 0o666))
	}
}

func (p place) flip(data []byte) []byte {
	data[p.offset+p.size/2] ^= 0x10
	return data
}

func (p place) cut(data []byte) []byte { return data[:p.offset+p.size/2] }

func (place) lose([]byte) []byte { return nil }

// once opens the directory for one script, as a command does.
func once(dir string) runner {
	return func(script string) ([]string, error) {
		db, err := mvd.Open(dir, mvd.WithThreads(2))
		if err != nil {
			return nil, err
		}
		rows, err := inProcess(db)(script)
		return rows, errors.Join(err, db.Close())
	}
}

func rebuilds(view string) string {
	return "SELECT count(*) FROM sys_mv_refresh_history WHERE status = 'Success' AND reason = 'state_damaged' AND mv_name = '" + view + "'"
}

// The table does not change, so only a query, in another process, can have seen the damage.
func TestDamagedRowsAreNeverServed(t *testing.T) {
	notes := views[0]
	for suffix, rows := range map[string]int{".row": 50, ".seg": 3000} {
		w := newWorkload(t, rows)
		command := once(w.dir)
		command.must(t, attach+notes.create())
		for i, harm := range []func(place, []byte) []byte{place.flip, place.cut, place.lose} {
			p := findSegment(t, w.dir, notes.name, "$.rows")
			require.Equal(t, suffix, filepath.Ext(p.pack))
			p.edit(t, func(data []byte) []byte { return harm(p, data) })
			_, err := notes.read(command)
			require.Equal(t, fault.DamagedState, fault.CodeOf(err), "%v", err)

			got := command.must(t, "REFRESH MATERIALIZED VIEW notes; SELECT * FROM notes UNION ALL SELECT -1, ("+rebuilds("notes")+")::text")
			slices.Sort(got)
			require.Equal(t, "-1,"+strconv.Itoa(i+1), got[0])
			require.True(t, slices.Equal(notes.expected(w.now), got[1:]))
			require.Empty(t, unneeded(t, w.dir))
		}
	}
}

func TestRefreshMeetsDamage(t *testing.T) {
	for _, c := range []struct {
		name, view, under string
		kept              int
	}{
		{"to its state", "running", "$.state", 1},                          // every key is read
		{"to the rows of the view that it reads", "notes", "$.rows", 2800}, // each MAX must be found again
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorkload(t, 3000)
			once(w.dir).must(t, attach+createAll())
			p := findSegment(t, w.dir, c.view, c.under)
			p.edit(t, p.flip)
			w.write(fmt.Sprint("DELETE FROM s.sales WHERE id >= ", c.kept))
			w.now.hi = c.kept
			run := openHere(t, w.dir)
			run.must(t, refreshAll)
			requireViews(t, run, w.now)
			require.Equal(t, []string{"1"}, run.must(t, rebuilds(c.view)))
		})
	}
}

// A change that has been merged into the rows is left in the log alone.
func TestDamagedLogIsDoneWithout(t *testing.T) {
	w := newWorkload(t, 6000)
	writer, reader := once(w.dir), openHere(t, w.dir)
	writer.must(t, attach+createAll())
	requireViews(t, reader, w.now)
	w.advance(100)
	writer.must(t, "REFRESH MATERIALIZED VIEW notes FULL")
	p := findSegment(t, w.dir, "notes", "$.log")
	p.edit(t, p.flip)
	writer.must(t, refreshAll)
	requireViews(t, reader, w.now)
	require.Equal(t, []string{"1"}, reader.must(t, rebuilds("stacked")))
	require.Equal(t, []string{"0"}, reader.must(t, rebuilds("notes")))
}

func TestServerRebuildsWhatIsDamaged(t *testing.T) {
	w := newWorkload(t, 3000)
	notes := views[0]
	once(w.dir).must(t, attach+"CREATE MATERIALIZED VIEW notes AUTO REFRESH YES AS "+notes.query)
	lost := findSegment(t, w.dir, "notes", "$.rows")
	lost.edit(t, lost.lose)
	s, observer := serveHere(t, w.dir), openHere(t, w.dir)
	observer.await(t, rebuilds("notes"), "1")

	conn, err := pgx.Connect(t.Context(), "postgres://mvd@"+s.SQLAddr()+"/mvd?sslmode=disable")
	require.NoError(t, err)
	defer func() { require.NoError(t, conn.Close(t.Context())) }()
	var count int
	// The server has the file mapped, so reading it is a fault of memory.
	require.NoError(t, os.Truncate(filepath.Join(w.dir, "segments", findSegment(t, w.dir, "notes", "$.rows").pack), 0))
	require.ErrorContains(t, conn.QueryRow(t.Context(), "SELECT count(note) FROM notes").Scan(&count), string(fault.DamagedState))
	observer.await(t, rebuilds("notes"), "2")
	require.NoError(t, conn.QueryRow(t.Context(), "SELECT count(note) FROM notes").Scan(&count))
	require.Len(t, notes.expected(w.now), count)
}
