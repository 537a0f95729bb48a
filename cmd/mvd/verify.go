package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/mvd/mvd"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/result"
	"github.com/mvd/mvd/internal/vector"
)

func (a *app) verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify [VIEW...]",
		Short: "Check views against a recomputation by DuckDB",
		Long: `Have DuckDB recompute views, all of them if none is named, at the snapshots that
they record, and print the rows that differ. The column _weight says how many
copies too many the view has, or if negative too few.

The exit code is 1 if any view differs or cannot be checked. A view that calls
a volatile function, such as RANDOM, has no one right answer, and is skipped.`,
		Example: "  mvd verify\n  mvd verify totals --format csv",
		RunE: a.dbAction(func(ctx context.Context, db *mvd.DB, names []string) (err error) {
			if len(names) == 0 {
				if names, err = a.views(ctx, db); err != nil {
					return err
				}
			}
			failures := 0
			for _, name := range names {
				if err := a.verify(ctx, db, name); len(names) == 1 || ctx.Err() != nil {
					return err
				} else if err != nil {
					a.report(fmt.Errorf("%s: %w", name, err))
					failures++
				}
			}
			if failures > 0 {
				return fmt.Errorf("%d of %d views failed the check", failures, len(names))
			}
			return nil
		}),
	}
	a.addFormatFlag(cmd)
	return cmd
}

func (a *app) verify(ctx context.Context, db *mvd.DB, name string) error {
	rows, err := db.Verify(ctx, name)
	if errors.Is(err, mvd.ErrVolatile) {
		a.notice(fmt.Sprintf("%s: skipped, because %v", name, mvd.ErrVolatile))
		return nil
	} else if err != nil {
		return err
	}
	differences := &resumed{Rows: result.Behind(rows)}
	defer differences.Close()
	if differences.first, err = differences.Rows.NextBatch(); err != nil {
		return err
	}
	if differences.first == nil {
		a.notice(name + ": OK, it equals its SELECT")
		return nil
	}
	if err := a.write(differences); err != nil {
		return err
	}
	return fault.New(fault.DamagedState, "view %q differs from its SELECT", name).
		WithHint("`mvd refresh --full` rebuilds it. Unless its SELECT has more than one right answer, as with ties under a LIMIT, please report this as a bug.")
}

// resumed is rows whose first batch has been read already.
type resumed struct {
	*result.Rows
	first *vector.Batch
}

func (r *resumed) NextBatch() (*vector.Batch, error) {
	if b := r.first; b != nil {
		r.first = nil
		return b, nil
	}
	return r.Rows.NextBatch()
}
