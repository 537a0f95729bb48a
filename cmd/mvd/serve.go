package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/memory"
	"github.com/mvd/mvd/internal/server"
)

func (a *app) serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve views to SQL clients and keep them fresh",
		Long: `Answer PostgreSQL clients, refresh views as their AUTO REFRESH, schedule and
target_lag ask, and serve a web page, a JSON API and metrics.

Each flag can also be a variable, such as MVD_SQL_ADDR, or a line of the settings
file, such as "sql_addr: 127.0.0.1:5439". A flag comes before a variable, and a
variable before the file.

With no users, anyone on this machine is let in and nobody else: see "mvd user".
SIGHUP reads the users and the certificate again. SIGTERM stops the server.`,
		Example: "  mvd serve\n  psql -h 127.0.0.1 -p 5439 mvd",
		Args:    arguments(0, 0, "no arguments"),
	}
	flags := a.addServeFlags(cmd.Flags())
	cmd.RunE = a.action(func(ctx context.Context, _ []string) error {
		if err := flags.load(cmd.Flags()); err != nil {
			return err
		}
		return flags.serve(ctx, func(context.Context, *server.Server) error { return nil })
	})
	return cmd
}

// serveFlags is the command line of a server.
type serveFlags struct {
	app      *app
	settings server.Settings
	file     *settingsFile
	logging  logFlags
}

func (a *app) addServeFlags(flags *pflag.FlagSet) *serveFlags {
	f := &serveFlags{app: a, settings: server.DefaultSettings(""), file: a.addConfigFlag(flags)}
	f.settings.AddFlags(flags)
	f.logging.add(flags)
	return f
}

// load fills in what the command line left out, from the environment and the
// file. It skips the named flags of the command, which are not settings.
func (f *serveFlags) load(flags *pflag.FlagSet, skip ...string) error {
	f.file.fix()
	file, err := f.file.read()
	if err != nil {
		return err
	}
	if err := file.Apply(flags, append(skip, "help", "config")...); err != nil {
		return err
	}
	memory.LimitHeap(f.app.memory)
	f.settings.Accounts, err = file.Accounts()
	return err
}

// serve runs a server until a signal stops it, and beside it meanwhile, whose failure stops it too.
func (f *serveFlags) serve(parent context.Context, meanwhile func(context.Context, *server.Server) error) error {
	ctx, stop := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	defer stop()
	hangup := make(chan os.Signal, 1)
	signal.Notify(hangup, syscall.SIGHUP)
	defer signal.Stop(hangup)

	settings, log := f.settings, f.logging.logger(f.app.stderr)
	settings.Dir, settings.Memory, settings.Version, settings.Log = f.app.dir, f.app.memory, version(), log
	s, err := server.Start(ctx, settings)
	if err != nil {
		return err
	}
	log.Info("listening", "sql", s.SQLAddr(), "http", s.URL(), "dir", settings.Dir, "users", len(settings.Accounts))
	var group errgroup.Group
	group.Go(func() error {
		defer stop()
		return s.Wait()
	})
	group.Go(func() error {
		if err := meanwhile(ctx, s); err != nil && ctx.Err() == nil {
			stop()
			return err
		}
		return nil
	})
	for {
		select {
		case <-hangup:
			if err := f.reload(s); err != nil {
				log.Error("cannot reload", "error", fault.Render(err))
			} else {
				log.Info("reloaded the users and the certificate")
			}
		case <-ctx.Done():
			stop() // so that a second signal ends the process
			log.Info("stopping once running statements end; a second signal ends mvd at once", "timeout", settings.ShutdownTimeout)
			return group.Wait()
		}
	}
}

func (f *serveFlags) reload(s *server.Server) error {
	accounts, err := f.file.accounts()
	if err != nil {
		return err
	}
	return s.Reload(accounts)
}
