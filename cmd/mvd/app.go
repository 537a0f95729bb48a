package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/mvd/mvd"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/inert"
	"github.com/mvd/mvd/internal/memory"
	"github.com/mvd/mvd/internal/output"
	"github.com/mvd/mvd/internal/result"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/token"
)

// app is one run of the program: its streams, and the flags that commands share.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	// terminal is set if stdout is one.
	terminal bool

	dir            string
	format         output.Format
	escapeFormulas bool
	memory         memory.Size

	// started is set once the command line has been accepted.
	started  bool
	progress progress
	// notices counts the notices shown.
	notices int
}

// isTerminal takes a reader or a writer.
func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// say writes a line to standard error, where a failure has nowhere to be reported.
// It may quote names and values from anywhere.
func (a *app) say(format string, args ...any) {
	a.progress.clear()
	_, _ = fmt.Fprintln(a.stderr, inert.Lines(fmt.Sprintf(format, args...)))
}

// notice shows a remark, and counts it.
func (a *app) notice(text string) {
	a.notices++
	a.say("%s", text)
}

// report shows an error, or each of several that were joined.
func (a *app) report(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok && strings.Contains(err.Error(), "\n") {
		for _, err := range joined.Unwrap() {
			a.report(err)
		}
		return
	}
	a.say("Error: %s", fault.Render(err))
}

// withDB runs work with the state directory open.
func (a *app) withDB(work func(*mvd.DB) error) error {
	options := []mvd.Option{mvd.WithNotices(a.notice), mvd.WithMemoryLimit(int64(a.memory))}
	if isTerminal(a.stderr) {
		a.progress.out = a.stderr
		options = append(options, mvd.WithProgress(a.progress.update))
	}
	db, err := mvd.Open(a.dir, options...)
	if err != nil {
		return err
	}
	defer a.progress.clear()
	return errors.Join(work(db), db.Close())
}

// requireState keeps a mistyped path from passing for a directory in which all is well.
func (a *app) requireState() error {
	if store.Exists(a.dir) {
		return nil
	}
	return fault.New(fault.InvalidParameter, "%s is not a state directory", a.dir).
		WithHint("Name the right one with --dir, or create a view there with `mvd sql`.")
}

// dbAction is action for a command that does one thing with a state directory that exists.
func (a *app) dbAction(work func(ctx context.Context, db *mvd.DB, args []string) error) func(*cobra.Command, []string) error {
	return a.action(func(ctx context.Context, args []string) error {
		if err := a.requireState(); err != nil {
			return err
		}
		return a.withDB(func(db *mvd.DB) error {
			return interruptible(ctx, a.abandon, func(ctx context.Context) error { return work(ctx, db, args) })
		})
	})
}

// print writes rows to standard output, and closes them.
func (a *app) print(r *result.Rows) error {
	defer r.Close()
	a.progress.clear()
	// A plan or a definition is text to read or to copy, and a frame would be in the way.
	if tag := r.Tag(); a.format == output.Table && len(r.Fields()) == 1 && (tag == "EXPLAIN" || tag == "SHOW") {
		lines, err := r.Text()
		for _, line := range lines {
			if _, err := fmt.Fprintln(a.stdout, inert.Lines(line[0])); err != nil {
				return err
			}
		}
		return err
	}
	return a.write(r)
}

func (a *app) write(rows output.Rows) error {
	return output.Write(a.stdout, output.Style{Format: a.format, Terminal: a.terminal, EscapeFormulas: a.escapeFormulas}, rows)
}

func (a *app) printQuery(ctx context.Context, db *mvd.DB, sql string) error {
	rows, err := db.Query(ctx, sql)
	if err != nil {
		return err
	}
	return a.print(result.Behind(rows))
}

// views returns the names of all views, with a notice if there are none: the
// likeliest cause is the wrong directory.
func (a *app) views(ctx context.Context, db *mvd.DB) ([]string, error) {
	names, err := db.Views(ctx)
	if err == nil && len(names) == 0 {
		a.notice(fmt.Sprintf("There are no materialized views in %s.", a.dir))
	}
	return names, err
}

// findView returns a view's plain name, given that or the "schema.table" that it is
// published as. If there is no such view, it returns name and an error.
func (a *app) findView(ctx context.Context, db *mvd.DB, name string) (string, error) {
	names, err := db.Views(ctx)
	if err != nil || slices.ContainsFunc(names, func(known string) bool { return strings.EqualFold(known, name) }) {
		return name, err
	}
	for i, c := range name {
		if c == '.' && hasRows(ctx, db, "SHOW CREATE MATERIALIZED VIEW "+token.QuoteName(name[:i])+"."+token.QuoteName(name[i+1:])) {
			return name[i+1:], nil
		}
	}
	missing := fault.New(fault.UndefinedTable, "materialized view %q does not exist in %s", name, a.dir)
	if missing.Hint = fault.Suggest(name, names); missing.Hint == "" {
		missing.Hint = "`mvd status` lists the views."
	}
	return name, missing
}
