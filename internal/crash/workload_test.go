package crash

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/sandbox"
)

// span is the contents of the table s.sales: a row for each id from lo up to hi.
type span struct{ lo, hi int }

const saleColumns = "i, i % 7, i // 4, i * 7919 % 1000, repeat('n' || i, 12)"

type sale struct {
	id, shop, basket, amount int
	note                     string
}

func (s span) sales() (all []sale) {
	for i := s.lo; i < s.hi; i++ {
		all = append(all, sale{i, i % 7, i / 4, i * 7919 % 1000, strings.Repeat(fmt.Sprint("n", i), 12)})
	}
	return all
}

// view is a SELECT, and the same in Go.
type view struct {
	name, query string
	model       func([]sale) []string
}

func (v view) create() string { return "CREATE MATERIALIZED VIEW " + v.name + " AS " + v.query + ";" }

// expected returns the view's rows, sorted, when the table holds s.
func (v view) expected(s span) []string { return slices.Sorted(slices.Values(v.model(s.sales()))) }

// read returns the rows that the view has, sorted.
func (v view) read(run runner) ([]string, error) {
	rows, err := run("SELECT * FROM " + v.name)
	slices.Sort(rows)
	return rows, err
}

// views have rows alone, groups, sorted state, and a view as their source.
// From 2,000 rows on, a change needs a pack file.
var views = []view{
	{"notes", "SELECT id, note FROM s.sales WHERE id % 5 <> 0", func(sales []sale) (rows []string) {
		for _, s := range sales {
			if s.id%5 != 0 {
				rows = append(rows, fmt.Sprintf("%d,%s", s.id, s.note))
			}
		}
		return rows
	}},
	{"shops", "SELECT shop, count(*) AS n, sum(amount) AS total, min(id) AS oldest FROM s.sales GROUP BY shop", func(sales []sale) (rows []string) {
		for shop, group := range groupBy(sales, func(s sale) int { return s.shop }) {
			rows = append(rows, fmt.Sprintf("%d,%d,%d,%d", shop, len(group), total(group), group[0].id))
		}
		return rows
	}},
	{"running", "SELECT id, sum(amount) OVER (PARTITION BY basket ORDER BY id) AS so_far FROM s.sales", func(sales []sale) (rows []string) {
		for _, group := range groupBy(sales, func(s sale) int { return s.basket }) {
			for i, s := range group {
				rows = append(rows, fmt.Sprintf("%d,%d", s.id, total(group[:i+1])))
			}
		}
		return rows
	}},
	{"stacked", "SELECT id % 5 AS kind, count(*) AS n, max(id) AS newest FROM notes GROUP BY 1", func(sales []sale) (rows []string) {
		for kind, group := range groupBy(sales, func(s sale) int { return s.id % 5 }) {
			if kind != 0 {
				rows = append(rows, fmt.Sprintf("%d,%d,%d", kind, len(group), group[len(group)-1].id))
			}
		}
		return rows
	}},
}

func groupBy(sales []sale, key func(sale) int) map[int][]sale {
	groups := map[int][]sale{}
	for _, s := range sales {
		groups[key(s)] = append(groups[key(s)], s)
	}
	return groups
}

func total(sales []sale) (sum int) {
	for _, s := range sales {
		sum += s.amount
	}
	return sum
}

const (
	attach     = "CREATE EXTERNAL SCHEMA IF NOT EXISTS s FROM ICEBERG CATALOG 'sandbox' DATABASE 's';"
	refreshAll = "REFRESH MATERIALIZED VIEW notes, shops, running, stacked;"
)

func createAll() (script string) {
	for _, v := range views {
		script += v.create()
	}
	return script
}

// workload is a state directory that holds only a practice lake, and the writer of its table.
type workload struct {
	t    testing.TB
	dir  string
	lake *sandbox.Lake
	now  span
}

func newWorkload(t testing.TB, rows int) *workload {
	t.Helper()
	w := &workload{t: t, dir: t.TempDir()}
	var err error
	w.lake, err = sandbox.Open(filepath.Join(w.dir, "sandbox"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, w.lake.Close()) })
	w.write("CREATE DATABASE s; CREATE TABLE s.sales (id bigint, shop int, basket bigint, amount bigint, note string)")
	w.insert(rows)
	return w
}

func (w *workload) write(script string) {
	w.t.Helper()
	_, err := w.lake.Exec(w.t.Context(), script)
	require.NoError(w.t, err)
}

// insert adds n rows in one commit.
func (w *workload) insert(n int) {
	w.write(fmt.Sprintf("INSERT INTO s.sales SELECT %s FROM range(%d, %d) r(i)", saleColumns, w.now.hi, w.now.hi+n))
	w.now.hi += n
}

// advance adds n rows, and then deletes the n oldest.
func (w *workload) advance(n int) {
	w.insert(n)
	w.now.lo += n
	w.write(fmt.Sprintf("DELETE FROM s.sales WHERE id < %d", w.now.lo))
}

// requireViews checks that every view holds the rows of s.
func requireViews(t testing.TB, run runner, s span) {
	t.Helper()
	for _, v := range views {
		rows, err := v.read(run)
		require.NoError(t, err, v.name)
		require.True(t, slices.Equal(v.expected(s), rows), "%s has %d rows, which are not those of %v", v.name, len(rows), s)
	}
}
