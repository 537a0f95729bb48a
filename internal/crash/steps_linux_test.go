package crash

import (
	"crypto/md5"
	"database/sql"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd"
)

var (
	everyPoint = flag.Bool("every-point", false, "try every point at which the disk can fail, instead of a sample")
	pointSeed  = flag.Uint64("point-seed", 1, "the seed that picks the sample of points, and the writes that a power loss drops")
)

// sample returns some of the numbers below n, or with -every-point all.
func sample(n, some int) []int {
	picked := rand.New(rand.NewPCG(*pointSeed, uint64(n))).Perm(n)
	if !*everyPoint {
		picked = picked[:min(some, n)]
	}
	slices.Sort(picked)
	return picked
}

// wide needs a pack file for a hundred rows. Its model gives a digest in place of the text.
var wide = view{"wide", "SELECT id, repeat(note, 40) AS body FROM s.sales", func(sales []sale) (rows []string) {
	for _, s := range sales {
		rows = append(rows, fmt.Sprintf("%d,%x", s.id, md5.Sum([]byte(strings.Repeat(s.note, 40)))))
	}
	return rows
}}

var (
	diskViews = []view{wide, views[1]}
	diskReads = map[string]string{"wide": "SELECT id, md5(body) FROM wide", "shops": "SELECT * FROM shops"}
)

const (
	refreshBoth = "REFRESH MATERIALIZED VIEW wide, shops;"
	dropBoth    = "DROP MATERIALIZED VIEW IF EXISTS wide; DROP MATERIALIZED VIEW IF EXISTS shops;"
	openOnly    = "SHOW mv_enable_aqmv_for_session;"
	// stateDir has two folders to make.
	stateDir = "new/state"
)

// holding gives the version of the table that each view holds. A view that does not exist has no entry.
type holding map[string]int

// step is a part of a directory's life. It starts closed, and the disk is sound during the prelude.
type step struct {
	name            string
	table           int // the version that the table has
	prelude, script string
	before, after   holding
}

// image is the contents of a tree of files. A folder's path ends in a slash.
type image map[string]string

func readImage(t *testing.T, root string) image {
	t.Helper()
	im := image{}
	tree := os.DirFS(root)
	require.NoError(t, fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		} else if entry.IsDir() {
			im[path+"/"] = ""
			return nil
		}
		data, err := fs.ReadFile(tree, path)
		im[path] = string(data)
		return err
	}))
	return im
}

// writeTo replaces all that root holds.
func (im image) writeTo(t *testing.T, root string) {
	t.Helper()
	require.NoError(t, os.RemoveAll(filepath.Join(root, filepath.Dir(stateDir))))
	for _, path := range slices.Sorted(maps.Keys(im)) {
		if strings.HasSuffix(path, "/") {
			require.NoError(t, os.Mkdir(filepath.Join(root, path), 0o777))
		} else {
			require.NoError(t, os.WriteFile(filepath.Join(root, path), []byte(im[path]), 0o666))
		}
	}
}

// rig is an intercepted child, and a table outside its disk that can be set to any of its versions.
type rig struct {
	*interceptor
	attach   string
	catalog  *sql.DB
	metadata []string // by version
	expected map[string][][]string
	scratch  string
}

func newRig(t *testing.T) *rig {
	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	r := &rig{interceptor: intercept(t, root, filepath.Join(root, stateDir)), scratch: t.TempDir(), expected: map[string][][]string{}}
	w := newWorkload(t, 150)
	path := filepath.Join(w.dir, "sandbox", "catalog.db")
	r.attach = fmt.Sprintf("CREATE EXTERNAL SCHEMA IF NOT EXISTS s FROM ICEBERG CATALOG 'sandbox' DATABASE 's' PROPERTIES ('type' = 'sql', 'uri' = 'sqlite:///%s');", path)
	r.catalog, err = sql.Open("sqlite3", path+"?_synchronous=OFF")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, r.catalog.Close()) })
	for _, change := range []func(){func() {}, func() { w.insert(80) }, func() { w.advance(50) }, func() { w.insert(3) }, func() { w.advance(2) }} {
		change()
		var location string
		require.NoError(t, r.catalog.QueryRow("SELECT metadata_location FROM iceberg_tables").Scan(&location))
		r.metadata = append(r.metadata, location)
		for _, v := range diskViews {
			r.expected[v.name] = append(r.expected[v.name], v.expected(w.now))
		}
	}
	return r
}

func (r *rig) steps() []step {
	both := func(version int) holding { return holding{"wide": version, "shops": version} }
	return []step{
		{"create", 0, "", r.attach + wide.create() + views[1].create(), holding{}, both(0)},
		{"open", 0, "", diskReads["wide"], both(0), both(0)},
		{"refresh", 1, openOnly, refreshBoth, both(0), both(1)},
		{"merge", 2, openOnly, refreshBoth, both(1), both(2)},
		{"close", 3, refreshBoth, closeDirectory, both(3), both(3)},
		{"drop", 3, openOnly, dropBoth, both(3), holding{}},
	}
}

