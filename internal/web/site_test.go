package web

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd/internal/access"
	"github.com/mvd/mvd/internal/engine"
	"github.com/mvd/mvd/internal/health"
	"github.com/mvd/mvd/internal/metrics"
	"github.com/mvd/mvd/internal/sandbox"
	"github.com/mvd/mvd/internal/scheduler"
	"github.com/mvd/mvd/internal/spread"
)

var spec = sync.OnceValues(func() (*openapi3.T, error) { return openapi3.NewLoader().LoadFromData(openAPI) })

type fixedStatus []scheduler.ViewStatus

func (f fixedStatus) Status() []scheduler.ViewStatus { return f }

// site is a server with the views revenue and, over it, top, and three users who have tokens.
type site struct {
	*Server
	t      *testing.T
	tokens map[string]string
}

func newSite(t *testing.T, changes ...func(*Config)) *site {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	s, dir := &site{t: t, tokens: map[string]string{}}, t.TempDir()
	e, err := engine.Open(engine.Config{Dir: dir})
	require.NoError(t, err)
	password, err := access.HashPassword("sécret")
	require.NoError(t, err)
	var accounts []access.Account
	for name, role := range map[string]access.Role{"admin": access.Admin, "second": access.Admin, "reader": access.Reader} {
		token, hash := access.NewToken()
		s.tokens[name], accounts = token, append(accounts, access.Account{Name: name, Role: role, Password: password, Tokens: []string{hash}})
	}
	c := Config{Engine: e, Dir: dir, Health: health.New(e), Version: "v0", Scheduler: fixedStatus{
		{Name: "revenue", Policy: "target lag 30s", Stale: true, Lag: time.Minute, TargetLag: 30 * time.Second, Missed: true, Misses: 2, Checked: time.Now()},
	}}
	c.Metrics = metrics.New(metrics.Config{Engine: e, Scheduler: c.Scheduler, Health: c.Health, Connections: func() int { return 3 }})
	c.Metrics.WatchWorkflows(new(spread.Counts))
	c.Users, err = access.New(accounts...)
	require.NoError(t, err)
	for _, change := range changes {
		change(&c)
	}
	s.Server = New(c)
	t.Cleanup(func() {
		s.Close()
		c.Health.Close()
		require.NoError(t, e.Close())
	})
	s.write(`CREATE DATABASE shop; CREATE TABLE shop.sales (region STRING, amount DECIMAL(30,2));
		INSERT INTO shop.sales VALUES ('east', 12345678901234567890.50), ('west', 4)`)
	s.exec(`CREATE EXTERNAL SCHEMA shop FROM ICEBERG CATALOG 'sandbox' DATABASE 'shop';
		CREATE MATERIALIZED VIEW revenue AS SELECT region, SUM(amount) AS total FROM shop.sales GROUP BY region;
		CREATE MATERIALIZED VIEW top AS SELECT MAX(total) AS total FROM revenue`)
	return s
}

func (s *site) write(script string) {
	lake, err := sandbox.Open(filepath.Join(s.cfg.Dir, "sandbox"))
	require.NoError(s.t, err)
	_, err = lake.Exec(s.t.Context(), script)
	require.NoError(s.t, err)
	require.NoError(s.t, lake.Close())
}

// exec runs a script behind the server's back.
func (s *site) exec(script string) {
	for _, err := range s.cfg.Engine.NewSession(engine.SessionConfig{}).Script(s.t.Context(), script) {
		require.NoError(s.t, err)
	}
}

// call sends a request such as "GET /healthz" with headers in pairs, checks the
// status, and holds the response against the OpenAPI file.
func (s *site) call(status int, user, request, body string, headers ...string) *httptest.ResponseRecorder {
	s.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r := httptest.NewRequest(method, "http://127.0.0.1:8439"+path, strings.NewReader(body))
	r.Header.Set("Content-Type", "application/json")
	if user != "" {
		r.Header.Set("Authorization", "Bearer "+s.tokens[user])
	}
	for i := 0; i < len(headers); i += 2 {
		if r.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			r.Host = headers[i+1]
		}
	}
	w := httptest.NewRecorder()
	s.ServeHTTP(w, r)
	require.Equal(s.t, status, w.Code, "%s: %s", request, w.Body)
	doc, err := spec()
	require.NoError(s.t, err)
	if item := doc.Paths.Value(r.Pattern); item != nil && item.GetOperation(method) != nil {
		require.NoError(s.t, openapi3filter.ValidateResponse(s.t.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: &openapi3filter.RequestValidationInput{Request: r, Route: &routers.Route{Spec: doc, Operation: item.GetOperation(method)}},
			Status:                 w.Code, Header: w.Header(), Body: io.NopCloser(strings.NewReader(w.Body.String())),
			Options: &openapi3filter.Options{IncludeResponseStatus: true},
		}), request)
	}
	return w
}

func (s *site) get(path string) *httptest.ResponseRecorder {
	s.t.Helper()
	return s.call(http.StatusOK, "admin", "GET "+path, "")
}

func (s *site) sql(status int, user, sql string, parameters ...json.RawMessage) *httptest.ResponseRecorder {
	s.t.Helper()
	body, err := json.Marshal(statementRequest{sql, parameters})
	require.NoError(s.t, err)
	return s.call(status, user, "POST /api/v1/statements", string(body))
}

func parse[T any](t *testing.T, w *httptest.ResponseRecorder) (body T) {
	require.NoError(t, json.Unmarshal(w.Body.Bytes(), &body))
	return body
}

type refusal struct {
	Error errorBody
	Done  int `json:"statements_done"`
}
