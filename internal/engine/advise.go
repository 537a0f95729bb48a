package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/mvd/mvd/internal/advise"
	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/result"
	"github.com/mvd/mvd/internal/sqlparse"
)

// Advise proposes at most limit views for a workload, or any number if limit is 0. It changes nothing.
func (e *Engine) Advise(ctx context.Context, workload []advise.Query, limit int) (*advise.Advice, error) {
	s := e.NewSession(SessionConfig{})
	defer s.Close()
	// The transaction has each table loaded once.
	if _, err := s.Query(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"); err != nil {
		return nil, err
	}
	return Call(ctx, e, func(ctx context.Context) (*advise.Advice, error) {
		v, err := s.version(ctx, false)
		if err != nil {
			return nil, err
		}
		return advise.Advise(ctx, adviser{s, v}, workload, limit)
	})
}

// adviser is an [advise.Database].
type adviser struct {
	session *Session
	version *version
}

// open finds the tables of a SELECT. With rewriting off, its route neither uses a view nor is logged.
func (a adviser) open(ctx context.Context, path, sql string) (*route, error) {
	s := a.session
	s.values.session = map[string]string{rewriting: "off", searchPath: cmp.Or(path, settingsByKey[searchPath].initial)}
	statements, err := s.parseScript(ctx, sql)
	if err != nil {
		return nil, err
	}
	var q *ast.Query
	if len(statements) == 1 {
		q, _ = statements[0].(*ast.Query)
		if late, ok := statements[0].(*lateQuery); ok && !s.engine.catalog.Owns(ctx, late.tokens) {
			if q, err = s.personalize(late); err != nil {
				return nil, err
			}
		}
	}
	if q == nil {
		return nil, errors.New("it is about the session or the catalog")
	}
	in, err := s.inputs(ctx, q, true)
	if err != nil {
		return nil, err
	}
	return s.route(ctx, q, in, false)
}

func (a adviser) Bind(ctx context.Context, path, sql string) (*advise.Bound, error) {
	r, err := a.open(ctx, path, sql)
	if err != nil {
		return nil, err
	}
	bound := &advise.Bound{Query: r.original, Tables: tablesOf(r.snapshots), Offers: r.offers(ctx)}
	if bound.Columns, err = r.engine.columnsOf(ctx, r.original, r.in.Inputs); err == nil && slices.ContainsFunc(r.original.Tables, r.foundOnPath) {
		bound.Query, err = sqlparse.ParseQuery(ast.ToDuckDB(r.original, ast.Rewrite{Table: r.fullName}))
	}
	return bound, err
}

func (a adviser) Query(ctx context.Context, sql string) (*result.Rows, error) {
	r, err := a.open(ctx, "", sql)
	if err != nil {
		return nil, err
	}
	return r.run(ctx)
}

func (a adviser) Rows(ctx context.Context, name ast.TableName) (int64, error) {
	table, err := a.session.engine.pin(ctx, a.version, &ast.Query{}, name)
	if err != nil {
		return 0, err
	}
	size, err := table.Size(ctx)
	return size.Stored - size.Deleted, err
}

func (a adviser) Incremental(ctx context.Context, sql string) (bool, error) {
	q, err := sqlparse.ParseQuery(sql)
	if err != nil {
		return false, err
	}
	return a.session.engine.Views.Maintainable(ctx, q)
}

func (a adviser) HasView(name string) bool { return a.version.views.View(name) != nil }
