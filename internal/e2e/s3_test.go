package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake/s3/s3test"
)

// publish runs SQL in the sandbox and copies its files to the bucket b. It
// returns the sizes of those that are not in known, to which it adds them.
func (w *world) publish(server *s3test.Server, known map[string]int, sql string) map[string]int {
	w.write(sql)
	_, files := w.tableFiles("t")
	added := map[string]int{}
	for path, content := range files {
		key := "b/db/t" + path
		if _, ok := known[key]; !ok {
			server.Put(key, content)
			known[key], added[key] = len(content), len(content)
		}
	}
	return added
}

// fetched returns the bytes that were served of each file since the last call.
func fetched(server *s3test.Server) map[string]int {
	bytes := map[string]int{}
	for _, r := range server.Requests() {
		if r.Bytes > 0 && strings.HasPrefix(r.Path, "b/db/") { // not a listing
			bytes[r.Path] += r.Bytes
		}
	}
	return bytes
}

func TestViewOverS3(t *testing.T) {
	t.Parallel()
	for mode, properties := range deleteModes {
		t.Run(mode, func(t *testing.T) {
			w, server, known := newWorld(t, properties), s3test.Start(t), map[string]int{}
			w.createTable("t (id INT, wide STRING)")
			first := w.publish(server, known, "INSERT INTO db.t SELECT i, sha256(i::STRING) || sha256((-i)::STRING) FROM range(20000) r(i)")
			w.exec(fmt.Sprintf(`CREATE EXTERNAL SCHEMA far FROM ICEBERG CATALOG 'far' DATABASE 'db'
				PROPERTIES ('type' = 'hadoop', 'warehouse' = 's3a://b', 's3.endpoint' = '%s')`, server.URL))
			w.exec("CREATE MATERIALIZED VIEW total AS SELECT COUNT(*), SUM(id) FROM far.t")
			built := fetched(server)
			for path, size := range first {
				if strings.HasSuffix(path, ".parquet") {
					require.NotZero(t, built[path])
					require.Less(t, built[path], size/4, "the wide column is not needed")
				}
			}

			added := w.publish(server, known, "INSERT INTO db.t VALUES (-5, 'x')")
			w.exec("REFRESH MATERIALIZED VIEW total")
			require.Equal(t, added, fetched(server), "what is new is fetched once, and nothing else")

			w.publish(server, known, "DELETE FROM db.t WHERE id = 7")
			server.Intercept(func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
				if strings.HasSuffix(r.URL.Path, ".parquet") {
					s3test.Refuse(w, http.StatusForbidden, "AccessDenied")
				} else {
					serve(w, r)
				}
			})
			require.Equal(t, fault.NotAllowed, fault.CodeOf(w.db.Exec(t.Context(), "REFRESH MATERIALIZED VIEW total")))
			require.Equal(t, []string{"20001, 199989995"}, w.query("SELECT * FROM total"))
			server.Intercept(nil)
			w.refresh("total=Incremental")
			require.Equal(t, []string{"20000, 199989988"}, w.query("SELECT * FROM total"))
		})
	}
}
