//go:build integration

package integration

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/sandbox"
	"github.com/mvd/mvd/internal/store"
)

var (
	soakDuration = flag.Duration("soak", 0, "how long TestSoak runs; without it, a few rounds with no pause")
	soakSamples  = flag.String("soak.samples", "", "the CSV file for TestSoak's samples")
)

const (
	soakRows       = 4000
	soakBatch      = 40
	soakPace       = 1500 * time.Millisecond
	soakFewRounds  = 18
	soakRushed     = 1000 // rounds without a pause, which fill the caches
	soakCyclesOf   = 6    // rounds, after which the table has its size again
	soakTableShape = `TBLPROPERTIES ('format-version' = '%d', 'write.delete.mode' = 'merge-on-read',
		'write.metadata.delete-after-commit.enabled' = 'true', 'write.metadata.previous-versions-max' = '10')`
)

const soakViews = `
	CREATE EXTERNAL SCHEMA shop FROM ICEBERG CATALOG 'sandbox' DATABASE 'shop';
	CREATE MATERIALIZED VIEW by_region AUTO REFRESH YES AS
		SELECT region, count(*) AS sales, sum(cents) AS cents, max(id) AS last_id, count(DISTINCT cents) AS prices FROM shop.sales GROUP BY 1;
	CREATE MATERIALIZED VIEW stored_join AUTO REFRESH YES AS
		SELECT s.id, s.cents, t.seat FROM shop.sales s LEFT JOIN shop.tickets t ON s.id % 50000 * 7 = t.code;
	CREATE MATERIALIZED VIEW ranked AUTO REFRESH YES AS
		SELECT * FROM (SELECT id, region, row_number() OVER (PARTITION BY region ORDER BY cents DESC, id) AS place FROM shop.sales) WHERE place <= 10;
	CREATE MATERIALIZED VIEW overall AUTO REFRESH YES AS SELECT sum(sales) AS sales, sum(cents) AS cents FROM by_region;
	CREATE MATERIALIZED VIEW shop.published USING ICEBERG TABLE PROPERTIES ('history.expire.max-snapshot-age-ms' = '60000') AUTO REFRESH YES AS
		SELECT id % 50 AS lot, sum(cents) AS cents FROM shop.sales GROUP BY 1;
	CREATE MATERIALIZED VIEW recomputed AUTO REFRESH YES AS SELECT region, list_sort(list(id))[1] AS first_id FROM shop.sales GROUP BY 1`

// soakChange returns the writer's statement for a round. The ids move on, so
// whatever is kept for a key that has gone would pile up.
func soakChange(round int) string {
	first := round / soakCyclesOf * 2 * soakBatch
	switch step := round % soakCyclesOf; {
	case step == 0 || step == 3:
		first += soakRows + step/3*soakBatch
		return "INSERT INTO shop.sales " + soakSales(first, first+soakBatch)
	case step == 1 || step == 4:
		return fmt.Sprintf("DELETE FROM shop.sales WHERE id < %d", first+(1+step/3)*soakBatch)
	case step == 2:
		return fmt.Sprintf("UPDATE shop.sales SET cents = (cents + %d) %% 1000 WHERE id %% 101 = %d", round, round%101)
	case round/soakCyclesOf%2 == 0:
		return "OPTIMIZE shop.sales"
	default:
		return "VACUUM shop.sales"
	}
}

func soakSales(from, to int) string {
	return fmt.Sprintf("SELECT i AS id, i %% 7 AS region, i * 37 %% 1000 AS cents FROM range(%d, %d) t(i)", from, to)
}