func (r *rig) setTable(t *testing.T, version int) {
	_, err := r.catalog.Exec("UPDATE iceberg_tables SET metadata_location = ?", r.metadata[version])
	require.NoError(t, err)
}

func (r *rig) must(t *testing.T, script string) []string {
	t.Helper()
	return runner(r.run).must(t, script)
}

// begin takes the child to the start of a step's script.
func (r *rig) begin(t *testing.T, s step, start image) {
	r.setJudge(nil)
	r.must(t, closeDirectory)
	start.writeTo(t, r.root)
	if r.setTable(t, s.table); s.prelude != "" {
		r.must(t, s.prelude)
	}
}

// eachStep calls try for each step, with the disk before it and the calls that it makes when nothing fails.
func (r *rig) eachStep(t *testing.T, try func(t *testing.T, s step, start image, calls []call)) {
	start := image{}
	for _, s := range r.steps() {
		r.begin(t, s, start)
		var calls []call
		r.setJudge(func(c call) verdict {
			calls = append(calls, c)
			return verdict{}
		})
		r.must(t, s.script)
		r.setJudge(nil)
		r.must(t, closeDirectory)
		end := readImage(t, r.root)
		removes := slices.ContainsFunc(calls, func(c call) bool { return c.op == opUnlink && packFile.MatchString(c.path) })
		require.Equal(t, s.name == "merge" || s.name == "drop", removes, "whether %s removes a pack file", s.name)
		t.Run(s.name, func(t *testing.T) { try(t, s, start, calls) })
		start = end
	}
}

// requireWhole checks that each view is as in one of the holdings, and returns what they hold.
func (r *rig) requireWhole(t *testing.T, run runner, allowed ...holding) holding {
	t.Helper()
	found := holding{}
	for _, v := range diskViews {
		rows, err := run(diskReads[v.name])
		slices.Sort(rows)
		require.True(t, slices.ContainsFunc(allowed, func(h holding) bool {
			version, exists := h[v.name]
			if !exists {
				return err != nil && strings.Contains(err.Error(), "does not exist")
			}
			if err == nil && slices.Equal(rows, r.expected[v.name][version]) {
				found[v.name] = version
				return true
			}
			return false
		}), "%s has %d rows and the error %v, which fits none of %v", v.name, len(rows), err, allowed)
	}
	return found
}

// requireRecovery checks the views on a sound disk, and that they follow the table's next change without a rebuild.
func (r *rig) requireRecovery(t *testing.T, run runner, s step, allowed ...holding) {
	t.Helper()
	found := r.requireWhole(t, run, allowed...)
	r.setTable(t, s.table+1)
	script := r.attach
	for _, v := range diskViews {
		if _, exists := found[v.name]; !exists {
			script += v.create()
		}
	}
	run.must(t, script+refreshBoth)
	r.requireWhole(t, run, holding{"wide": s.table + 1, "shops": s.table + 1})
	require.Empty(t, run.must(t, "SELECT mv_name, detail FROM sys_mv_refresh_history WHERE reason = 'state_damaged'"))
}

// requireRecoveryOf is requireRecovery for a new process that finds im on its disk.
func (r *rig) requireRecoveryOf(t *testing.T, im image, s step, allowed ...holding) {
	t.Helper()
	im.writeTo(t, r.scratch)
	dir := filepath.Join(r.scratch, stateDir)
	db, err := mvd.Open(dir, mvd.WithThreads(1))
	require.NoError(t, err)
	defer func() { require.NoError(t, db.Close()) }()
	r.requireRecovery(t, inProcess(db), s, allowed...)
	requireOnlyLivePacks(t, dir)
}

var packFile = regexp.MustCompile(`\w+\.seg`)

func requireOnlyLivePacks(t *testing.T, dir string) {
	t.Helper()
	db, err := sql.Open("sqlite3", filepath.Join(dir, "mvd.db"))
	require.NoError(t, err)
	defer func() { require.NoError(t, db.Close()) }()
	var records, check, mode string
	require.NoError(t, db.QueryRow("SELECT group_concat(record) FROM contents").Scan(&records))
	require.NoError(t, db.QueryRow("PRAGMA integrity_check").Scan(&check))
	require.NoError(t, db.QueryRow("PRAGMA journal_mode").Scan(&mode))
	require.Equal(t, "ok wal", check+" "+mode)
	files, err := fs.Glob(os.DirFS(filepath.Join(dir, "segments")), "*")
	require.NoError(t, err)
	require.ElementsMatch(t, slices.Compact(slices.Sorted(slices.Values(packFile.FindAllString(records, -1)))), files, "the packs in use, and the files")
}

// outcomes returns what the views may hold after a step's script has given err.
func (s step) outcomes(err error) []holding {
	if err == nil {
		return []holding{s.after}
	}
	return []holding{s.before, s.after}
}
