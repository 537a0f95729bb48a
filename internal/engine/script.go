package engine

import (
	"context"
	"iter"
	"time"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/result"
)

// Script runs statements separated by semicolons, yielding the result of each
// and closing it afterwards. The first statement that fails ends the script,
// and those before it stay done. A failure among the rows is left to [result.Rows.Err].
//
// Consecutive statements that create new views share their scans, so all of them
// may be done by the time the first is yielded.
func (s *Session) Script(ctx context.Context, script string) iter.Seq2[*result.Rows, error] {
	return func(yield func(*result.Rows, error) bool) {
		statements, err := s.parseScript(ctx, script)
		if err != nil {
			yield(nil, s.refuse("", err))
			return
		}
		step := func(rows *result.Rows, err error) bool {
			if err != nil {
				yield(nil, err)
				return false
			}
			defer rows.Close()
			return yield(rows, nil) && rows.Err() == nil
		}
		together := true
		for len(statements) > 0 {
			var created []creation
			if together {
				created, together, err = s.createTogether(ctx, statements)
			}
			switch {
			case err != nil:
				step(nil, s.refuse(createViewTag, err))
				return
			case len(created) == 0 && !step(s.start(ctx, statements[0], binding{})):
				return
			}
			for _, c := range created {
				if s.announce(c.entry, c.notices); !step(result.Done(createViewTag), nil) {
					return
				}
			}
			statements = statements[max(len(created), 1):]
		}
	}
}

// creation is what there is to tell of a new view.
type creation struct {
	entry   *history.Entry
	notices []string
}

// createTogether runs some of the CREATE MATERIALIZED VIEWs that statements begin
// with, or none. If one of them is going to fail, it is not worth trying again.
func (s *Session) createTogether(ctx context.Context, statements []ast.Statement) (created []creation, again bool, err error) {
	var creates []*ast.CreateView
	for _, statement := range statements {
		st, ok := statement.(*ast.CreateView)
		if !ok {
			break
		}
		creates = append(creates, st)
	}
	// Views go one at a time where the session has something to say about each.
	if len(creates) < 2 || s.admit(creates[0]) != nil || s.get(statementTimeout) != "0" || s.searches() {
		return nil, true, nil
	}
	started := time.Now()
	err = s.changing(ctx, func(ctx context.Context) (err error) {
		again, err = Call(ctx, s.engine, func(ctx context.Context) (bool, error) {
			return s.engine.Views.CreateTogether(ctx, creates, s.cfg.Progress, func(entry *history.Entry, notices []string) {
				created = append(created, creation{entry, notices})
			})
		})
		return err
	})
	for range created {
		s.cfg.Observe(Outcome{Tag: createViewTag, Duration: time.Since(started)})
	}
	return created, again, err
}
