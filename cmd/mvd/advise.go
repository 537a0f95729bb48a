package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mvd/mvd/internal/advise"
	"github.com/mvd/mvd/internal/engine"
	"github.com/mvd/mvd/internal/inert"
	"github.com/mvd/mvd/internal/output"
)

// adviceFormat is a format of rows, or else empty for a script.
type adviceFormat struct{ output.Format }

func (f *adviceFormat) Set(name string) error {
	if strings.EqualFold(name, "sql") {
		f.Format = ""
	} else if f.Format.Set(name) != nil {
		return errors.New("the formats are sql, table, csv, json and arrow")
	}
	return nil
}

type adviseFlags struct {
	files                   []string
	limit                   uint32
	format                  adviceFormat
	verbose, list, clearing bool
}

func (a *app) adviseCommand() *cobra.Command {
	var flags adviseFlags
	cmd := &cobra.Command{
		Use:   "advise [-f FILE]",
		Short: "Propose views for the queries that none answers",
		Long: `Print the few CREATE MATERIALIZED VIEW statements that would cover most of the
time of the aggregate queries that no view answers. Nothing is created.

The queries come from the directory's log, or from files. To size the views, a
sample is taken of the tables, which costs one scan for each different join.`,
		Example: `  mvd advise
  mvd advise -f dashboard.sql --verbose
  mvd advise --limit 3 | mvd sql`,
		Args: func(cmd *cobra.Command, args []string) error {
			a.format = flags.format.Format
			return arguments(0, 0, "its queries from the log or from -f")(cmd, args)
		},
		RunE: a.action(func(ctx context.Context, _ []string) error { return a.advise(ctx, flags) }),
	}
	cmd.Flags().StringArrayVarP(&flags.files, "file", "f", nil, "read the queries in `FILE`, or - for standard input, and not the log; may be repeated")
	cmd.Flags().Uint32Var(&flags.limit, "limit", 5, "propose at most `N` views; 0 for any number")
	cmd.Flags().Var(&flags.format, "format", "write sql (the default), or a row for each view as table, csv, json or arrow")
	a.addFormulasFlag(cmd)
	cmd.Flags().BoolVarP(&flags.verbose, "verbose", "v", false, "list the queries that each view covers, and those that are left")
	cmd.Flags().BoolVar(&flags.list, "show-log", false, "print the log instead")
	cmd.Flags().BoolVar(&flags.clearing, "clear-log", false, "empty the log instead")
	for _, flag := range []string{"file", "limit", "verbose"} {
		cmd.MarkFlagsMutuallyExclusive(flag, "show-log", "clear-log")
	}
	return cmd
}

func (a *app) advise(ctx context.Context, flags adviseFlags) (err error) {
	workload, err := a.readQueries(flags.files)
	if err != nil {
		return err
	}
	if err := a.requireState(); err != nil {
		return err
	}
	e, err := engine.Open(engine.Config{Dir: a.dir, Memory: a.memory, Notice: a.notice})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	log := advise.NewLog(a.dir)
	if flags.clearing {
		if err = log.Clear(); err == nil {
			a.notice("The query log is empty.")
		}
		return err
	}
	if len(flags.files) == 0 {
		entries, err := log.Entries()
		if err != nil {
			return err
		} else if flags.list {
			return a.printLog(entries)
		}
		for _, entry := range entries {
			workload = append(workload, advise.Query{Entry: entry})
		}
	}
	if len(workload) > 0 && isTerminal(a.stderr) {
		a.say("Examining %s, and sampling their tables.", countedQueries(len(workload)))
	}
	return interruptible(ctx, a.abandon, func(ctx context.Context) error {
		advice, err := e.Advise(ctx, workload, int(flags.limit))
		if err != nil {
			return err
		}
		return a.printAdvice(advice, len(workload), flags)
	})
}

func (a *app) readQueries(files []string) (workload []advise.Query, _ error) {
	for _, file := range files {
		script, err := a.readScript(file)
		if err != nil {
			return nil, err
		}
		if file == "-" {
			file = "stdin"
		}
		queries, others, err := advise.ReadScript(file, script)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		if len(others) > 0 {
			a.notice(fmt.Sprintf("Skipped %s other than SELECT: %s.", counted(int64(len(others)), "statement", "statements"), some(others)))
		}
		workload = append(workload, queries...)
	}
	return workload, nil
}

// printAdvice writes the views, and says on standard error what they leave.
func (a *app) printAdvice(advice *advise.Advice, queries int, flags adviseFlags) (err error) {
	invalid := 0
	for _, left := range advice.Left {
		if left.Reason == advise.Invalid {
			invalid++
			a.notice(fmt.Sprintf("Skipped %s: %s", brief(left.Query), inertLine(left.Detail)))
		}
	}
	if invalid > 0 && invalid == queries && len(flags.files) > 0 {
		return fmt.Errorf("none of the queries can be run in %s", a.dir)
	}
	if a.format != "" {
		err = a.write(adviceRows(advice, a.format == output.Table))
	} else if script := adviceScript(advice, flags.verbose); a.terminal {
		_, err = io.WriteString(a.stdout, inert.Lines(script))
	} else {
		_, err = io.WriteString(a.stdout, script)
	}
	switch {
	case queries > 0:
		a.notice(adviceSummary(advice, flags.verbose))
	case len(flags.files) > 0:
		a.notice("There is no SELECT to advise on.")
	default:
		a.notice(fmt.Sprintf("The query log of %s is empty. It fills as aggregate queries on base tables run; -f reads a file of queries instead.", a.dir))
	}
	return err
}
