package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/mvd/mvd"
)

func (a *app) refreshCommand() *cobra.Command {
	var options mvd.RefreshOptions
	cmd := &cobra.Command{
		Use:   "refresh (VIEW... | --all)",
		Short: "Bring views up to date",
		Long: `Bring views up to date by applying what changed in their tables.

Views refreshed together see the same snapshots and share their scans. A view
that fails keeps its rows and does not stop the others; the exit code is then 1.`,
		Example: "  mvd refresh totals\n  mvd refresh --all\n  mvd refresh totals --full",
		Args: func(_ *cobra.Command, args []string) error {
			if options.All == (len(args) > 0) {
				return errors.New("refresh needs either the names of views or --all")
			}
			return nil
		},
		RunE: a.dbAction(func(ctx context.Context, db *mvd.DB, args []string) error {
			if options.All {
				if names, err := a.views(ctx, db); len(names) == 0 {
					return err
				}
			}
			options.Views = args
			outcomes, err := db.Refresh(ctx, options)
			for _, outcome := range outcomes {
				if !outcome.Failed {
					a.notice(outcome.String())
				}
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&options.All, "all", false, "refresh every view")
	cmd.Flags().BoolVar(&options.Full, "full", false, "recompute the views instead of applying changes")
	cmd.Flags().BoolVar(&options.Cascade, "cascade", false, "first refresh the views that they read")
	return cmd
}
