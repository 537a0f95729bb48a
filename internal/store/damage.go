package store

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"
)

// damageMet counts the damage that reads have met in this process. A segment does
// not know its store, so this is how a store learns that it is worth looking.
var damageMet atomic.Int64

// recordPatience is how long the recording of damage waits for the write lock.
const recordPatience = time.Second

// Check returns the damage to the view's rows and state that shows without
// reading them: segments that are missing or cut short, bad blocks that this
// process has met, and what any process has recorded.
func (v *View) Check() error {
	if v.Damage != "" {
		return damageError(v.Damage)
	}
	for _, c := range append(slices.Collect(maps.Values(v.State)), v.Rows) {
		for _, s := range c.list() {
			if err := s.open(); err != nil {
				return err
			}
			if how := s.failure.Load(); how != nil {
				return damageError(s.describe(*how))
			}
		}
	}
	return nil
}

// RecordDamage is [Store.FindDamage] if a read has met damage since that last
// ran to its end, and otherwise costs nothing.
func (s *Store) RecordDamage(ctx context.Context) error {
	if s.recorded.Load() == damageMet.Load() {
		return nil
	}
	return s.FindDamage(ctx)
}

// FindDamage commits what [View.Check] says of each view as its Damage and Error, so
// that every process knows to rebuild it. A view that is being refreshed is left
// for the next time, since the commit would undo that work.
func (s *Store) FindDamage(ctx context.Context) error {
	met := damageMet.Load()
	at, err := s.Snapshot(ctx)
	if err != nil {
		return err
	}
	var ids []int64
	for _, v := range at.views {
		if v.Damage == "" && v.Check() != nil {
			ids = append(ids, v.ID)
		}
	}
	if len(ids) > 0 {
		busy, unlock, err := s.TryLockViews(ids)
		if err != nil {
			return err
		}
		defer unlock()
		idle := slices.DeleteFunc(ids, func(id int64) bool { return slices.Contains(busy, id) })
		if err := s.markDamaged(ctx, idle); err != nil || len(busy) > 0 {
			return err
		}
	}
	s.recorded.Store(met)
	return nil
}

func (s *Store) markDamaged(ctx context.Context, ids []int64) error {
	if len(ids) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, recordPatience)
	defer cancel()
	tx, err := s.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Close()
	for _, v := range tx.base.views {
		if !slices.Contains(ids, v.ID) {
			continue
		}
		if err := v.Check(); err != nil {
			marked := *v
			marked.Damage, marked.Error = err.Error(), "its stored state is damaged, and the next refresh rebuilds it: "+err.Error()
			tx.PutView(&marked)
		}
	}
	return tx.Commit(context.WithoutCancel(ctx))
}
