package scheduler_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/scheduler"
	"github.com/mvd/mvd/internal/store"
)

// stall makes the scheduler's reads of a table's data wait until release.
func (f *fixture) stall(table string) (release func()) {
	released := make(chan struct{})
	f.onOpen.Store(new(func(path string) {
		if strings.Contains(path, "/"+table+"/") {
			<-released
		}
	}))
	return sync.OnceFunc(func() { close(released) })
}

func TestSilentCatalogDelaysNoOther(t *testing.T) {
	f := newFixture(t)
	f.must("CREATE EXTERNAL SCHEMA far FROM ICEBERG CATALOG 'sandbox' DATABASE 'db';" +
		"CREATE MATERIALIZED VIEW joined AUTO REFRESH YES AS SELECT count(*) AS n FROM far.t x JOIN lake.t y ON x.g = y.g;" +
		"CREATE MATERIALIZED VIEW near AUTO REFRESH YES" + total)
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	t.Cleanup(silent.Close)
	f.edit("joined", func(tx *store.Tx, _ *store.View) {
		tx.PutSchema(&store.Schema{Name: "far", Catalog: &store.Location{
			Catalog: "far", Namespace: "db", Properties: map[string]string{"type": "rest", "uri": silent.URL},
		}})
	})
	f.start(scheduler.Config{})
	for _, want := range []string{"2", "3"} {
		f.write("INSERT INTO db.t VALUES ('a', 1)")
		f.awaitValue("near", want)
	}
	f.await("the stuck refresh", func() bool { return f.status("joined").Refreshing })

	// Shutdown interrupts that refresh, which is no failure of the view.
	f.stop()
	require.Empty(t, f.snapshot().View("joined").Error)
	require.Len(t, f.automatic(), 2)
}

func TestStalledStorageHoldsUpNoOtherView(t *testing.T) {
	f := newFixture(t)
	f.write("CREATE TABLE db.stuck (v int); INSERT INTO db.stuck VALUES (1)")
	f.must("CREATE MATERIALIZED VIEW quick AUTO REFRESH YES" + total +
		"CREATE MATERIALIZED VIEW slow AUTO REFRESH YES AS SELECT sum(v) AS n FROM lake.stuck")
	// Both are due at the start, so they set out together.
	f.write("INSERT INTO db.stuck VALUES (2); INSERT INTO db.t VALUES ('a', 1)")
	release := f.stall("stuck")
	defer release()
	f.start(scheduler.Config{})
	f.awaitValue("quick", "2")
	f.write("INSERT INTO db.t VALUES ('a', 1)")
	f.awaitValue("quick", "3")
	require.Equal(t, "1", f.value("slow"))
	release()
	f.awaitValue("slow", "3")
	for _, e := range f.automatic() {
		require.Equal(t, history.Success, e.Status, e.Detail)
	}
}

func TestPausingStopsARefreshUnderWay(t *testing.T) {
	f := newFixture(t)
	f.must("CREATE MATERIALIZED VIEW paused AUTO REFRESH YES" + total + "CREATE MATERIALIZED VIEW other AUTO REFRESH YES" + total)
	f.write("INSERT INTO db.t VALUES ('a', 1)")
	release := f.stall("t")
	defer release()
	f.start(scheduler.Config{})
	f.await("the refresh", func() bool { return f.status("paused").Refreshing })
	f.must("ALTER MATERIALIZED VIEW paused AUTO REFRESH NO")
	f.await("the pause", func() bool { return f.status("paused").Policy == "manual" })
	release()
	f.awaitValue("other", "2")
	f.await("its end", func() bool { return !f.status("paused").Refreshing })
	require.Equal(t, "1", f.value("paused"))
	require.Empty(t, f.status("paused").Error)
	require.Len(t, f.automatic(), 1)
}
