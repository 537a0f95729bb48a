package engine

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/vector"
)

func TestSettings(t *testing.T) {
	c := newFixture(t).connect(SessionConfig{})
	c.expect(
		"SET application_name = 'it''s'; SHOW APPLICATION_NAME", "it's",
		"SELECT current_setting('application_name')", "it's",
		"SELECT setting FROM pg_settings WHERE name = 'application_name'", "it's",
		"SET SESSION statement_timeout TO 120000; SHOW statement_timeout", "2min",
		"SET statement_timeout = '-1'", "!22023",
		"SET datestyle TO iso, dmy; SHOW DateStyle", "ISO, DMY",
		"SET DateStyle = German", "!22023",
		"SET TIME ZONE 'Etc/UTC'; SET TIME ZONE LOCAL; SET TIME ZONE INTERVAL '+00:00' HOUR TO MINUTE; SHOW TIME ZONE", "UTC",
		"SET TIME ZONE 'Europe/Paris'", "!22023",
		"SET timezone = -7", "!22023",
		"SET NAMES 'utf-8'; SET client_encoding = LATIN1", "!22023",
		"SET standard_conforming_strings = off", "!22023",
		"SET extra_float_digits = 3; SET query_group TO 'bi'; SET ROLE NONE; SET SESSION AUTHORIZATION DEFAULT; UNLISTEN *", "UNLISTEN",
		"SET search_path TO '$user', Public, \"A b\"; SHOW search_path", `"$user", public, "A b"`,
		"SET threads = 1", "!42704",
		"SHOW nope", "!42704",
		"SET server_version = '9'", "!55P02",
		"SELECT pg_catalog.set_config('app.id', '7', false), set_config('jit', 'true', false) AS j", "7,on",
		"SHOW app.id", "7",
		"SET app.id = '"+strings.Repeat("x", maxSettingBytes)+"'", "!54000",
		"RESET ALL; SHOW statement_timeout", "0",
		"SET LOCAL query_group = x; SHOW query_group", "default",
	)
	c.warned("needs BEGIN")
	require.Contains(t, c.ask("SHOW ALL"), "server_version,15.0,")
	c.ask("SET client_min_messages = warning; REFRESH MATERIALIZED VIEW v")
	require.Empty(t, c.notices)
	c.ask("DISCARD ALL; REFRESH MATERIALIZED VIEW v")
	require.Len(t, c.notices, 1)
}

func TestStartup(t *testing.T) {
	c := newFixture(t).connect(SessionConfig{User: "ann"})
	require.NoError(t, c.Startup(map[string]string{
		"user": "ann", "driver_version": "2", "TimeZone": "Asia/Tokyo", "DateStyle": "ISO", "session_authorization": "bob",
		"options": `-c statement_timeout=5min --application-name=a\ b`,
	}))
	c.warned(`not "Asia/Tokyo"; this session uses "UTC"`)
	require.Subset(t, c.Reported(), map[string]string{"TimeZone": "UTC", "application_name": "a b", "session_authorization": "ann"})
	c.expect("SET statement_timeout = 0; RESET ALL; SHOW statement_timeout", "5min")
	require.Equal(t, fault.InvalidParameter, SQLState(c.Startup(map[string]string{"statement_timeout": "soon"})))
}

func TestTransactions(t *testing.T) {
	var freed []string
	c := newFixture(t).connect(SessionConfig{Deallocate: func(name string) error {
		freed = append(freed, name)
		return nil
	}})
	c.expect("COMMIT", "COMMIT", "SAVEPOINT a", "!25P01")
	c.warned("no transaction")
	c.expect(
		"BEGIN; SET query_group = a; SAVEPOINT p; SET query_group = b; SELECT nope", "!42703",
		"SELECT 1", "!25P02",
		"ROLLBACK TO q", "!3B001",
		"ROLLBACK TO SAVEPOINT P; RELEASE p; SHOW query_group", "a",
		"SET LOCAL query_group = c; SHOW query_group", "c",
		"END; SHOW query_group", "a",
		"START TRANSACTION; SET query_group = d; SELECT 1 / (i - 300000) FROM range(400000) t(i)", "!22012",
	)
	require.Equal(t, byte('E'), c.Status())
	c.expect(
		"COMMIT", "ROLLBACK",
		"SHOW query_group", "a",
		"BEGIN READ ONLY; REFRESH MATERIALIZED VIEW v", "!25006",
		"ABORT; SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY, ISOLATION LEVEL SERIALIZABLE; DROP MATERIALIZED VIEW v", "!25006",
		"BEGIN ISOLATION LEVEL REPEATABLE READ READ WRITE; COMMIT AND CHAIN; SHOW TRANSACTION ISOLATION LEVEL", "repeatable read",
		"SELECT 1; SET TRANSACTION ISOLATION LEVEL READ COMMITTED", "!25001",
		"ROLLBACK; SHOW transaction_isolation", "serializable",
		"BEGIN; DISCARD ALL", "!25001",
		"ROLLBACK; BEGIN; SELEC", "!42601",
		`ROLLBACK; DEALLOCATE "S1"; DEALLOCATE PREPARE S2; DISCARD ALL`, "DISCARD ALL",
	)
	require.Equal(t, []string{"S1", "s2", ""}, freed)
	c.warnings = nil
	c.expect("BEGIN; ALTER MATERIALIZED VIEW v RENAME TO w; ROLLBACK; SELECT count(*) FROM w", "3")
	c.warned("does not undo")
	require.Equal(t, byte('I'), c.Status())
}

