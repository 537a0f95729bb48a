package refresh

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/mvd/mvd/internal/store"
)

// untilSettled repeats an attempt for as long as another commit gets in its way.
func untilSettled(attempt func() error) error {
	for {
		if err := attempt(); !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

// unlockedTries is how often a change of definitions is tried before it queues
// for its views. Until then it does not wait for a refresh, however slow.
const unlockedTries = 3

// update commits what change does to the latest version, unless it fails. change
// may be called again, on a later version.
func (m *Manager) update(ctx context.Context, change func(tx *store.Tx) error) error {
	var touched []*store.View
	tries := 0
	return untilSettled(func() error {
		if tries++; tries > unlockedTries {
			unlock, err := m.store.LockViews(ctx, idsOf(touched))
			if err != nil {
				return err
			}
			defer unlock()
		}
		tx, err := m.store.Draft(ctx)
		if err != nil {
			return err
		}
		defer tx.Close()
		if err := change(tx); err != nil {
			return err
		}
		tx.Require(tx.Base().SameObjects)
		err = tx.Commit(ctx)
		m.releaseTags(ctx, tx)
		touched = tx.Touched()
		return err
	})
}

// idsOf returns the IDs of views, each once.
func idsOf(views []*store.View) []int64 {
	ids := make([]int64, len(views))
	for i, v := range views {
		ids[i] = v.ID
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// requireSources makes the commit of a new view depend on each name in its SELECT
// still meaning the same. That goes for the views under those that it reads too,
// or two replacements could close a circle.
func (r *run) requireSources(def *store.Definition) {
	base := r.tx.Base()
	var inputs []*store.View
	for name := range def.Views {
		inputs = append(inputs, base.View(name))
	}
	inputs = withUpstream(base, append(inputs, publishersOf(base, &store.View{Definition: def})...))
	tables := slices.Collect(maps.Values(def.Tables))
	if def.Target != nil {
		tables = append(tables, targetTable(def))
	}
	r.tx.Require(func(latest *store.Snapshot) bool {
		for _, t := range tables {
			if !sameLocation(storedLocation(base, t), storedLocation(latest, t)) {
				return false
			}
		}
		return !slices.ContainsFunc(inputs, func(v *store.View) bool {
			now := latest.View(v.Name)
			return now == nil || now.ID != v.ID
		})
	})
}

// storedLocation returns where a version looks for a table, or the zero location.
func storedLocation(at *store.Snapshot, t store.Table) (location store.Location) {
	if s := at.Schema(t.Schema); s != nil {
		location, _ = s.Locate(t.Name)
	}
	return location
}

func sameLocation(a, b store.Location) bool {
	return a.Catalog == b.Catalog && a.Namespace == b.Namespace && a.Path == b.Path && maps.Equal(a.Properties, b.Properties)
}
