package refresh

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/token"
	"github.com/mvd/mvd/internal/vector"
)

// Status describes every view, in order of name. It asks the catalogs which are
// stale. A view that reads a stale view is stale too.
func (m *Manager) Status(ctx context.Context) ([]history.ViewInfo, error) {
	at, err := m.store.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	return m.StatusAt(ctx, at)
}

// StatusAt is [Manager.Status] for the views as they are in one version.
func (m *Manager) StatusAt(ctx context.Context, at *store.Snapshot) ([]history.ViewInfo, error) {
	w := m.worldAt(ctx, at)
	views := w.at.Views()
	w.preload(ctx, views)
	tasks := make([]*task, len(views))
	for i, v := range views {
		tasks[i] = newTask(v)
	}
	m.forEach(tasks, func(t *task) error { return w.compare(ctx, t) })
	var stale []*store.View
	for _, t := range tasks {
		if t.err != nil || t.entry.Type != history.None {
			stale = append(stale, t.old)
		}
	}
	if slices.ContainsFunc(views, func(v *store.View) bool { return len(v.Inputs) > 0 }) {
		stale = withReaders(w.at, stale)
	}
	infos := make([]history.ViewInfo, len(views))
	for i, v := range views {
		infos[i] = history.ViewInfo{
			Name: v.Name, Stale: slices.Contains(stale, v), AutoRefresh: Automatic(v.Definition), RowCount: v.RowCount,
			Incremental: v.Fingerprint != "" && mode(v.Definition) != modeFull, LastRefresh: v.LastRefresh, Error: cmp.Or(v.Error, PublishError(at, v.Definition)),
			AutoRewrite: Rewritable(v.Definition),
		}
		if tasks[i].err != nil {
			infos[i].Error = tasks[i].err.Error()
		}
	}
	return infos, ctx.Err()
}

// SystemRows returns the rows of a system view, in its [history.Columns].
func (m *Manager) SystemRows(ctx context.Context, name string) (*vector.Batch, error) {
	if strings.EqualFold(name, history.RefreshView) {
		return m.history.Rows(ctx, m.store)
	}
	infos, err := m.Status(ctx)
	return history.InfoRows(infos), err
}

// Explain says how a view is maintained, and what refreshing it now would do.
func (m *Manager) Explain(ctx context.Context, view string) ([]string, error) {
	w, v, err := m.latestView(ctx, view)
	if err != nil {
		return nil, err
	}
	t := newTask(v)
	if t.plan, err = w.planOf(ctx, v.Definition); err != nil {
		return nil, err
	}
	stored := t.plan
	var next string
	t.err = w.choose(ctx, t, false)
	w.weigh(ctx, []*task{t})
	switch err := t.err; {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		t.plan, next = stored, fmt.Sprintf("would fail: %v", err)
	case t.entry.Type == history.Full:
		next = fmt.Sprintf("Full (%s). %s", t.entry.Reason, t.entry.Detail)
	case t.entry.Type == history.None:
		next = "None. Nothing that the view reads has changed."
	default:
		next = "Incremental."
	}
	lines := append(w.explain(ctx, t.plan), "", "Next refresh: "+next)
	for _, step := range t.entry.Snapshots {
		if step.From != step.To {
			lines = append(lines, fmt.Sprintf("  %s: snapshot %d -> %d", step.Table, step.From, step.To))
		}
	}
	for _, name := range sortedKeys(v.Inputs) {
		if seen, now := v.Inputs[name], w.at.View(name); now != nil && now.ID == seen.ID && now.Version != seen.Version {
			lines = append(lines, fmt.Sprintf("  %s: version %d -> %d", now.Name, seen.Version, now.Version))
		}
	}
	if !v.Clock.IsZero() && w.clockMoved(t) {
		lines = append(lines, fmt.Sprintf("  the clock: %s -> %s", v.Clock.Format(time.DateTime), w.now.Format(time.DateTime)))
	}
	if inputs := inputsOf(w.at, v); len(inputs) > 0 {
		lines = append(lines, fmt.Sprintf("That is without refreshing what it reads (%s), which CASCADE does first.", strings.Join(namesOf(inputs), ", ")))
	}
	published, err := w.explainPublication(ctx, v)
	return append(lines, published...), err
}

// explain describes a plan, calling the views that it reads by their present names.
func (w *world) explain(ctx context.Context, p *viewPlan) []string {
	if p.Root == nil || len(p.views) == 0 {
		return p.Explain()
	}
	views := make(map[string]store.Input, len(p.views))
	for name, in := range p.views {
		in.Source = sourceOf(name)
		views[name] = in
	}
	if renamed, err := w.newCatalog(ctx, p.tables, views).plan(p.query); err == nil {
		p = renamed
	}
	return p.Explain()
}

// ExplainQuery says how a view of q would be maintained.
func (m *Manager) ExplainQuery(ctx context.Context, q *ast.Query) ([]string, error) {
	w, err := m.latestWorld(ctx)
	if err != nil {
		return nil, err
	}
	_, p, err := w.bind(ctx, store.Definition{}, q, nil)
	if err != nil {
		return nil, err
	}
	return p.Explain(), nil
}

// Maintainable reports whether a view of q would be refreshed incrementally.
func (m *Manager) Maintainable(ctx context.Context, q *ast.Query) (bool, error) {
	w, err := m.latestWorld(ctx)
	if err != nil {
		return false, err
	}
	_, p, err := w.bind(ctx, store.Definition{}, q, nil)
	return err == nil && p.Root != nil, err
}

func (m *Manager) latestView(ctx context.Context, name string) (*world, *store.View, error) {
	w, err := m.latestWorld(ctx)
	if err != nil {
		return nil, nil, err
	}
	v, err := findNamed(w.at, name)
	return w, v, err
}

// ShowCreate returns a statement that creates the view as it now is.
func (m *Manager) ShowCreate(ctx context.Context, view string) (string, error) {
	_, v, err := m.latestView(ctx, view)
	if err != nil {
		return "", err
	}
	clauses := append([]string{"CREATE MATERIALIZED VIEW " + qualified(v.Definition)}, targetClauses(v.Target)...)
	add := func(wanted bool, format string, args ...any) {
		if wanted {
			clauses = append(clauses, fmt.Sprintf(format, args...))
		}
	}
	var sortKey, options []string
	for _, column := range v.SortKey {
		sortKey = append(sortKey, ast.FormatName(column))
	}
	for _, name := range sortedKeys(v.Options) {
		options = append(options, name+" = "+token.QuoteString(v.Options[name]))
	}
	add(!v.Backup, "BACKUP NO")
	add(v.DistStyle != "", "DISTSTYLE %s", v.DistStyle)
	add(v.DistKey != "", "DISTKEY (%s)", ast.FormatName(v.DistKey))
	add(len(sortKey) > 0, "SORTKEY (%s)", strings.Join(sortKey, ", "))
	add(v.AutoRefresh && v.Interval == 0, "AUTO REFRESH YES")
	add(v.AutoRefresh && v.Interval != 0, "AUTO REFRESH YES INTERVAL %d", v.Interval/time.Second)
	add(v.Paused, "AUTO REFRESH NO")
	add(len(options) > 0, "WITH (%s)", strings.Join(options, ", "))
	return strings.Join(clauses, "\n") + "\nAS " + v.SQL, nil
}
