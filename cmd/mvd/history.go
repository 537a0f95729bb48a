package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/mvd/mvd"
	"github.com/mvd/mvd/internal/output"
	"github.com/mvd/mvd/internal/token"
)

// historyColumns are those that fit a screen.
const historyColumns = `mv_name, status, refresh_type, date_trunc('second', start_time) AS start_time,
	round(duration / 1000.0, 1) AS ms, rows_inserted, rows_deleted, files_read, ran_on, reason,
	CASE WHEN status = 'Failed' THEN detail ELSE '' END AS error`

func (a *app) historyCommand() *cobra.Command {
	var limit uint32
	cmd := &cobra.Command{
		Use:   "history [VIEW]",
		Short: "List past refreshes, newest first",
		Long: `List past refreshes, failed ones too, newest first. The table shows the main
columns of SYS_MV_REFRESH_HISTORY; the other formats have them all.`,
		Example: "  mvd history\n  mvd history totals --limit 1 --format json",
		Args:    arguments(0, 1, "the name of one view at most"),
		RunE: a.dbAction(func(ctx context.Context, db *mvd.DB, args []string) error {
			from := " FROM sys_mv_refresh_history h"
			if len(args) > 0 {
				name, missing := a.findView(ctx, db, args[0])
				from += " WHERE lower(mv_name) = lower(" + token.QuoteString(name) + ")"
				// History outlives its view, so a name is wrong only if it has none.
				if missing != nil && !hasRows(ctx, db, "SELECT 1"+from) {
					return missing
				}
			}
			sql := "SELECT *"
			if a.format == output.Table {
				sql = "SELECT " + historyColumns
			}
			sql += from + " ORDER BY h.start_time DESC, mv_name"
			if limit > 0 {
				sql += fmt.Sprintf(" LIMIT %d", limit)
			}
			return a.printQuery(ctx, db, sql)
		}),
	}
	cmd.Flags().Uint32Var(&limit, "limit", 0, "show only the newest `N` refreshes")
	a.addFormatFlag(cmd)
	return cmd
}

func hasRows(ctx context.Context, db *mvd.DB, sql string) bool {
	rows, err := db.Query(ctx, sql)
	if err != nil {
		return false
	}
	defer func() { _ = rows.Close() }()
	return rows.Next()
}
