package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/query"
	"github.com/mvd/mvd/internal/refresh"
	"github.com/mvd/mvd/internal/rewrite"
	"github.com/mvd/mvd/internal/shadow"
	"github.com/mvd/mvd/internal/sqlparse"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// shadowSchema is where a rewritten query finds the stored groups of views.
const shadowSchema = "mv_groups"

// analysis is what a view's definition says about the queries that it can answer.
type analysis struct {
	// never, unless empty, is why it answers none.
	never string
	rows  *rewrite.Candidate
	// groups is made when the view is first seen with a shadow.
	groups     *rewrite.Candidate
	groupsOnce sync.Once
	// copies is set if the view only picks rows and columns of one table.
	copies bool
	// named holds the columns that the SELECT may mean, by the key of their table.
	named map[string][]vector.Field
}

// analyses holds one analysis for each definition that has been asked about.
type analyses struct {
	mu sync.Mutex
	of map[*store.Definition]*analysis
}

func (e *Engine) analysisOf(at *store.Snapshot, v *store.View) *analysis {
	e.analyses.mu.Lock()
	a := e.analyses.of[v.Definition]
	e.analyses.mu.Unlock()
	if a != nil {
		return a
	}
	a = analyze(v.Definition)
	e.analyses.mu.Lock()
	defer e.analyses.mu.Unlock()
	if e.analyses.of == nil {
		e.analyses.of = map[*store.Definition]*analysis{}
	}
	maps.DeleteFunc(e.analyses.of, func(def *store.Definition, _ *analysis) bool {
		now := at.View(def.Name)
		return now == nil || now.Definition != def
	})
	e.analyses.of[v.Definition] = a
	return a
}

// analyze reads a definition as its refreshes do: with the columns that it was bound to.
func analyze(def *store.Definition) *analysis {
	q, err := sqlparse.ParseQuery(def.SQL)
	switch {
	case err != nil:
		return &analysis{never: "its definition cannot be read"}
	case q.Tree == nil:
		return &analysis{never: "it uses " + q.Why}
	case def.Volatile:
		return &analysis{never: "its rows are not settled by its tables"}
	case slices.ContainsFunc(q.Functions, expr.IsClock):
		return &analysis{never: "it reads the clock"}
	case len(def.Views) > 0:
		return &analysis{never: "it reads another view"}
	case len(def.Tables) == 0:
		return &analysis{never: "it reads no table"}
	}
	a := &analysis{copies: copiesRows(q.Tree), named: map[string][]vector.Field{}}
	for key, t := range def.Tables {
		a.named[key] = slices.DeleteFunc(slices.Clone(t.Fields), func(f vector.Field) bool { return !query.MayRead(q, f.Name) })
	}
	a.rows = candidate(def, ast.ViewSchema, q.Tree, def.Columns)
	return a
}

func copiesRows(sel *ast.Select) bool {
	copies := true
	ast.Walk(sel.Body, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.Core:
			copies = copies && !n.Distinct && !n.GroupByAll && len(n.GroupBy) == 0
		case *ast.Call:
			copies = copies && n.Over == nil
		case *ast.Select, *ast.Join, *ast.SetOp:
			copies = false
		}
		return copies
	})
	return copies && len(sel.With) == 0
}

// largeCopy is the rows from which a view that only copies most of a table is passed
// over: it would have to be loaded whole, where the table is read as far as needed.
const largeCopy = 100_000

func candidate(def *store.Definition, schema string, sel *ast.Select, columns []vector.Field) *rewrite.Candidate {
	view := rewrite.View{Name: def.Name, Relation: ast.TableName{Schema: schema, Name: def.Name}, Select: sel, Columns: columns}
	return rewrite.Analyze(view, func(name ast.TableName) (string, []vector.Field, bool) {
		t, ok := def.Tables[name.Key()]
		return name.Key(), t.Fields, ok
	})
}

// shadowOf returns a view's shadow and its candidate, or nil.
func (e *Engine) shadowOf(ctx context.Context, at *store.Snapshot, v *store.View) (*shadow.View, *rewrite.Candidate) {
	a := e.analysisOf(at, v)
	if a.never != "" || at.Schema(shadowSchema) != nil {
		return nil, nil
	}
	groups := e.Views.Shadow(ctx, v, at)
	if groups == nil {
		return nil, nil
	}
	a.groupsOnce.Do(func() { a.groups = candidate(v.Definition, shadowSchema, groups.Select, groups.Columns) })
	return groups, a.groups
}

