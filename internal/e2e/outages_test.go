package e2e

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake/s3/s3test"
)

var readModes = []string{"position_deletes", "deletion_vectors", "equality_deletes"}

// briefModes is for the long tests.
func briefModes() []string {
	if *everyMode {
		return slices.Sorted(maps.Keys(deleteModes))
	}
	return []string{"deletion_vectors"}
}

// patient is a timeout that only a stalled request reaches.
const patient = "60"

func deny(w http.ResponseWriter, r *http.Request, _ http.HandlerFunc) {
	if toCatalog(r) {
		http.Error(w, `{"error": {"message": "refused"}}`, http.StatusForbidden)
	} else {
		s3test.Refuse(w, http.StatusForbidden, "AccessDenied")
	}
}

// denyAfterServing is a request that takes effect, though its sender is told otherwise.
func denyAfterServing(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
	serve(httptest.NewRecorder(), r)
	deny(w, r, serve)
}

func throttle(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
	s3test.Refuse(w, http.StatusServiceUnavailable, "SlowDown")
}

func hang(_ http.ResponseWriter, r *http.Request, _ http.HandlerFunc) {
	_, _ = io.Copy(io.Discard, r.Body) // or the server would not see the client leave
	<-r.Context().Done()
}

func cut(http.ResponseWriter, *http.Request, http.HandlerFunc) { panic(http.ErrAbortHandler) }

// halfway sends half of the right answer before the rest goes wrong.
func halfway(rest s3test.Interceptor) s3test.Interceptor {
	return func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
		whole := httptest.NewRecorder()
		serve(whole, r)
		if whole.Body.Len() > 0 { // or its header would be all of it
			maps.Copy(w.Header(), whole.Header())
			w.WriteHeader(whole.Code)
			_, _ = w.Write(whole.Body.Next(whole.Body.Len() / 2))
			w.(http.Flusher).Flush()
		}
		rest(w, r, serve)
		panic(http.ErrAbortHandler)
	}
}

var outages = map[string]s3test.Interceptor{"SlowDown": throttle, "stalled": hang, "cut short": halfway(cut), "stalled midway": halfway(hang)}

// madeUp matches what differs between two tries at writing the same file.
var madeUp = regexp.MustCompile(`[0-9a-f]{8}[-0-9a-f]*|\d+`)

// failInTurn runs a statement again and again. Each time, one request fails that
// has not failed before, until none is left. It calls check after each run, and
// returns the requests.
func (f *faraway) failInTurn(fail s3test.Interceptor, among func(*http.Request) bool, sql string, check func(err error)) string {
	var mu sync.Mutex
	failed := map[string]bool{}
	for {
		seen, victim := map[string]int{}, ""
		err := f.during(func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
			request := r.Method + " " + r.URL.RequestURI() + " " + r.Header.Get("Range")
			if strings.Contains(request, "/published/") {
				request = madeUp.ReplaceAllString(request, "")
			}
			mu.Lock()
			seen[request]++
			request = fmt.Sprint(request, " #", seen[request])
			chosen := victim == "" && !failed[request] && among(r)
			if chosen {
				victim, failed[request] = request, true
			}
			// What is read side by side with the victim would be cached, and miss its turn.
			early := !failed[request] && among(r) && r.Method == http.MethodGet && !strings.Contains(request, "/published/") && strings.HasSuffix(request, "#1")
			mu.Unlock()
			if chosen || early {
				fail(w, r, serve)
			} else {
				serve(w, r)
			}
		}, sql)
		mu.Lock()
		last, all := victim, slices.Sorted(maps.Keys(failed))
		mu.Unlock()
		f.t.Logf("%.30s, failing %s: %v", sql, last, err)
		if last == "" {
			require.NoError(f.t, err)
		} else if err != nil {
			requireExplained(f.t, err, "refused")
		}
		if check(err); last == "" {
			return strings.Join(all, "\n")
		}
	}
}

func anyRequest(*http.Request) bool { return true }

// createInTurn leaves a view made, after each request of making it has failed.
func (f *faraway) createInTurn(fail s3test.Interceptor, among func(*http.Request) bool, name, clauses, query string) string {
	want, create := f.truth(query), "CREATE MATERIALIZED VIEW "+name+clauses+" AS "+fmt.Sprintf(query, "far", "rest")
	f.restart()
	defer f.exec(create)
	return f.failInTurn(fail, among, create, func(err error) {
		if err != nil {
			views, err := f.db.Views(f.ctx())
			require.NoError(f.t, err)
			require.NotContains(f.t, views, strings.TrimPrefix(name, "rest."))
			return
		}
		require.Equal(f.t, want, f.rowsOf(name))
		f.exec("DROP MATERIALIZED VIEW " + name)
	})
}

