package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mvd/mvd"
)

// demoStep is a remark, then statements for the sandbox, then statements for mvd.
type demoStep struct{ remark, sandbox, sql string }

const (
	demoRefresh = "REFRESH MATERIALIZED VIEW sales_summary"
	demoSelect  = "SELECT * FROM sales_summary ORDER BY region, product"
)

var demoSteps = []demoStep{{
	remark: "Make an Iceberg table. The sandbox plays the part of Athena or Spark.",
	sandbox: `CREATE DATABASE shop;
CREATE TABLE shop.sales (
  sale_id bigint, sale_date date, region string, product string, quantity int, amount decimal(12,2))
PARTITIONED BY (region)
TBLPROPERTIES ('format-version' = '3', 'write.delete.mode' = 'merge-on-read');
INSERT INTO shop.sales
SELECT i, DATE '2026-01-01' + (i % 90)::int, ['east', 'north', 'west'][i % 3 + 1],
       ['kettle', 'lamp'][i % 2 + 1], i % 5 + 1, (i % 5 + 1) * (12.50 + i % 6)
FROM range(1000000) t(i)`,
}, {
	remark: "Attach the catalog and create a view. Only this first build reads the whole table.",
	sql: `CREATE EXTERNAL SCHEMA lake FROM ICEBERG CATALOG 'sandbox' DATABASE 'shop';
CREATE MATERIALIZED VIEW sales_summary SORTKEY (product) AS
SELECT region, product, COUNT(*) AS sales, SUM(amount) AS revenue, ROUND(AVG(amount), 2) AS average
FROM lake.sales GROUP BY region, product;
` + demoSelect,
}, {
	remark: "Insert two rows. The refresh reads only the new files.",
	sandbox: `INSERT INTO shop.sales VALUES
  (1000000, DATE '2026-04-01', 'north', 'lamp', 2, 27.00),
  (1000001, DATE '2026-04-01', 'south', 'kettle', 1, 12.50)`,
	sql: demoRefresh,
}, {
	remark:  "Delete some rows. A deletion vector marks them, and the refresh subtracts just those.",
	sandbox: "DELETE FROM shop.sales WHERE region = 'east' AND sale_id < 300",
	sql:     demoRefresh,
}, {
	remark:  "Update a row: the old one leaves its group, and the new one joins another.",
	sandbox: "UPDATE shop.sales SET region = 'south', amount = 99.00 WHERE sale_id = 1",
	sql:     demoRefresh + ";\n" + demoSelect,
}, {
	remark: "Expire the snapshot that the view was at. With nothing to compare, mvd recomputes, and says why.",
	sandbox: `INSERT INTO shop.sales VALUES (1000002, DATE '2026-04-02', 'west', 'lamp', 1, 17.50);
VACUUM shop.sales`,
	sql: demoRefresh,
}, {
	remark: "Every refresh is on record, with its duration in microseconds.",
	sql: `SELECT mv_name, status, refresh_type, reason, rows_read, rows_inserted, rows_deleted, duration
FROM SYS_MV_REFRESH_HISTORY ORDER BY start_time`,
}}

func (a *app) demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo [--serve]",
		Short: "Watch a view follow a changing table",
		Long: `Make a sample lake and a view, change the table, and refresh, with each step
explained.

With --serve, serve a lake that keeps changing, until Ctrl-C: watch its views on
the web page, and query them with psql. The flags of "mvd serve" then apply.

The demo runs in a temporary directory, which it removes. To keep the result
and explore it, name a new or empty directory with --dir. A directory that
holds anything is never touched.`,
		Example: "  mvd demo\n  mvd demo --serve\n  mvd demo --dir tour && mvd sql --dir tour",
		Args:    arguments(0, 0, "no arguments"),
	}
	serve := cmd.Flags().Bool("serve", false, "keep changing the lake, and serve it")
	serving := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	flags := a.addServeFlags(serving)
	flags.logging.level = logLevel(slog.LevelWarn) // a line for each refresh would scroll the addresses away
	serving.Lookup("log-level").DefValue = flags.logging.level.String()
	cmd.Flags().AddFlagSet(serving)
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		serving.VisitAll(func(flag *pflag.Flag) {
			if flag.Changed && !*serve {
				err = fmt.Errorf("--%s needs --serve", flag.Name)
			}
		})
		return err
	}
	cmd.RunE = a.action(func(ctx context.Context, _ []string) (err error) {
		keep := cmd.Flags().Changed("dir")
		if entries, err := os.ReadDir(a.dir); keep && err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		} else if keep && len(entries) > 0 {
			a.notice(a.dir + " is not empty, so the demo leaves it alone and uses a temporary directory.")
			keep = false
		}
		closing := fmt.Sprintf("Explore the result with: mvd sql --dir %q", a.dir)
		if !keep {
			if a.dir, err = os.MkdirTemp("", "mvd-demo-"); err != nil {
				return err
			}
			defer func() { err = errors.Join(err, os.RemoveAll(a.dir)) }()
			closing = "To keep the result and explore it, run: mvd demo --dir tour"
		}
		if *serve {
			// Once the flag is set, neither $MVD_DIR nor a settings file can move the demo to a directory in use.
			if err := errors.Join(cmd.Flags().Set("dir", a.dir), flags.load(cmd.Flags(), "serve")); err != nil {
				return err
			}
			return interruptible(ctx, a.keepWaiting, func(ctx context.Context) error { return a.demoServe(ctx, flags) })
		}
		// The notices are the story here, so they go where the rest of it does.
		narrator := &app{stdout: a.stdout, stderr: a.stdout, dir: a.dir, format: a.format}
		return interruptible(ctx, a.keepWaiting, func(ctx context.Context) error { return narrator.demo(ctx, closing) })
	})
	return cmd
}

func (a *app) demo(ctx context.Context, closing string) error {
	return a.withSandbox(func(sandbox executor) error {
		return a.withDB(func(db *mvd.DB) error {
			sql := func(ctx context.Context, script string) error { return a.runSQL(ctx, db, script) }
			for i, step := range demoSteps {
				a.say("== %d. %s\n", i+1, step.remark)
				if err := a.perform(ctx, "sandbox", step.sandbox, sandbox); err != nil {
					return err
				}
				if err := a.perform(ctx, "mvd", step.sql, sql); err != nil {
					return err
				}
			}
			a.say("== %d. Have DuckDB recompute the view, and compare.\n\n$ mvd verify", len(demoSteps)+1)
			if err := a.verify(ctx, db, "sales_summary"); err != nil {
				return err
			}
			a.say("\n%s", closing)
			return nil
		})
	})
}

// perform shows each statement of a demo script as if typed at a prompt, and runs it.
func (a *app) perform(ctx context.Context, name, script string, execute executor) error {
	if script == "" {
		return nil
	}
	for statement := range strings.SplitSeq(script, ";\n") {
		a.say("%s=> %s;", name, strings.ReplaceAll(statement, "\n", "\n"+strings.Repeat(" ", len(name+"=> "))))
		if err := execute(ctx, statement); err != nil {
			return err
		}
	}
	a.say("")
	return nil
}
