package main

import (
	"context"
	"errors"
	"iter"

	"github.com/spf13/cobra"

	"github.com/mvd/mvd"
	"github.com/mvd/mvd/internal/engine"
	"github.com/mvd/mvd/internal/result"
)

func (a *app) sqlCommand() *cobra.Command {
	var in scriptInput
	cmd := &cobra.Command{
		Use:   "sql [-c SQL | -f FILE]",
		Short: "Attach catalogs, create and refresh views, and query them",
		Long: `Run SQL: attach catalogs, create and refresh views, and query views and tables.

Without -c or -f, the SQL comes from standard input, or from a prompt on a
terminal. Each statement commits by itself. A script stops at the first
statement that fails. Settings last until the command ends.`,
		Example: `  mvd sql -c "CREATE EXTERNAL SCHEMA lake FROM ICEBERG CATALOG 'sandbox' DATABASE 'shop'"
  mvd sql -c "CREATE MATERIALIZED VIEW totals AS SELECT region, SUM(amount) FROM lake.sales GROUP BY 1"
  mvd sql -c "SELECT * FROM totals" --format csv
  mvd sql -f views.sql`,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			return a.runScripts(ctx, in, "mvd", func(use func(executor) error) error {
				return a.withSession(func(session *engine.Session) error {
					return use(func(ctx context.Context, script string) error {
						return a.runScript(session.Script(ctx, script))
					})
				})
			})
		}),
	}
	in.addFlags(cmd)
	a.addFormatFlag(cmd)
	return cmd
}

// withSession runs work in one session, so that a SET or a BEGIN outlasts its line.
func (a *app) withSession(work func(*engine.Session) error) error {
	e, err := engine.Open(engine.Config{Dir: a.dir, Memory: a.memory, Notice: a.notice})
	if err != nil {
		return err
	}
	cfg := engine.SessionConfig{Notice: a.notice}
	if isTerminal(a.stderr) {
		a.progress.out, cfg.Progress = a.stderr, a.progress.update
	}
	defer a.progress.clear()
	session := e.NewSession(cfg)
	err = work(session)
	session.Close()
	return errors.Join(err, e.Close())
}

// runSQL runs a script in a session of its own.
func (a *app) runSQL(ctx context.Context, db *mvd.DB, script string) error {
	return a.runScript(func(yield func(*result.Rows, error) bool) {
		for rows, err := range db.Script(ctx, script) {
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(result.Behind(rows), nil) {
				return
			}
		}
	})
}

// runScript shows the results of a script. A statement that shows nothing else shows its tag.
func (a *app) runScript(results iter.Seq2[*result.Rows, error]) error {
	notices := a.notices
	for rows, err := range results {
		switch {
		case err != nil:
		case len(rows.Fields()) > 0:
			err = a.print(rows)
		case a.notices == notices:
			a.notice(rows.Tag())
		}
		if err != nil {
			return err
		}
		notices = a.notices
	}
	return nil
}