func TestEachRequestFailsInTurn(t *testing.T) {
	t.Parallel()
	for _, mode := range readModes {
		t.Run(mode, func(t *testing.T) {
			f := newFaraway(t, mode, patient)
			for view, query := range farViews {
				f.change()
				created := f.createInTurn(deny, anyRequest, view, "", query)
				before := f.truth(query)
				f.change()
				after := f.truth(query)
				require.NotEqual(t, before, after)
				f.restart()
				refreshed := f.failInTurn(deny, anyRequest, "REFRESH MATERIALIZED VIEW "+view, func(err error) {
					if err == nil {
						before = after
					}
					require.Equal(t, before, f.rowsOf(view))
				})
				for _, kind := range []string{"/v1/config", "/tables/d", "list-type", ".metadata.json", "/snap-", ".avro", ".parquet"} {
					require.Contains(t, created, kind)
					require.Contains(t, refreshed, kind)
				}
				require.Equal(t, mode == "deletion_vectors", strings.Contains(refreshed, ".puffin"))
			}
			require.Equal(t, []string{"Incremental"}, f.query(`SELECT refresh_type FROM sys_mv_refresh_history
				WHERE mv_name = 'maintained' AND refresh_type <> 'None' ORDER BY start_time DESC LIMIT 1`))
		})
	}
}

func TestEachRequestOfPublishingFailsInTurn(t *testing.T) {
	t.Parallel()
	publishing := func(r *http.Request) bool { return toCatalog(r) || strings.Contains(r.URL.Path, "/published/") }
	versions := map[string]s3test.Interceptor{"3": denyAfterServing}
	if *everyMode {
		versions["2"] = deny
	}
	for version, fail := range versions {
		t.Run("version "+version, func(t *testing.T) {
			f, query := newFaraway(t, "deletion_vectors", patient), farViews["recomputed"]
			created := f.createInTurn(fail, publishing, "rest.v", " USING ICEBERG TABLE PROPERTIES ('format-version' = '"+version+"')", query)
			var before, after []string
			change := func() {
				before = f.truth(query)
				f.change()
				after = f.truth(query)
			}
			change()
			f.restart()
			refreshed := f.failInTurn(fail, publishing, "REFRESH MATERIALIZED VIEW v", func(err error) {
				require.NotContains(t, strings.Join(f.notices, "\n"), "written anew", "a failed read is not damage")
				view, table := f.rowsOf("v"), f.rowsOf("rest.v")
				require.Contains(t, [][]string{before, after}, view)
				require.Contains(t, [][]string{before, view}, table)
				if err == nil {
					require.Equal(t, after, table)
					change()
				}
			})
			for _, kind := range []string{"POST /v1/namespaces/db/tables/v", "PUT /b/published/v/data", "PUT /b/published/v/metadata"} {
				require.Contains(t, created, kind)
				require.Contains(t, refreshed, kind)
			}
		})
	}
}

// The first request for each file goes wrong, be it to read or to write.
func TestPassingOutagesGoUnnoticed(t *testing.T) {
	t.Parallel()
	for name, outage := range outages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, query := newFaraway(t, "deletion_vectors", "0.25"), farViews["maintained"]
			f.exec("CREATE MATERIALIZED VIEW rest.v USING ICEBERG AS " + fmt.Sprintf(query, "far", "rest"))
			f.change()
			var tried sync.Map
			require.NoError(t, f.during(func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
				if _, again := tried.LoadOrStore(r.Method+r.URL.Path, true); again || toCatalog(r) && name != "SlowDown" {
					serve(w, r)
				} else {
					outage(w, r, serve)
				}
			}, "REFRESH MATERIALIZED VIEW v"))
			require.Equal(t, f.truth(query), f.rowsOf("v"))
			require.Equal(t, f.truth(query), f.rowsOf("rest.v"))
		})
	}
}

// outlasts checks that a view is as it was after a refresh that fails, and right after the next.
func (f *faraway) outlasts(failingRefresh func(sql string)) {
	query := farViews["maintained"]
	f.exec("CREATE MATERIALIZED VIEW v AS " + fmt.Sprintf(query, "far", "rest"))
	before := f.rowsOf("v")
	f.change()
	failingRefresh("REFRESH MATERIALIZED VIEW v")
	require.Equal(f.t, before, f.rowsOf("v"))
	f.refresh("v=Incremental")
	require.Equal(f.t, f.truth(query), f.rowsOf("v"))
}

