package web

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/history"
)

func (s *site) start(user, key, body string) job {
	s.t.Helper()
	w := s.call(202, user, "POST /api/v1/refreshes", body, "Idempotency-Key", key)
	j := parse[job](s.t, w)
	require.Equal(s.t, "/api/v1/refreshes/"+j.ID, w.Header().Get("Location"))
	return j
}

func (s *site) await(j job) job {
	s.t.Helper()
	return parse[job](s.t, s.get("/api/v1/refreshes/"+j.ID+"?wait=60"))
}

func (s *site) restart() {
	s.Close()
	s.Server = New(s.cfg)
}

func TestRefreshByKey(t *testing.T) {
	s := newSite(t)
	const body = `{"views": ["top"], "cascade": true, "full": true}`
	first := s.await(s.start("admin", "k", body))
	require.Equal(t, succeeded, first.Status)
	require.Len(t, first.Results, 2)
	require.Equal(t, history.Requested, *first.Results[0].Reason)

	s.restart()
	require.Equal(t, first, s.start("admin", "k", body))
	s.call(422, "admin", "POST /api/v1/refreshes", `{"all": true}`, "Idempotency-Key", "k")
	other := s.await(s.start("second", "k", `{"all": true}`))
	require.NotEqual(t, first.ID, other.ID)

	old := time.Now().Add(-jobLifetime - time.Minute)
	require.NoError(t, os.Chtimes(s.jobs.files.path(first.ID), old, old))
	s.call(404, "admin", "GET /api/v1/refreshes/"+first.ID, "")
	s.call(404, "admin", "GET /api/v1/refreshes/..%2Fmvd.db", "")
	s.write(`DROP TABLE shop.sales`)
	broken := s.await(s.start("admin", "k", `{"views": ["revenue"]}`))
	require.Equal(t, failed, broken.Status)
	require.Contains(t, broken.Error.Message, "cannot refresh revenue")

	s.call(404, "admin", "POST /api/v1/refreshes", `{"views": ["none"]}`)
	s.call(400, "admin", "POST /api/v1/refreshes", `{"all": true}`, "Idempotency-Key", "")
	for _, body := range []string{`{}`, `{"views": []}`, `{"views": ["top"], "all": true}`, `{"view": "top"}`} {
		s.call(400, "admin", "POST /api/v1/refreshes", body)
	}
}

func TestInterruptedRefreshStartsAgain(t *testing.T) {
	s := newSite(t)
	const body = `{"all": true, "full": true}`
	tx, err := s.cfg.Engine.Store.Begin(t.Context()) // no refresh can commit
	require.NoError(t, err)
	defer tx.Close()
	j := s.start("admin", "k", body)
	require.Equal(t, j, s.start("admin", "k", body))
	tx.Close()
	require.Equal(t, succeeded, s.await(j).Status)

	require.NoError(t, s.jobs.files.write(j)) // as a killed server leaves it
	s.restart()
	require.Equal(t, interrupted, s.await(j).Status)
	again := s.await(s.start("admin", "k", body))
	require.Equal(t, j.ID, again.ID)
	require.Equal(t, succeeded, again.Status)
}

func TestJobFilesAreBounded(t *testing.T) {
	files, now := jobFiles{dir: t.TempDir(), most: 2}, time.Now()
	var ids []string
	for i := range 3 {
		ids = append(ids, jobID("user", ""))
		require.NoError(t, files.write(job{ID: ids[i]}))
		require.NoError(t, os.Chtimes(files.path(ids[i]), now, now.Add(-time.Duration(i)*time.Hour)))
	}
	files.prune(now)
	require.FileExists(t, files.path(ids[1]))
	require.NoFileExists(t, files.path(ids[2]))
	files.prune(now.Add(jobLifetime - time.Minute))
	require.FileExists(t, files.path(ids[0]))
	require.NoFileExists(t, files.path(ids[1]))
}
