package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/result"
	"github.com/mvd/mvd/internal/rewrite"
	"github.com/mvd/mvd/internal/sqlparse"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// RewriteCounts counts queries on base tables, in sessions that have rewriting on.
type RewriteCounts struct {
	// Answered were answered from views, in whole or in part.
	Answered atomic.Int64
	// Stale would have been, had a view been current.
	Stale atomic.Int64
	// Abandoned were rewritten, and then failed or gave other columns than the original.
	Abandoned atomic.Int64
	// Unanswered are the other aggregate queries.
	Unanswered atomic.Int64
}

// route is the way of one query to its rows: through views, or as it was written.
type route struct {
	*Session
	in       inputs
	original *ast.Query

	// snapshots holds the base tables by their full names, and views all that read one of them.
	snapshots map[string]*lake.Snapshot
	views     []*store.View
	// plain is the original as it would be written without parameters or a search_path.
	plain   *ast.Query
	matched rewrite.Result
	// passed holds the views that answer no query.
	passed []rewrite.Miss
	// stale is set if a view would have fitted, had it been current.
	stale bool

	// rewritten, unless nil, is to run instead of the original, and must give its columns.
	rewritten *ast.Query
	columns   []vector.Field
	// why, unless empty, is what keeps every view from being used.
	why string
}

// route finds the views that answer a query. filled is set if it had parameters.
func (s *Session) route(ctx context.Context, q *ast.Query, in inputs, filled bool) (*route, error) {
	r := &route{Session: s, in: in, original: q}
	if len(in.bases) == 0 {
		return r, nil
	}
	r.snapshots = make(map[string]*lake.Snapshot, len(in.bases))
	for _, table := range in.bases {
		r.snapshots[table.name.Key()] = table.Snapshot
	}
	r.views = viewsOf(in.Views, slices.Collect(maps.Keys(r.snapshots))...)
	if s.get(rewriting) == "off" {
		r.why = rewriting + " is off"
	} else if err := r.match(ctx, filled); ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		r.why = err.Error()
	}
	if in.refusal != nil && (r.rewritten == nil || slices.ContainsFunc(r.rewritten.Tables, r.isBase)) {
		return nil, r.refuseReader()
	}
	return r, nil
}

func (r *route) isBase(name ast.TableName) bool { return r.snapshots[name.Key()] != nil }

// match sets r.rewritten if views answer some of the query. Its errors are reasons
// to run the original, which has its own way of telling what is wrong with it.
func (r *route) match(ctx context.Context, filled bool) (err error) {
	defer fault.Recover(&err)
	if r.plain = r.original; filled || slices.ContainsFunc(r.original.Tables, r.foundOnPath) {
		if r.plain, err = sqlparse.ParseQuery(ast.ToDuckDB(r.original, ast.Rewrite{Table: r.fullName})); err != nil {
			return errors.New("the query cannot be read with its parameters in place")
		}
	}
	if r.plain.Tree == nil {
		return fmt.Errorf("the query uses %s", r.plain.Why)
	}
	r.matched = rewrite.Rewrite(r.plain.Tree, tablesOf(r.snapshots), r.offers(ctx))
	if r.matched.Select == nil {
		return nil
	}
	if r.columns, err = r.originalColumns(ctx); err != nil {
		return err
	}
	if r.rewritten, err = sqlparse.ParseQuery(ast.Format(r.matched.Select)); err != nil {
		return fmt.Errorf("the rewritten query is malformed: %w", err)
	}
	// From here on, tables go by their full names too.
	if r.in.refusal == nil {
		maps.Copy(r.in.Tables, r.snapshots)
	}
	r.rewritten.Span = r.original.Span
	ast.WalkTerms(r.rewritten.Terms, func(rest []ast.Term) { rest[0].Pos = r.original.Pos })
	return nil
}

// tablesOf tells the matcher of base tables, which it knows by the keys of their full names.
func tablesOf(snapshots map[string]*lake.Snapshot) rewrite.Tables {
	return func(name ast.TableName) (string, []vector.Field, bool) {
		if s := snapshots[name.Key()]; s != nil {
			return name.Key(), s.Table.Fields(), true
		}
		return "", nil, false
	}
}

func (r *route) foundOnPath(name ast.TableName) bool {
	return name.Schema == "" && r.in.bases[name.Key()].Snapshot != nil
}

// fullName spells a table or view so that it needs no search_path.
func (r *route) fullName(name ast.TableName) string {
	if r.foundOnPath(name) {
		name = r.in.bases[name.Key()].name
	}
	return ast.Format(&ast.TableRef{Name: name})
}

// run starts the query. If the rewritten one fails before its first rows, the original runs.
func (r *route) run(ctx context.Context) (*result.Rows, error) {
	counts, failure := &r.engine.Rewrites, error(nil)
	switch {
	case r.rewritten != nil:
		var rows *result.Rows
		if rows, failure = r.runRewritten(ctx); failure == nil {
			counts.Answered.Add(1)
			return rows, nil
		}
		if ctx.Err() != nil {
			return nil, failure
		}
		counts.Abandoned.Add(1)
		if err := r.abandon(failure); err != nil {
			return nil, err
		}
	case r.stale:
		counts.Stale.Add(1)
	case r.matched.Unanswered > 0:
		counts.Unanswered.Add(1)
	}
	started := time.Now()
	rows, err := r.engine.Queries.Select(ctx, r.original, r.in.Inputs)
	if err != nil {
		return nil, err
	}
	if fault.CodeOf(failure) == fault.DamagedState {
		r.warn(fmt.Sprintf("the base tables were read instead of a view: %v", failure))
	}
	return r.relay(rows, nil, started), nil
}

func (r *route) runRewritten(ctx context.Context) (*result.Rows, error) {
	started := time.Now()
	rows, err := r.engine.Queries.Select(ctx, r.rewritten, r.in.Inputs)
	if err != nil {
		return nil, err
	}
	if err := r.checkColumns(rows.Fields()); err != nil {
		rows.Close()
		return nil, err
	}
	first, err := rows.NextBatch()
	if err != nil {
		return nil, err
	}
	return r.relay(rows, first, started), nil
}

// abandon gives up the rewritten query because of a failure. A reader has no other.
func (r *route) abandon(failure error) error {
	r.rewritten, r.why = nil, fmt.Sprintf("the rewritten query was abandoned: %v", failure)
	switch {
	case r.in.refusal == nil:
		return nil
	case errors.Is(failure, errOtherColumns):
		return r.refuseReader()
	}
	return failure
}

// relay returns first, if it has been read, and then the rest of rows. It logs a query
// that wanted a view, unless that fails, with the time that it has worked since started.
func (r *route) relay(rows *result.Rows, first *vector.Batch, started time.Time) *result.Rows {
	wanting := r.matched.Unanswered > 0 && !r.stale
	if first == nil && !wanting {
		return rows
	}
	took, failed, given := time.Since(started), false, false
	return result.Stream(rows.Fields(), func() (b *vector.Batch, err error) {
		if b, first = first, nil; b == nil {
			asked := time.Now()
			b, err = rows.NextBatch()
			took += time.Since(asked)
		}
		failed, given = err != nil, true
		return b, err
	}).OnClose(func() {
		if rows.Close(); wanting && given && !failed {
			r.engine.log.Record(r.plain.Text, took)
		}
	})
}