func only(among func(*http.Request) bool, trouble s3test.Interceptor) s3test.Interceptor {
	return func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
		if among(r) {
			trouble(w, r, serve)
		} else {
			serve(w, r)
		}
	}
}

func TestLastingOutagesOfS3(t *testing.T) {
	t.Parallel()
	// They mostly wait, so they run together whatever the number of processors.
	var group sync.WaitGroup
	for name, outage := range outages {
		group.Go(func() {
			t.Run(name, func(t *testing.T) {
				timeout := patient
				if strings.HasPrefix(name, "stalled") {
					timeout = "0.25"
				}
				f := newFaraway(t, "position_deletes", timeout)
				f.outlasts(func(sql string) {
					err := f.during(only(func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, ".parquet") }, outage), sql)
					requireExplained(t, err, strings.TrimSuffix(name, " midway"))
					require.ErrorContains(t, err, ".parquet after 7 attempts")
				})
			})
		})
	}
	group.Wait()
}

func TestCatalogThatIsDownOrHangs(t *testing.T) {
	t.Parallel()
	f := newFaraway(t, "deletion_vectors", patient)
	f.outlasts(func(sql string) {
		requireExplained(t, f.during(only(toCatalog, cut), sql), `cannot reach catalog "rest"`)
		requireExplained(t, f.during(only(toCatalog, halfway(cut)), sql), `cannot reach catalog "rest"`)
		requireExplained(t, f.during(only(toCatalog, throttle), sql), `catalog "rest" answered HTTP status 503`)

		// While it hangs, views are read and refreshed that do not need it.
		ctx, cancel := context.WithCancel(f.ctx())
		defer cancel()
		hanging, ended := make(chan struct{}), make(chan error, 1)
		begin := sync.OnceFunc(func() { close(hanging) })
		f.trouble.Store(new(only(toCatalog, func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
			begin()
			hang(w, r, serve)
		})))
		defer f.trouble.Store(nil)
		go func() { ended <- f.db.Exec(ctx, sql) }()
		<-hanging
		f.exec("CREATE MATERIALIZED VIEW other AS SELECT COUNT(*) FROM far.t")
		require.Equal(t, []string{"100"}, f.rowsOf("other"))
		cancel()
		select {
		case err := <-ended:
			require.ErrorIs(t, err, context.Canceled)
		case <-time.After(30 * time.Second):
			t.Fatal("the refresh outlasts its cancellation")
		}
	})
}

// Just before one request of a refresh, the table is compacted and loses every
// earlier snapshot: the one that the view reflects, and the one that is being read.
func TestSnapshotsExpireAtEachPoint(t *testing.T) {
	t.Parallel()
	for _, mode := range briefModes() {
		t.Run(mode, func(t *testing.T) {
			f, query, failures := newFaraway(t, mode, patient), farViews["maintained"], 0
			f.exec("CREATE MATERIALIZED VIEW v AS " + fmt.Sprintf(query, "far", "rest"))
			for point, reached := int64(1), true; reached; point++ {
				before := f.rowsOf("v")
				f.change()
				f.write("OPTIMIZE db.t; VACUUM db.t")
				expired, after := f.copyOfTable(), f.truth(query)
				var requests atomic.Int64
				err := f.during(func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
					// A listing takes more requests as the table ages.
					if !toCatalog(r) && !r.URL.Query().Has("list-type") && requests.Add(1) == point {
						f.mirror(expired)
					}
					serve(w, r)
				}, "REFRESH MATERIALIZED VIEW v")
				t.Logf("at request %d: %v", point, err)
				if reached = requests.Load() >= point; err != nil {
					failures++
					requireExplained(t, err, "is missing")
					require.Contains(t, fault.Render(err), "expired")
					require.Equal(t, before, f.rowsOf("v"))
				} else {
					require.Equal(t, after, f.rowsOf("v"))
				}
				f.mirror(expired)
				f.exec("REFRESH MATERIALIZED VIEW v")
				require.Equal(t, after, f.rowsOf("v"))
			}
			if mode != "copy_on_write" { // which leaves no deletes for the compaction to apply
				require.Greater(t, failures, 2)
			}
		})
	}
}
