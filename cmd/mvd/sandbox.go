package main

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/mvd/mvd/internal/sandbox"
	"github.com/mvd/mvd/internal/store"
)

func (a *app) sandboxCommand() *cobra.Command {
	var in scriptInput
	cmd := &cobra.Command{
		Use:   "sandbox [-c SQL | -f FILE]",
		Short: "Write to a local practice lake",
		Long: `Write to a practice lake of real Iceberg tables in DIR/sandbox, with CREATE
DATABASE, CREATE TABLE, INSERT, UPDATE, DELETE, OPTIMIZE and VACUUM. It never
writes to any other catalog.

To read its tables, attach the catalog 'sandbox' with "mvd sql". Without -c or
-f, the SQL comes from standard input, or from a prompt on a terminal.`,
		Example: `  mvd sandbox -c "CREATE DATABASE shop"
  mvd sandbox -c "CREATE TABLE shop.sales (region string, amount decimal(12,2))"
  mvd sandbox -c "INSERT INTO shop.sales VALUES ('north', 9.50)"
  mvd sql -c "CREATE EXTERNAL SCHEMA lake FROM ICEBERG CATALOG 'sandbox' DATABASE 'shop'"`,
		RunE: a.action(func(ctx context.Context, _ []string) error { return a.runScripts(ctx, in, "sandbox", a.withSandbox) }),
	}
	in.addFlags(cmd)
	return cmd
}

func (a *app) withSandbox(use func(executor) error) error {
	if err := store.CheckFormat(a.dir); err != nil {
		return err
	}
	lake, err := sandbox.Open(filepath.Join(a.dir, "sandbox"))
	if err != nil {
		return err
	}
	err = use(func(ctx context.Context, script string) error {
		lines, err := lake.Exec(ctx, script)
		for _, line := range lines {
			a.notice(line)
		}
		return err
	})
	return errors.Join(err, lake.Close())
}
