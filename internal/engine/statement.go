package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/refresh"
	"github.com/mvd/mvd/internal/result"
)

// The names of the one column of EXPLAIN and of SHOW CREATE.
const (
	planColumn       = "QUERY PLAN"
	definitionColumn = "definition"
)

func (s *Session) start(ctx context.Context, statement ast.Statement, b binding) (*result.Rows, error) {
	tag, harmless := classify(statement)
	if err := s.admit(statement); err != nil {
		return nil, s.refuse(tag, err)
	}
	return s.metered(ctx, tag, !harmless, func(ctx context.Context) (*result.Rows, error) {
		if !harmless {
			return result.Done(tag), s.changing(ctx, func(ctx context.Context) error { return s.change(ctx, statement) })
		}
		rows, err := s.runAsPromised(ctx, statement, b)
		if rows == nil && err == nil {
			rows = result.Done(tag)
		}
		return rows, err
	})
}

// runAsPromised is run, but fails if a prepared statement's columns have changed.
func (s *Session) runAsPromised(ctx context.Context, statement ast.Statement, b binding) (*result.Rows, error) {
	rows, err := s.run(ctx, statement, b)
	switch {
	case err != nil:
		return nil, err
	case rows != nil && b.prepared != nil && !b.prepared.promised(rows.Fields()):
		rows.Close()
		return nil, changedResult()
	}
	return rows, nil
}

// run runs a statement that changes at most the session. It may return no result.
func (s *Session) run(ctx context.Context, statement ast.Statement, b binding) (*result.Rows, error) {
	switch st := statement.(type) {
	case *ast.ShowViews:
		v, err := s.version(ctx, false)
		if err != nil {
			return nil, err
		}
		rows, err := s.engine.systemRows(ctx, v, infoView)
		return result.Of("SHOW", history.Columns(infoView), rows), err
	case *ast.ShowCreateView:
		if _, err := s.engine.Views.Resolve(ctx, st.Source, st.Name); err != nil {
			return nil, err
		}
		text, err := s.engine.Views.ShowCreate(ctx, st.Name.Name)
		return result.Lines("SHOW", definitionColumn, []string{text}), err
	case *ast.Explain:
		lines, err := s.explain(ctx, st.Statement, b)
		return result.Lines("EXPLAIN", planColumn, lines), err
	case *ast.Show:
		return s.show(st)
	case *ast.Set:
		return nil, s.set(st.Span, st.Assignments, st.Local)
	case *ast.SetConfig:
		return s.setConfig(st, b.args)
	case *ast.Reset:
		return nil, s.reset(st)
	case *ast.Begin:
		return nil, s.begin(st)
	case *ast.End:
		return s.end(st)
	case *ast.Savepoint:
		return nil, s.savepoint(st)
	case *ast.Release:
		return nil, s.unwind(st.Span, st.Name, true)
	case *ast.RollbackTo:
		return nil, s.unwind(st.Span, st.Name, false)
	case *ast.Discard:
		return nil, s.discard(st)
	case *ast.Unlisten:
		return nil, nil // no session listens
	case *ast.Prepare:
		return nil, s.prepareNamed(ctx, st)
	case *ast.Execute:
		return s.executeNamed(ctx, st)
	case *ast.Deallocate:
		return nil, s.deallocate(st.Name.Name)
	case *declaration:
		return nil, s.declare(ctx, st, b)
	case *ast.Fetch:
		return s.fetch(ctx, st)
	case *ast.Close:
		return nil, s.closeCursor(st)
	default:
		return s.query(ctx, statement, b)
	}
}

// changing runs work that commits by itself, and then passes on its notices. A
// repeatable transaction moves on to the latest version, so as to see its own work.
func (s *Session) changing(ctx context.Context, work func(context.Context) error) error {
	var mu sync.Mutex
	var notices []string
	err := work(fault.WithNotices(ctx, func(text string) {
		mu.Lock()
		defer mu.Unlock()
		notices = append(notices, text)
	}))
	mu.Lock()
	defer mu.Unlock()
	s.announce(nil, notices)
	if err == nil {
		if s.changes++; s.tx != nil {
			s.tx.pinned = nil
		}
	}
	return err
}

