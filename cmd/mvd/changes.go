package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/mvd/mvd"
	"github.com/mvd/mvd/internal/result"
)

func (a *app) changesCommand() *cobra.Command {
	var between mvd.SnapshotRange
	var files bool
	cmd := &cobra.Command{
		Use:   "changes SCHEMA.TABLE --from SNAPSHOT [--to SNAPSHOT]",
		Short: "Print the rows that changed in a table between two snapshots",
		Long: `Print the net rows by which a base table differs between two snapshots. The
column _weight has the number of copies inserted, or if negative deleted; an
updated row is one of each.

The ids of the snapshots that refreshes have read are in the column "snapshots"
of SYS_MV_REFRESH_HISTORY.`,
		Example: "  mvd changes lake.sales --from 0\n  mvd changes lake.sales --from 3051729675574597004 --files",
		Args:    arguments(1, 1, "the name of one table"),
		RunE: a.dbAction(func(ctx context.Context, db *mvd.DB, args []string) error {
			list := db.Changes
			if files {
				list = db.ChangedFiles
			}
			rows, err := list(ctx, args[0], between)
			if err != nil {
				return err
			}
			return a.print(result.Behind(rows))
		}),
	}
	cmd.Flags().Int64Var(&between.From, "from", 0, "the id of the older `SNAPSHOT`, or 0 for the empty table")
	cmd.Flags().Int64Var(&between.To, "to", 0, "the id of the newer `SNAPSHOT` (default the current one)")
	cmd.Flags().BoolVar(&files, "files", false, "list the data files that changed instead of the rows")
	cobra.CheckErr(cmd.MarkFlagRequired("from"))
	a.addFormatFlag(cmd)
	return cmd
}
