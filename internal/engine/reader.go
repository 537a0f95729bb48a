package engine

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/query"
	"github.com/mvd/mvd/internal/refresh"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// A reader may name a base table in a query that the rows of views answer entirely.
// It learns nothing of other tables: the lake is not even asked whether they exist.

// mostReasons bounds the near misses in a hint.
const mostReasons = 3

func denied(q *ast.Query, t ast.TableName) *fault.Error {
	return fault.New(fault.NotAllowed, "permission denied for table %s", t).WithHint(readerHint).At(q.Source, t.Pos)
}

// exposing returns the analyses of the views that may answer queries on a table.
func (e *Engine) exposing(at *store.Snapshot, t ast.TableName) (found []*analysis) {
	for _, v := range viewsOf(at, t.Key()) {
		if a := e.analysisOf(at, v); a.answersFromRows() && refresh.Rewritable(v.Definition) {
			found = append(found, a)
		}
	}
	return found
}

// mayName reports whether a reader's query may name a base table.
func (s *Session) mayName(at *store.Snapshot, t ast.TableName) bool {
	return s.get(rewriting) == "on" && len(s.engine.exposing(at, t)) > 0
}

// readerTable is [Session.baseTable] for a reader, to whom a view comes before any table.
func (s *Session) readerTable(ctx context.Context, v *version, q *ast.Query, t ast.TableName) (base, error) {
	if t.InViewSchema() && v.views.View(t.Name) != nil {
		return base{}, nil
	}
	schemas, full := []string{t.Schema}, t
	if t.Schema == "" {
		schemas = schemasOf(s.get(searchPath))
	}
	for _, full.Schema = range schemas {
		if !s.mayName(v.views, full) {
			continue
		}
		table, err := s.engine.pin(ctx, v, q, full)
		if err != nil && ctx.Err() == nil {
			err = denied(q, t).WithHint("Its views cannot be shown to be current: STV_MV_INFO says why. %s", readerHint)
		}
		return table, err
	}
	if !t.InViewSchema() {
		return base{}, denied(q, t)
	}
	names := history.SystemViews()
	for _, v := range v.views.Views() {
		names = append(names, v.Name)
	}
	missing := fault.New(fault.UndefinedTable, "view %q does not exist", t.String()).At(q.Source, t.Pos)
	if missing.Hint = fault.Suggest(t.Name, names); missing.Hint == "" {
		missing.Hint = "SHOW MATERIALIZED VIEWS lists the views."
	}
	return base{}, missing
}

// refuseReader returns the error of a query that views do not answer entirely.
func (r *route) refuseReader() error {
	reasons := r.reasons()
	reasons = append(reasons[:min(len(reasons), mostReasons)], readerHint)
	return r.in.refusal.WithHint("%s", strings.Join(reasons, ". "))
}

// sayable keeps from a reader a reason that names a column which no view does, as that for a star may.
func (r *route) sayable(why string) string {
	if r.in.refusal == nil {
		return why
	}
	visible := r.engine.describable(r.in).Tables
	for key, table := range r.in.bases {
		for _, f := range table.Table.Fields() {
			shown := slices.ContainsFunc(visible[key].Table.Fields(), func(known vector.Field) bool { return known.ID == f.ID })
			if !shown && (hasWord(why, f.Name) || hasWord(why, ast.FormatName(f.Name))) {
				return "it does not hold all that the query needs"
			}
		}
	}
	return why
}

func hasWord(text, word string) bool {
	found, err := regexp.MatchString(`(?i)(^|\W)`+regexp.QuoteMeta(word)+`(\W|$)`, text)
	return found || err != nil
}

// describable returns what a statement is prepared against. That is before its values are
// known, and so whether views answer it: a reader sees only the columns that views name.
func (e *Engine) describable(in inputs) query.Inputs {
	if in.refusal == nil {
		return in.Inputs
	}
	visible := in.unbarred()
	for key, table := range in.bases {
		views := e.exposing(in.Views, table.name)
		fields := slices.DeleteFunc(slices.Clone(table.Table.Fields()), func(f vector.Field) bool {
			return !slices.ContainsFunc(views, func(a *analysis) bool {
				return slices.ContainsFunc(a.named[table.name.Key()], func(named vector.Field) bool { return sameField(named, f) })
			})
		})
		if len(fields) == 0 {
			fields = []vector.Field{{Name: "?column?", Type: vector.Of(vector.Bool)}} // a relation needs one
		}
		visible.Tables[key] = table.WithFields(fields)
	}
	return visible
}

// discreet replaces, for a reader that names a base table, an error of binding by the refusal.
func (in inputs) discreet(ctx context.Context, err error) error {
	if err != nil && in.refusal != nil && ctx.Err() == nil {
		return in.refusal
	}
	return err
}
