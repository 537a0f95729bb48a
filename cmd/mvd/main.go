// Command mvd keeps SQL materialized views fresh over Apache Iceberg tables.
// Run "mvd help" for its commands.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/memory"
	"github.com/mvd/mvd/internal/output"
)

const (
	exitFailure = 1
	exitUsage   = 2
	// exitClosedPipe is what a shell reports of a command that SIGPIPE ended.
	exitClosedPipe = 141
)

func main() {
	// The signal would end a server with its log's reader, and a query before it has cleaned up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, terminal: isTerminal(os.Stdout)}
	os.Exit(a.run(context.Background(), os.Args[1:]))
}

// run runs a command line and returns its exit code.
func (a *app) run(ctx context.Context, args []string) int {
	stdout := &watchedWriter{Writer: a.stdout}
	a.stdout = stdout
	root := a.rootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	switch failure := stdout.failure(); {
	case errors.Is(failure, syscall.EPIPE):
		return exitClosedPipe
	case failure != nil:
		a.report(fault.New(fault.IO, "the output is incomplete: %w", failure).WithHint("Make room for it, or send it elsewhere."))
		return exitFailure
	case err == nil:
		return 0
	case a.started:
		a.report(err)
		return exitFailure
	default:
		a.say("Error: %v\nRun '%s --help' for usage.", err, cmd.CommandPath())
		return exitUsage
	}
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "mvd",
		Short: "Incremental materialized views over Apache Iceberg tables",
		Long: `mvd keeps SQL materialized views fresh over Apache Iceberg tables by reading
only what changed. It speaks Amazon Redshift's view syntax.

Start with "mvd demo". Rows go to standard output; notices, progress and errors
go to standard error. The exit code is 0, 1 on failure, or 2 on bad usage.`,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(*cobra.Command, []string) error {
			if a.dir == "" {
				return errors.New("--dir is empty")
			}
			if text := os.Getenv("MVD_MEMORY_LIMIT"); a.memory == 0 && text != "" {
				if err := a.memory.Set(text); err != nil {
					return fmt.Errorf("invalid value %q for $MVD_MEMORY_LIMIT: %w", text, err)
				}
			}
			memory.LimitHeap(a.memory)
			if a.format == output.Arrow && a.terminal {
				return errors.New("--format arrow is binary: send it to a file or a pipe")
			}
			if a.escapeFormulas && a.format != output.CSV {
				return errors.New("--escape-formulas needs --format csv")
			}
			return nil
		},
	}
	root.SetFlagErrorFunc(plainFlagError)
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.PersistentFlags().StringVar(&a.dir, "dir", cmp.Or(os.Getenv("MVD_DIR"), "./mvd-data"),
		"keep views and history in `DIR`; $MVD_DIR sets the default")
	root.PersistentFlags().Var(&a.memory, "memory-limit",
		"spill to disk beyond `SIZE`, such as 1GB (default $MVD_MEMORY_LIMIT, or a share of the machine)")
	root.AddCommand(a.demoCommand(), a.sqlCommand(), a.refreshCommand(), a.statusCommand(), a.historyCommand(),
		a.explainCommand(), a.adviseCommand(), a.verifyCommand(), a.changesCommand(), a.backupCommand(), a.sandboxCommand(), a.serveCommand(), a.workerCommand(),
		a.userCommand(), a.versionCommand())
	root.Version = version()
	root.SetVersionTemplate("{{.Version}}\n")
	root.Flags().Bool("version", false, "print the version") // without cobra's -v, which means --verbose
	a.addCompletion(root)
	return root
}

// action makes work a command's RunE. Any error before it is reached is bad usage.
func (a *app) action(work func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) (err error) {
		defer fault.Recover(&err)
		a.started = true
		return work(cmd.Context(), args)
	}
}

// plainFlagError words a flag's bad number without the names of Go's functions.
func plainFlagError(_ *cobra.Command, err error) error {
	number, ok := errors.AsType[*strconv.NumError](err)
	if !ok {
		return err
	}
	want := "a whole number"
	switch {
	case number.Func == "ParseBool":
		want = "true or false"
	case errors.Is(number, strconv.ErrRange):
		want = "a smaller number"
	case number.Func == "ParseUint":
		want += ", 0 or more"
	}
	return errors.New(strings.Replace(err.Error(), number.Error(), "expected "+want, 1))
}

// arguments checks the number of a command's arguments, and names what is missing.
func arguments(fewest, most int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < fewest:
			return fmt.Errorf("%s needs %s", cmd.Name(), what)
		case len(args) > most:
			return fmt.Errorf("unexpected argument %q: %s takes %s", args[most], cmd.Name(), what)
		}
		return nil
	}
}

func (a *app) addFormatFlag(cmd *cobra.Command) {
	a.format = output.Table
	cmd.Flags().Var(&a.format, "format", "write rows as table, csv, json or arrow")
	a.addFormulasFlag(cmd)
}

func (a *app) addFormulasFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.escapeFormulas, "escape-formulas", false, "in csv, put ' before text that a spreadsheet would run as a formula")
}