// soakQueries have the round in their shapes, so no cache has seen them.
func soakQueries(round int) (good, bad []string) {
	return []string{
			fmt.Sprintf("SELECT min(cents) AS logged%d FROM shop.sales WHERE id > %d", round, round),
			fmt.Sprintf("SELECT region, cents AS c%d FROM by_region ORDER BY 1", round),
			fmt.Sprintf("SELECT count(*) AS n%d FROM stored_join JOIN ranked USING (id), overall, published, recomputed WHERE lot = 1", round),
			fmt.Sprintf("SELECT region, sum(cents) AS rewritten%d FROM shop.sales GROUP BY 1", round),
			fmt.Sprintf("SELECT count(*) AS n%d FROM sys_mv_refresh_history", round),
			fmt.Sprintf("SELECT relname AS r%d FROM pg_catalog.pg_class", round),
		}, []string{
			fmt.Sprintf("SELECT missing%d FROM by_region", round),
			fmt.Sprintf("SELECT ('x' || id)::int AS n%d FROM ranked", round),
			fmt.Sprintf("SELEC %d", round),
		}
}

const soakEndless = "SELECT count(*) FROM stored_join a, stored_join b, stored_join c WHERE hash(a.id, b.id, c.id) = 1"

// Each of DuckDB's eviction queues keeps about 35,000 records of buffers, even once these are
// freed. A hash join adds one to each of six, so rounds alone would take hours to fill them.
const (
	soakJoins = 37_000
	soakJoin  = "SELECT count(*), random(), (SELECT sales FROM overall) FROM range(300) a(i) JOIN range(300) b(i) ON hash(a.i) = hash(b.i)"
)

// visitSQL is a client of the SQL port. It leaves statements prepared, and every
// other time a transaction open and no goodbye.
func visitSQL(t *testing.T, server running, round int) {
	ctx := t.Context()
	conn, err := pgx.Connect(ctx, "postgres://dashboard@"+server.sqlAddr+"/mvd")
	require.NoError(t, err)
	good, bad := soakQueries(round)
	for _, sql := range []string{good[0], good[1+round%(len(good)-1)]} {
		rows, _ := conn.Query(ctx, sql) // CollectRows has the error
		found, err := pgx.CollectRows(rows, pgx.RowToMap)
		require.NoError(t, err, sql)
		require.NotEmpty(t, found, sql)
	}
	_, err = conn.Exec(ctx, bad[round%len(bad)])
	require.NotEmpty(t, pgxState(err))
	if round%soakCyclesOf == 0 {
		cancelQuery(t, conn.PgConn())
	}
	if round%2 == 0 {
		require.NoError(t, conn.Close(ctx))
		return
	}
	_, err = conn.Exec(ctx, "BEGIN; SELECT * FROM overall")
	require.NoError(t, err)
	require.NoError(t, conn.PgConn().Conn().Close())
}

func cancelQuery(t *testing.T, conn *pgconn.PgConn) {
	ended := make(chan error)
	go func() { ended <- conn.Exec(t.Context(), soakEndless).Close() }()
	for {
		select {
		case err := <-ended:
			require.Equal(t, "57014", pgxState(err), err)
			return
		case <-time.After(20 * time.Millisecond):
			require.NoError(t, conn.CancelRequest(t.Context()))
		}
	}
}

