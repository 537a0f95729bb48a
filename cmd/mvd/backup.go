package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/mvd/mvd/internal/backup"
)

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup DEST",
		Short: "Copy the state directory, even while it is in use",
		Long: `Copy the state directory to the new directory DEST, as it is at one moment. The
server and other commands go on meanwhile. DEST appears only when it is whole.

The copy can be queried and refreshed with --dir DEST, and leaves published
tables and tags to the original. To restore it, stop mvd, put it in DIR's place
and delete its file BACKUP.`,
		Example: "  mvd backup /backups/mvd-monday",
		Args:    arguments(1, 1, "the path of a new directory"),
		RunE: a.action(func(ctx context.Context, args []string) error {
			return interruptible(ctx, a.keepWaiting, func(ctx context.Context) error {
				made, err := backup.Make(ctx, a.dir, args[0], a.memory)
				if err == nil {
					a.notice(fmt.Sprintf("Backed up %s to %s (views: %d, %.1f MB).", a.dir, args[0], made.Views, float64(made.Bytes)/1e6))
				}
				return err
			})
		}),
	}
}