func TestRepeatableReadPinsOneVersion(t *testing.T) {
	f := newFixture(t)
	pinned, committed := f.connect(SessionConfig{}), f.connect(SessionConfig{})
	const counts = `SELECT (SELECT count(*) FROM v), (SELECT row_count FROM stv_mv_info),
		(SELECT count(*) FROM sys_mv_refresh_history), (SELECT count(*) FROM s.t)`
	pinned.expect("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM s.t", "3")
	committed.expect("BEGIN;"+counts, "3,3,1,3")
	f.write("DELETE FROM s.t WHERE id = 1")
	f.connect(SessionConfig{}).ask("REFRESH MATERIALIZED VIEW v FULL")
	committed.expect(counts, "2,2,2,2")
	pinned.expect(counts, "3,3,1,3", "REFRESH MATERIALIZED VIEW v FULL;"+counts, "2,2,3,2")
}

func TestCursors(t *testing.T) {
	c := newFixture(t).connect(SessionConfig{})
	const numbers = " FOR SELECT i, 'n' || i FROM range(1, 5001) t(i) ORDER BY i"
	c.expect(
		"DECLARE c CURSOR"+numbers, "!25P01",
		"BEGIN; DECLARE c NO SCROLL CURSOR"+numbers+"; DECLARE h CURSOR WITH HOLD"+numbers+" FOR READ ONLY", "DECLARE CURSOR",
		"FETCH 0 c", "",
		"FETCH FORWARD 2 FROM c", "1,n1; 2,n2",
		"MOVE 2045 IN c", "MOVE 2045",
		"FETCH 2 c", "2048,n2048; 2049,n2049",
		"FETCH RELATIVE 2 c", "2051,n2051",
		"FETCH ABSOLUTE 4999 c", "4999,n4999",
		"FETCH ALL c", "5000,n5000",
		"FETCH NEXT c", "",
		"COMMIT; FETCH c", "!34000",
		"FETCH h", "1,n1",
		"FETCH PRIOR h", "!55000",
		"DECLARE h CURSOR WITH HOLD FOR SELECT 1", "!42P03",
		"BEGIN; DECLARE g CURSOR WITH HOLD FOR SELECT matviewname FROM pg_matviews; FETCH g", "v",
		"ROLLBACK; FETCH g", "!34000",
		"FETCH h; CLOSE h", "CLOSE CURSOR",
	)
	for i := range maxCursors {
		c.ask(fmt.Sprintf("DECLARE c%d CURSOR WITH HOLD FOR SELECT 1", i))
	}
	c.expect("DECLARE more CURSOR WITH HOLD FOR SELECT 1", "!54000", "CLOSE ALL; DECLARE more CURSOR WITH HOLD FOR SELECT 1", "DECLARE CURSOR")
	_, open := c.Cursor("more")
	require.True(t, open)
}

const endless = "SELECT count(*) FROM range(1000000000000) t(i) WHERE i % 7 = 9 - i"

func TestLimits(t *testing.T) {
	f := newFixture(t)
	c := f.connect(SessionConfig{Limits: Limits{StatementBytes: 100, ResultBytes: 800}})
	c.expect(
		"SELECT '"+strings.Repeat("x", 100)+"'", "!54000",
		"SELECT repeat('x', 900)", "!54000",
		"DECLARE c CURSOR WITH HOLD FOR FROM range(1000); FETCH 100 c; FETCH 100 c; FETCH c", "200",
		"FETCH 101 c", "!54000",
		"SET statement_timeout = 50;"+endless, "!57014",
	)
	p, err := f.connect(SessionConfig{}).Prepare(t.Context(), "SELECT $1 = $1", nil)
	require.NoError(t, err)
	require.Equal(t, "true", c.execute(p, strings.Repeat("x", 40)))
	require.Equal(t, "!54000", c.execute(p, strings.Repeat("x", 50)))

	strict := f.connect(SessionConfig{Limits: Limits{StatementTime: time.Nanosecond}})
	strict.expect(endless, "!57014", "REFRESH MATERIALIZED VIEW v FULL", "REFRESH MATERIALIZED VIEW")
}

func TestOnlyWorkCountsAsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := (&Engine{}).NewSession(SessionConfig{Limits: Limits{StatementTime: 3 * time.Second}})
		ctx, allowed, release := s.allow(t.Context(), false)
		defer release()
		for range 2 {
			allowed.spend(func() { time.Sleep(time.Second) })
			time.Sleep(time.Hour)
		}
		require.NoError(t, ctx.Err())
		allowed.spend(func() { time.Sleep(2 * time.Second) })
		require.Equal(t, fault.Canceled, SQLState(context.Cause(ctx)))
	})
}

func TestCancellingFailsTheTransaction(t *testing.T) {
	c := newFixture(t).connect(SessionConfig{})
	c.ask("BEGIN")
	ctx, cancel := context.WithCancel(t.Context())
	rows, err := c.Query(ctx, "FROM range(100000000)")
	require.NoError(t, err)
	cancel()
	for b := (&vector.Batch{}); b != nil; {
		b, err = rows.NextBatch()
	}
	require.Equal(t, fault.Canceled, SQLState(err))
	require.Equal(t, byte('E'), c.Status())
}

func TestEveryStatementIsObservedOnce(t *testing.T) {
	var seen []string
	c := newFixture(t).connect(SessionConfig{Observe: func(o Outcome) {
		seen = append(seen, fmt.Sprintf("%s/%d/%s", o.Tag, o.Rows, fault.CodeOf(o.Err)))
	}})
	c.expect(
		"SET jit = off; SELECT * FROM v; SELECT nope", "!42703",
		"SELEC", "!42601",
		"CREATE MATERIALIZED VIEW a AS SELECT id FROM s.t; CREATE MATERIALIZED VIEW b AS SELECT d FROM s.t", createViewTag,
	)
	require.Equal(t, []string{"SET/0/", "SELECT/3/", "SELECT/0/42703", "/0/42601", createViewTag + "/0/", createViewTag + "/0/"}, seen)
}

func TestPrepareAndExecute(t *testing.T) {
	c := newFixture(t).connect(SessionConfig{Reader: true})
	c.expect(
		"PREPARE p (int, numeric(10, 2)) AS SELECT $1 + 1, $2, upper($3)", "PREPARE",
		"EXECUTE P (-1 + 3, 1.50, 'it''s, (')", "3,1.50,IT'S, (",
		"EXECUTE p (NULL, '2', '')", "NULL,2,",
		"EXECUTE p ('x', 1, '')", "!22P02",
		"EXECUTE p (1)", "!42601",
		"PREPARE due (interval, int) AS SELECT day(d + INTERVAL '1 month'), day(d + $1), day(dateadd(day, $2, d)), day(d + $3::interval), day(d + ($2 || ' days')::interval) FROM (VALUES (DATE '2024-03-02')) v(d)", "PREPARE",
		"EXECUTE due ('30 days', 30, '30 days')", "2,1,1,1,1",
		"EXECUTE p (1, , 3)", "!42601",
		"EXECUTE p (1, 2, 3", "!42601",
		"EXECUTE p ($1, 2, 3)", "!42P02",
		"EXECUTE p (unnest([1, 2]), 2, 3)", "!22023",
		"PREPARE p AS SELECT 1", "!42P05",
		"PREPARE q AS DROP MATERIALIZED VIEW v", "!42601",
		"PREPARE q AS SELECT * FROM nowhere", "!42P01",
		"PREPARE q (date, int[]) AS SELECT $1, 2 = ANY($2); EXECUTE q (DATE '2026-01-02', ARRAY[1, 2])", "2026-01-02,true",
		"DEALLOCATE q; EXECUTE q", "!26000",
		"DEALLOCATE q", "!26000",
		"DISCARD ALL; EXECUTE p (1, 2, 3)", "!26000",
	)
	// A driver prepares these too, and has no value for the inner parameter.
	for _, step := range [][2]string{{"PREPARE r AS SELECT $1::int * 2", "PREPARE"}, {"EXECUTE r (21)", "42"}} {
		p, err := c.Prepare(t.Context(), step[0], nil)
		require.NoError(t, err)
		require.Equal(t, step[1], c.execute(p))
	}
}
