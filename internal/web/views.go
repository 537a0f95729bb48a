package web

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mvd/mvd/internal/access"
	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/engine"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/health"
	"github.com/mvd/mvd/internal/refresh"
	"github.com/mvd/mvd/internal/scheduler"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/token"
)

const defaultPage, maxPage = 100, 1000

type viewBody struct {
	Name         string          `json:"name"`
	Stale        *bool           `json:"is_stale"`
	Refreshing   bool            `json:"is_refreshing"`
	Incremental  bool            `json:"incremental"`
	AutoRefresh  bool            `json:"autorefresh"`
	Policy       *string         `json:"policy"`
	Lag          *float64        `json:"lag_seconds"`
	TargetLag    *float64        `json:"target_lag_seconds"`
	TargetMissed bool            `json:"target_lag_missed"`
	RowCount     int64           `json:"row_count"`
	LastRefresh  *time.Time      `json:"last_refresh"`
	LastCheck    *time.Time      `json:"last_check"`
	NextRefresh  *time.Time      `json:"next_refresh"`
	Failures     int             `json:"consecutive_failures"`
	Error        *string         `json:"error"`
	ReadsTables  []string        `json:"reads_tables"`
	ReadsViews   []string        `json:"reads_views"`
	PublishedAs  *string         `json:"published_as"`
	Advice       []health.Advice `json:"advice"`
}

// describeViews joins views of at with what the scheduler knows of them.
func (s *Server) describeViews(ctx context.Context, at *store.Snapshot, views ...*store.View) ([]viewBody, error) {
	known := map[string]scheduler.ViewStatus{}
	for _, status := range s.cfg.Scheduler.Status() {
		known[status.Name] = status
	}
	return engine.Call(ctx, s.cfg.Engine, func(ctx context.Context) (_ []viewBody, err error) {
		bodies := make([]viewBody, len(views))
		for i, v := range views {
			status := known[v.Name]
			b := viewBody{
				Name: v.Name, Refreshing: status.Refreshing, Incremental: v.Fingerprint != "" && v.Options[ast.OptionRefreshMode] != "full",
				AutoRefresh: refresh.Automatic(v.Definition), Policy: orNull(status.Policy), TargetLag: orNull(status.TargetLag.Seconds()), TargetMissed: status.Missed,
				RowCount: v.RowCount, LastRefresh: timeOrNull(v.LastRefresh), LastCheck: timeOrNull(status.Checked), NextRefresh: timeOrNull(status.NextRefresh),
				Failures: status.Failures, Error: orNull(cmp.Or(v.Error, refresh.PublishError(at, v.Definition), status.Error)),
				PublishedAs: orNull(refresh.PublishedAs(v.Definition)), ReadsTables: health.TableNames(v), ReadsViews: []string{},
			}
			if status.Stale || !status.Checked.IsZero() {
				b.Stale, b.Lag = &status.Stale, new(status.Lag.Seconds())
			}
			for _, key := range slices.Sorted(maps.Keys(v.Inputs)) {
				if input := at.View(key); input != nil {
					b.ReadsViews = append(b.ReadsViews, input.Name)
				}
			}
			if b.Advice, err = s.cfg.Health.ViewAdvice(ctx, at, v, status); err != nil {
				return nil, err
			}
			bodies[i] = b
		}
		return bodies, nil
	})
}

func (s *Server) listViews(w http.ResponseWriter, r *http.Request, _ access.User) error {
	at, err := s.snapshot(r.Context())
	if err != nil {
		return err
	}
	views, err := s.describeViews(r.Context(), at, at.Views()...)
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, map[string][]viewBody{"views": views})
}

// routable puts a stand-in for the view name "/", which [http.ServeMux] takes for
// a trailing slash even when it is encoded.
func routable(r *http.Request) *http.Request {
	const views = "/api/v1/views/"
	path, ok := strings.CutPrefix(r.URL.EscapedPath(), views)
	if name, _, _ := strings.Cut(path, "/"); !ok || !strings.EqualFold(name, "%2F") {
		return r
	}
	r = r.Clone(r.Context())
	r.URL.Path, r.URL.RawPath = views+"-"+r.URL.Path[len(views)+1:], ""
	r.SetPathValue("slash", "/")
	return r
}

func viewName(r *http.Request) string { return cmp.Or(r.PathValue("slash"), r.PathValue("name")) }

func (s *Server) findView(ctx context.Context, name string) (*store.Snapshot, *store.View, error) {
	at, err := s.snapshot(ctx)
	if err != nil {
		return nil, nil, err
	}
	if v := refresh.Named(at, name); v != nil {
		return at, v, nil
	}
	var names []string
	for _, v := range at.Views() {
		names = append(names, v.Name)
	}
	return nil, nil, refuse(http.StatusNotFound, fault.UndefinedTable, cmp.Or(fault.Suggest(name, names), "GET /api/v1/views lists the views."),
		"materialized view %q does not exist", name)
}

func (s *Server) getView(w http.ResponseWriter, r *http.Request, _ access.User) error {
	at, v, err := s.findView(r.Context(), viewName(r))
	if err != nil {
		return err
	}
	views, err := s.describeViews(r.Context(), at, v)
	if err != nil {
		return err
	}
	definition, err := engine.Call(r.Context(), s.cfg.Engine, func(ctx context.Context) (string, error) { return s.cfg.Engine.Views.ShowCreate(ctx, v.Name) })
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, struct {
		viewBody
		Definition string       `json:"definition"`
		Columns    []columnBody `json:"columns"`
	}{views[0], definition, describeColumns(v.Columns)})
}

func (s *Server) getPlan(w http.ResponseWriter, r *http.Request, _ access.User) error {
	_, v, err := s.findView(r.Context(), viewName(r))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), cmp.Or(s.cfg.Limits.StatementTime, time.Minute))
	defer cancel()
	plan, err := engine.Call(ctx, s.cfg.Engine, func(ctx context.Context) ([]string, error) { return s.cfg.Engine.Views.Explain(ctx, v.Name) })
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, map[string][]string{"plan": plan})
}

func (s *Server) getRows(w http.ResponseWriter, r *http.Request, user access.User) error {
	limit, err := number(r, "limit", defaultPage, 1, maxPage)
	if err != nil {
		return err
	}
	_, v, err := s.findView(r.Context(), viewName(r))
	if err != nil {
		return err
	}
	answer, err := s.run(r.Context(), user, "SELECT * FROM "+token.QuoteName(v.Name)+" LIMIT "+strconv.FormatInt(limit, 10), nil)
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, answer.Results[0])
}
