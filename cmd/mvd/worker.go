package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/mvd/mvd/internal/cluster"
	"github.com/mvd/mvd/internal/config"
	"github.com/mvd/mvd/internal/engine"
	"github.com/mvd/mvd/internal/server"
)

func (a *app) workerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Do parts of a server's large refreshes",
		Long: `Take tasks, one at a time, from servers that have the same --temporal,
--task-queue and --exchange, and the same version of mvd. A worker reads the
tables with its own credentials and keeps no state, so it can be stopped at any time.

Each flag can also be a variable, such as MVD_TEMPORAL.`,
		Example: "  mvd worker --temporal 127.0.0.1:7233 --exchange s3://bucket/exchange",
		Args:    arguments(0, 0, "no arguments"),
	}
	settings, flags := cluster.DefaultSettings(), cmd.Flags()
	settings.AddFlags(flags)
	scratch := flags.String("scratch", "", "spill to a folder under `DIR` (default the system's temporary folder)")
	var threads int
	flags.Var(server.Count(&threads), "threads", "use this `NUMBER` of threads for a task; 0 for one per core")
	var logging logFlags
	logging.add(flags)
	cmd.RunE = a.action(func(ctx context.Context, _ []string) (err error) {
		if err := config.Empty().Apply(flags, "help"); err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(ctx, stop) // so that a second signal ends the process
		settings.Log = logging.logger(a.stderr)
		dir, remove, err := cluster.Scratch(*scratch)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, remove()) }()
		runner, err := engine.OpenRunner(engine.Config{
			Dir: dir, Workers: threads, Memory: a.memory, Notice: func(text string) { settings.Log.Warn(text) },
		})
		if err != nil {
			return err
		}
		return errors.Join(cluster.Serve(ctx, settings, runner), runner.Close())
	})
	return cmd
}
