package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake/s3/s3test"
	"github.com/mvd/mvd/internal/lake/write"
)

// faraway is a world with two more schemas. far.t is a copy on S3 of the sandbox's
// db.t. rest is a REST catalog that has the sandbox's db.d, and keeps new tables on S3.
type faraway struct {
	*world
	store   *s3test.Server
	catalog *httptest.Server
	// trouble, unless it is nil, answers the requests to both.
	trouble atomic.Pointer[s3test.Interceptor]
	changes int

	mu     sync.Mutex
	tables map[string]table.Metadata
}

// The queries, with places for the schemas of t and d.
var farViews = map[string]string{
	"maintained": "SELECT name, COUNT(*) AS n, SUM(id) AS total FROM %s.t JOIN %s.d USING (k) GROUP BY name",
	"recomputed": "SELECT name, id FROM %s.t JOIN %s.d USING (k) ORDER BY id LIMIT (SELECT 999)",
}

func newFaraway(t *testing.T, mode, s3Timeout string) *faraway {
	f := &faraway{world: newWorld(t, deleteModes[mode]), store: s3test.Start(t)}
	f.createTable("t (id INT, k INT)")
	f.createTable("d (k INT, name STRING)")
	f.write("INSERT INTO db.d VALUES (0, 'even'), (1, 'odd'); INSERT INTO db.t SELECT i, i % 2 FROM range(100) r(i)")
	f.tables = map[string]table.Metadata{"d": f.load("d").Iceberg().Metadata()}
	f.mirror(f.copyOfTable())

	troubled := func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
		if trouble := f.trouble.Load(); trouble != nil {
			(*trouble)(w, r, serve)
		} else {
			serve(w, r)
		}
	}
	f.store.Intercept(troubled)
	f.catalog = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { troubled(w, r, f.serveCatalog) }))
	t.Cleanup(f.catalog.Close)
	storage := fmt.Sprintf("'s3.endpoint' = '%s', 's3.request-timeout' = '%s'", f.store.URL, s3Timeout)
	f.exec("CREATE EXTERNAL SCHEMA far FROM ICEBERG CATALOG 'far' DATABASE 'db' PROPERTIES ('type' = 'hadoop', 'warehouse' = 's3://b', " + storage + ")")
	f.exec("CREATE EXTERNAL SCHEMA rest FROM ICEBERG CATALOG 'rest' DATABASE 'db' PROPERTIES ('uri' = '" + f.catalog.URL + "', " + storage + ")")
	return f
}

func toCatalog(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/v1/") }

func (f *faraway) serveCatalog(w http.ResponseWriter, r *http.Request) {
	const tables = "/v1/namespaces/db/tables"
	var in struct {
		Name         string
		Schema       *iceberg.Schema
		Properties   iceberg.Properties
		Requirements table.Requirements
		Updates      table.Updates
	}
	if r.Method == http.MethodPost && json.NewDecoder(r.Body).Decode(&in) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	name := cmp.Or(in.Name, strings.TrimPrefix(r.URL.Path, tables+"/"))
	meta, status := f.tables[name], http.StatusOK
	var err error
	switch {
	case r.Method == http.MethodGet && name == r.URL.Path: // the configuration, the namespace or its list
		_, _ = fmt.Fprint(w, "{}")
		return
	case in.Name != "" && meta != nil:
		status = http.StatusConflict
	case in.Name != "":
		meta, err = table.NewMetadata(in.Schema, iceberg.UnpartitionedSpec, table.UnsortedSortOrder, "s3://b/published/"+name, in.Properties)
	case meta == nil:
		status = http.StatusNotFound
	case r.Method == http.MethodDelete:
		delete(f.tables, name)
		status = http.StatusNoContent
	case r.Method == http.MethodPost:
		for _, requirement := range in.Requirements {
			if requirement.Validate(meta) != nil {
				status = http.StatusConflict
			}
		}
		if status == http.StatusOK {
			meta, err = table.UpdateTableMetadata(meta, in.Updates, "")
		}
	}
	if w.WriteHeader(status); status == http.StatusOK && assert.NoError(f.t, err) {
		f.tables[name] = meta
		_ = json.NewEncoder(w).Encode(map[string]any{"metadata-location": meta.Location() + "/metadata/current.json", "metadata": meta}) // the client may have left
	}
}

// tableFiles returns the contents of a sandbox table's files, by their paths within its folder.
func (w *world) tableFiles(name string) (folder string, files map[string][]byte) {
	folder, err := write.LocalPath(w.load(name).Iceberg().Location())
	require.NoError(w.t, err)
	files = map[string][]byte{}
	require.NoError(w.t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[filepath.ToSlash(strings.TrimPrefix(path, folder))], err = os.ReadFile(path)
		}
		return err
	}))
	return folder, files
}

func (f *faraway) copyOfTable() map[string][]byte {
	_, files := f.tableFiles("t")
	return files
}

// mirror makes far.t consist of files.
func (f *faraway) mirror(files map[string][]byte) {
	const folder = "b/db/t"
	for path, content := range files {
		f.store.Put(folder+path, content)
	}
	for _, key := range f.store.Paths() {
		if path, ok := strings.CutPrefix(key, folder); ok && files[path] == nil {
			f.store.Put(key, nil)
		}
	}
}

// change deletes a row of t and adds another, in one commit.
func (f *faraway) change() {
	f.changes++
	f.write(fmt.Sprintf("UPDATE db.t SET id = id + 1000 WHERE id = %d", f.changes))
	f.mirror(f.copyOfTable())
}

// during runs a statement while trouble answers the requests.
func (f *faraway) during(trouble s3test.Interceptor, sql string) error {
	f.trouble.Store(&trouble)
	defer f.trouble.Store(nil)
	return f.db.Exec(f.ctx(), sql)
}

// truth returns the rows that a query should have, read from the sandbox.
func (f *faraway) truth(query string) []string {
	return f.query("FROM (" + fmt.Sprintf(query, "s", "s") + ") ORDER BY ALL")
}

func (w *world) rowsOf(relation string) []string {
	return w.query("FROM " + relation + " ORDER BY ALL")
}

// restart empties the caches.
func (w *world) restart() { w.do(command{verb: "restart"}) }

// requireExplained fails unless err is meant for users, and has a next step and the given words.
func requireExplained(t *testing.T, err error, words string) {
	t.Helper()
	var worded *fault.Error
	require.ErrorAs(t, err, &worded)
	require.NotEqual(t, fault.Internal, worded.Code, fault.Render(err))
	require.NotEmpty(t, worded.Hint, err)
	require.ErrorContains(t, err, words)
}
