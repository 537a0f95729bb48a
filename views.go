package mvd

import (
	"context"

	"github.com/mvd/mvd/internal/store"
)

// Views returns the names of the materialized views, in order.
func (db *DB) Views(ctx context.Context) ([]string, error) {
	return call(ctx, db, func(ctx context.Context) ([]string, error) {
		at, err := db.engine.Store.Snapshot(ctx)
		if err != nil {
			return nil, err
		}
		return viewNames(at), nil
	})
}

func viewNames(at *store.Snapshot) (names []string) {
	for _, v := range at.Views() {
		names = append(names, v.Name)
	}
	return names
}
