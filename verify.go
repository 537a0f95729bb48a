package mvd

import (
	"cmp"
	"context"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/query"
	"github.com/mvd/mvd/internal/refresh"
	"github.com/mvd/mvd/internal/result"
)

// Verify has DuckDB recompute a view at the snapshots, the versions of other
// views and the time that it records, and returns the rows that differ, so none
// if the view is right. A last column, _weight, says how many copies too many
// the view has, or if negative too few. Rows that tie under the outermost LIMIT
// or OFFSET may fall either way.
//
// Floats count as equal within a billionth of their size (FLOAT: a hundred
// thousandth), plus the bound on DuckDB's own rounding where terms cancel.
func (db *DB) Verify(ctx context.Context, view string) (*Rows, error) {
	return db.stream(ctx, func(ctx context.Context) (*result.Rows, error) {
		at, err := db.engine.Store.Snapshot(ctx)
		if err != nil {
			return nil, err
		}
		v := refresh.Named(at, view)
		if v == nil {
			hint := cmp.Or(fault.Suggest(view, viewNames(at)), "SHOW MATERIALIZED VIEWS lists the views.")
			return nil, fault.New(fault.UndefinedTable, "materialized view %q does not exist", view).WithHint("%s", hint)
		}
		if v.Volatile {
			return nil, fault.New(fault.Unsupported, "materialized view %q cannot be verified: %w", v.Name, ErrVolatile)
		}
		record, err := db.engine.Views.Recorded(ctx, v, at)
		if err != nil {
			return nil, err
		}
		defer record.Close()
		return db.engine.Queries.Verify(ctx, v, record.Query, query.Inputs{Tables: record.Tables, Views: record.Views})
	})
}