func (s *Session) change(ctx context.Context, statement ast.Statement) error {
	switch st := statement.(type) {
	case *ast.CreateSchema:
		return s.engine.Views.CreateSchema(ctx, st)
	case *ast.CreateExternalTable:
		return s.engine.Views.CreateTable(ctx, st)
	case *ast.SetDefaultRole:
		return s.engine.Views.SetDefaultRole(ctx, st)
	case *ast.DropSchema:
		defer s.forgetDropped(ctx)
		return s.engine.Views.DropSchema(ctx, st)
	case *ast.DropTable:
		defer s.forgetDropped(ctx)
		return s.engine.Views.DropTable(ctx, st)
	case *ast.CreateView:
		return s.createView(ctx, st)
	case *ast.AlterView:
		return s.engine.Views.Alter(ctx, st)
	case *ast.DropView:
		defer s.forgetDropped(ctx)
		return s.dropViews(ctx, st)
	case *ast.Refresh:
		return s.refreshViews(ctx, st)
	default:
		return unsupported(statement)
	}
}

func unsupported(statement ast.Statement) error {
	at := statement.Where()
	return fault.New(fault.Unsupported, "this statement cannot be run here").At(at.Source, at.Pos)
}

func (s *Session) createView(ctx context.Context, st *ast.CreateView) error {
	if err := s.checkDefinition(ctx, st.Query); err != nil {
		return err
	}
	entry, notices, err := s.engine.Views.Create(ctx, st, s.cfg.Progress)
	if err == nil {
		s.announce(entry, notices)
	}
	return err
}

// announce tells of a CREATE MATERIALIZED VIEW. The entry is nil if it did nothing.
func (s *Session) announce(entry *history.Entry, notices []string) {
	if entry != nil {
		s.notice(entry.String())
	}
	for _, notice := range notices {
		s.notice(notice)
	}
}

// forgetDropped lets go of the views that are gone, so that their room on the disk is free.
func (s *Session) forgetDropped(ctx context.Context) {
	if at, err := s.engine.Store.Snapshot(ctx); err == nil {
		_ = s.engine.Queries.Forget(ctx, at) // the statement has taken effect all the same
	}
}

func (s *Session) dropViews(ctx context.Context, st *ast.DropView) error {
	dropped, err := s.engine.Views.Drop(ctx, st)
	if err != nil {
		return err
	}
	for _, name := range dropped {
		if !slices.ContainsFunc(st.Names, func(named ast.ViewName) bool { return strings.EqualFold(named.Name, name) }) {
			s.notice(fmt.Sprintf("dropped materialized view %q too", name))
		}
	}
	return nil
}

func (s *Session) refreshViews(ctx context.Context, st *ast.Refresh) error {
	views, err := s.engine.Views.Resolve(ctx, st.Source, st.Names...)
	if err != nil {
		return err
	}
	entries, err := s.engine.Views.Refresh(ctx, refresh.Request{Views: views, Full: st.Full, Cascade: st.Cascade, Progress: s.cfg.Progress})
	for _, entry := range entries {
		if entry.Status != history.Failed {
			s.notice(entry.String())
		}
	}
	return err
}

func (s *Session) explain(ctx context.Context, statement ast.Statement, b binding) ([]string, error) {
	switch st := statement.(type) {
	case *ast.Query:
		in, err := s.inputs(ctx, st, false)
		if err != nil {
			return nil, err
		}
		r, err := s.route(ctx, b.fill(st), in, len(b.constants) > 0)
		if err != nil {
			return nil, err
		}
		return r.explain(ctx)
	case *lateQuery:
		q, err := s.personalize(st)
		if err != nil {
			return nil, st.relocate(err)
		}
		lines, err := s.explain(ctx, q, b)
		return lines, st.relocate(err)
	case *ast.CreateView:
		lines, err := s.engine.Views.ExplainQuery(ctx, st.Query)
		if err == nil && st.Options[ast.OptionRefreshMode] == "full" {
			lines = append(lines, "", "With refresh_mode = 'full', every refresh starts afresh instead of applying changes.")
		}
		if err == nil && st.Iceberg != nil {
			lines = append(lines, "", fmt.Sprintf("Each refresh would be published to the Iceberg table %s.%s.", st.Name.Schema, st.Name.Name))
		}
		return lines, err
	case *ast.Refresh:
		views, err := s.engine.Views.Resolve(ctx, st.Source, st.Names...)
		if err != nil {
			return nil, err
		}
		var lines []string
		for i, name := range views {
			plan, err := s.engine.Views.Explain(ctx, name)
			if err != nil {
				return nil, err
			}
			if i > 0 {
				lines = append(lines, "")
			}
			lines = append(lines, plan...)
		}
		return lines, nil
	default:
		return nil, unsupported(statement)
	}
}