// canAnswer reports whether a view's rows or its shadow could answer some query.
func (e *Engine) canAnswer(ctx context.Context, at *store.Snapshot, v *store.View) bool {
	if a := e.analysisOf(at, v); a.answersFromRows() {
		return true
	}
	_, groups := e.shadowOf(ctx, at, v)
	return groups != nil && groups.Unfit() == ""
}

func (a *analysis) answersFromRows() bool { return a.rows != nil && a.rows.Unfit() == "" }

// rebound names a column of the view's whose name now means another, or none.
func (a *analysis) rebound(snapshots map[string]*lake.Snapshot) string {
	for _, key := range slices.Sorted(maps.Keys(a.named)) {
		for _, f := range a.named[key] {
			if s := snapshots[key]; s != nil && !slices.ContainsFunc(s.Table.Fields(), func(now vector.Field) bool { return sameField(f, now) }) {
				return key + "." + f.Name
			}
		}
	}
	return ""
}

func sameField(a, b vector.Field) bool {
	return a.Name == b.Name && a.ID == b.ID && a.Type.Equal(b.Type) && slices.EqualFunc(a.Type.Fields, b.Type.Fields, sameField)
}

// viewsOf returns the views that read any of the tables with those keys.
func viewsOf(at *store.Snapshot, keys ...string) []*store.View {
	return slices.DeleteFunc(at.Views(), func(v *store.View) bool {
		return !slices.ContainsFunc(keys, func(key string) bool { return v.Tables[key].Name != "" })
	})
}

// offers returns what the views of the query's tables can be matched with.
func (r *route) offers(ctx context.Context) (offers []rewrite.Offer) {
	var shadows []rewrite.Offer
	r.in.Shadows = map[string]*shadow.View{}
	for _, v := range r.views {
		a := r.engine.analysisOf(r.in.Views, v)
		if a.rows == nil {
			r.passed = append(r.passed, rewrite.Miss{View: v.Name, Why: a.never})
			continue
		}
		unusable := sync.OnceValue(func() string { return r.unusable(ctx, v, a) })
		offers = append(offers, rewrite.Offer{Candidate: a.rows, Rows: v.RowCount, Unusable: unusable})
		if r.cfg.Reader {
			continue // a shadow holds counts, keys and groups that the view does not show
		}
		if groups, c := r.engine.shadowOf(ctx, r.in.Views, v); groups != nil {
			r.in.Shadows[c.Relation.Key()] = groups
			shadows = append(shadows, rewrite.Offer{Candidate: c, Rows: groups.RowCount, Unusable: unusable})
		}
	}
	return append(offers, shadows...) // of equals, the first wins
}

// unusable says why a view that fits cannot stand for the snapshots that the query has pinned.
func (r *route) unusable(ctx context.Context, v *store.View, a *analysis) string {
	if !refresh.Rewritable(v.Definition) {
		return "it has autorewrite = false"
	}
	if a.copies && v.RowCount >= largeCopy && !r.cfg.Reader {
		for key := range v.Tables {
			if s := r.snapshots[key]; s != nil && s.ClaimedRows() >= 0 && s.ClaimedRows() < 2*v.RowCount {
				return fmt.Sprintf("it only copies most of %s", key)
			}
		}
	}
	lag := r.engine.Views.Lag(ctx, r.in.Views, v, r.snapshots)
	allowed, _ := readDuration(r.get(maxStaleness)) // checked when it was set
	var why string
	switch column := a.rebound(r.snapshots); {
	case lag.Why != "" && lag.Age == 0:
		why = "it is stale: " + lag.Why
	case column != "":
		return fmt.Sprintf("the column %s is not what it was when the view was created", column)
	case lag.Age > allowed:
		why = fmt.Sprintf("it is stale by %s, and %s is %s: %s", roughly(lag.Age), maxStaleness, r.get(maxStaleness), lag.Why)
	default:
		return ""
	}
	if r.stale = true; v.Error != "" {
		why += ", and its last refresh failed"
	}
	return why
}

// roughly rounds an age up, so that it never seems to be within a limit that it exceeds.
func roughly(age time.Duration) string {
	unit := time.Second
	if age < unit {
		unit = time.Millisecond
	}
	return strings.Replace((age + unit - 1).Truncate(unit).String(), "m0s", "m", 1)
}