// askHTTP makes a request on a connection of its own: a POST if it has a body.
func askHTTP(ctx context.Context, server running, path, body string) (status int, answer string, err error) {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://"+server.httpAddr+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = response.Body.Close() }() // ReadAll has the failure
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

func visitHTTP(t *testing.T, server running, round int) {
	ask := func(want int, path, body string) {
		status, answer, err := askHTTP(t.Context(), server, path, body)
		require.NoError(t, err)
		require.Equal(t, want, status, "%s %s: %s", path, body, answer)
	}
	good, bad := soakQueries(round)
	statement := func(sql string) string { return fmt.Sprintf(`{"sql": %q}`, sql) }
	ask(http.StatusOK, "/api/v1/statements", statement(good[round%len(good)]))
	ask(http.StatusBadRequest, "/api/v1/statements", statement(bad[round%len(bad)]))
	ask(http.StatusNotFound, fmt.Sprintf("/api/v1/views/missing%d", round), "")
	pages := []string{"/", "/api/v1/views", "/api/v1/history", "/api/v1/tables", "/api/v1/views/ranked/rows"}
	ask(http.StatusOK, pages[round%len(pages)], "")
	if round%soakCyclesOf == 3 {
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
		defer cancel()
		_, _, err := askHTTP(ctx, server, "/api/v1/statements", statement(soakEndless))
		require.ErrorIs(t, err, context.DeadlineExceeded)
	}
}

// TestSoak keeps a server busy at a steady size, and fails if what it holds grows.
func TestSoak(t *testing.T) {
	u, ctx := newUser(t), t.Context()
	lake, err := sandbox.Open(filepath.Join(u.dir, "sandbox"))
	require.NoError(t, err)
	defer func() { require.NoError(t, lake.Close()) }()
	write := func(sql string) {
		_, err := lake.Exec(ctx, sql)
		require.NoError(t, err, sql)
	}
	write("CREATE DATABASE shop; CREATE TABLE shop.sales " + fmt.Sprintf(soakTableShape, 3) + " AS " + soakSales(0, soakRows))
	write("CREATE TABLE shop.tickets AS SELECT i * 7 AS code, i % 90 AS seat FROM range(60000) t(i)")

	// The least memory and a short history, so that the caches and the history fill during the warm-up.
	server := u.startServer("--memory-limit", "256MB", "--history-retention", max(*soakDuration/20, time.Minute).String())
	admin := connectPgx(t, server, "")
	run := func(sql string) {
		_, err := admin.Exec(ctx, sql)
		require.NoError(t, err, sql)
	}
	run(soakViews)
	state, err := store.Open(u.dir)
	require.NoError(t, err)
	at, err := state.Snapshot(ctx)
	require.NoError(t, errors.Join(err, state.Close()))
	require.Len(t, at.View("stored_join").State, 2, "both sides are to be stored")

	watch := newGauges(t, u.dir, server)
	for round, start := 0, time.Now(); round < soakFewRounds || time.Since(start) < *soakDuration; round++ {
		next := time.After(min(soakPace, *soakDuration))
		for i := 0; round == soakFewRounds && i < soakJoins && time.Since(start) < *soakDuration/4; i++ {
			run(soakJoin)
		}
		write(soakChange(round))
		visitSQL(t, server, round)
		visitHTTP(t, server, round)
		switch passing := fmt.Sprint("passing", round/(3*soakCyclesOf)); round % (3 * soakCyclesOf) {
		case 2:
			write(fmt.Sprintf("CREATE TABLE shop.%s_source %s AS %s", passing, fmt.Sprintf(soakTableShape, 2), soakSales(0, 100)))
			run(fmt.Sprintf(`CREATE MATERIALIZED VIEW shop.%[1]s USING ICEBERG AUTO REFRESH YES AS
				SELECT s.region, count(*) AS sales FROM shop.sales s JOIN shop.%[1]s_source p ON s.cents = p.cents GROUP BY 1; SELECT * FROM %[1]s`, passing))
		case 6:
			run("DROP MATERIALIZED VIEW " + passing + " PURGE")
			write("DROP TABLE shop." + passing + "_source")
		}
		if round >= soakRushed || time.Since(start) > *soakDuration/3 {
			<-next
		}
		watch.sample()
		if round%400 == 399 {
			u.run("verify")
		}
	}

	copied := &user{t: t, dir: filepath.Join(t.TempDir(), "backup")}
	write(soakChange(2)) // so that the server has refreshes to make meanwhile
	u.run("backup", copied.dir)
	copied.run("refresh", "by_region", "stored_join", "ranked")
	copied.run("verify")

	u.run("refresh", "--all")
	u.run("verify")
	require.Equal(t, u.sql("SELECT * FROM published ORDER BY 1"), u.sql("SELECT * FROM shop.published ORDER BY 1"))
	require.Equal(t, [][]string{{"by_region"}, {"overall"}, {"published"}, {"ranked"}, {"stored_join"}},
		u.sql(`SELECT DISTINCT mv_name FROM sys_mv_refresh_history
			WHERE started_by = 'Auto' AND refresh_type = 'Incremental' AND mv_name NOT LIKE 'passing%' ORDER BY 1`))
	watch.requireFlat(*soakDuration >= 30*time.Minute)
}
