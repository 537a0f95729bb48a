package publish

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/lake/write"
	"github.com/mvd/mvd/internal/store"
)

// Publisher is safe for concurrent use, and so are several on one state directory.
type Publisher struct {
	store *store.Store
	lake  *lake.Lake

	mu sync.Mutex
	// tables keeps what has been read of each table's manifests and deletes, by
	// owner. An entry is for whoever holds that owner's lock.
	tables map[string]*write.Table
}

// New returns a publisher. It opens nothing until it is used.
func New(st *store.Store, lk *lake.Lake) *Publisher {
	return &Publisher{store: st, lake: lk, tables: map[string]*write.Table{}}
}

// Check returns why a view of this definition could not be published. It writes nothing.
func (p *Publisher) Check(ctx context.Context, at *store.Snapshot, def *store.Definition) error {
	t, err := p.targetOf(at, def)
	if err != nil {
		return err
	}
	if err := t.checkProperties(); err != nil {
		return err
	}
	wanted := t.definition()
	loaded, err := t.load(ctx)
	switch {
	case err != nil:
		return err
	case loaded == nil:
		if _, _, err := wanted.Bind(); err != nil {
			return err
		}
		// Names match in any case when they are read. Failing to list them is no obstacle.
		if names, _ := p.lake.Tables(ctx, t.at); slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, def.Name) }) {
			return t.foreign()
		}
		return t.catalog.CheckCreate(ctx, t.id, def.Target.Location)
	}
	if err := cmp.Or(t.claim(loaded), t.checkReplacement(at, loaded)); err != nil {
		return err
	}
	wanted.Properties[formatVersionKey] = fmt.Sprint(max(loaded.Metadata().Version(), t.formatVersion()))
	if _, _, err := wanted.Bind(); err != nil {
		return err
	}
	_, err = new(write.Table).Follow(ctx, t.catalog, loaded, wanted, nil)
	return err
}

// Drop takes the table of a view that has been dropped out of its catalog, and with
// purge removes its files. at is a version that still has the view's schema.
func (p *Publisher) Drop(ctx context.Context, at *store.Snapshot, def *store.Definition, purge bool) (notices []string, err error) {
	defer fault.Recover(&err)
	if err := p.store.RefuseIfBackup(); err != nil {
		return []string{fmt.Sprintf("The table %s.%s was left as it is: %v.", def.Target.Schema, def.Name, err)}, nil
	}
	t, err := p.targetOf(at, def)
	if err != nil {
		return nil, err
	}
	annex, unlock, err := p.lock(ctx, def.Target.Owner)
	if err != nil {
		return nil, err
	}
	defer unlock()
	defer p.forgetDropped(ctx, annex)
	loaded, err := t.load(ctx)
	switch {
	case err != nil || loaded == nil:
		return nil, err
	case t.claim(loaded) != nil:
		return []string{fmt.Sprintf("The table %s was left as it is, because this view did not create it.", t)}, nil
	}
	if purge {
		if table, err := write.Load(ctx, t.catalog, t.id); err == nil {
			_ = litterOf(annex, def.Target.Owner, table).clear(ctx) // at worst files stay that nothing refers to
		}
	}
	if err = t.catalog.DropTable(ctx, loaded, purge); !purge && fault.CodeOf(err) == fault.Unsupported {
		return []string{fmt.Sprintf("The table %s stays, because its catalog cannot drop a table and keep its files. It is no longer refreshed.", t)}, nil
	}
	return nil, err
}

// lock waits until no other goroutine or process works on an owner's table. It
// guards the index and the notes of files; the table's commits do not rest on it.
func (p *Publisher) lock(ctx context.Context, owner string) (annex *store.Store, unlock func(), err error) {
	if annex, err = p.store.Annex(); err == nil {
		unlock, err = annex.LockViews(ctx, []int64{int64(xxh3.HashString(owner) >> 8)})
	}
	return annex, unlock, err
}

func (p *Publisher) tableOf(owner string) *write.Table {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tables[owner] == nil {
		p.tables[owner] = new(write.Table)
	}
	return p.tables[owner]
}

// forgetDropped removes what is kept for views that are gone. If it fails, the next call will.
func (p *Publisher) forgetDropped(ctx context.Context, annex *store.Store) {
	// The views are looked at last, so one that is made meanwhile is not taken for gone.
	tx, err := annex.Draft(ctx)
	if err != nil {
		return
	}
	defer tx.Close()
	at, err := p.store.Snapshot(ctx)
	if err != nil {
		return
	}
	for _, index := range tx.Base().Views() {
		if !slices.ContainsFunc(at.Views(), func(v *store.View) bool { return v.Target != nil && v.Target.Owner == index.Name }) {
			tx.DropView(index.Name)
			litterOf(annex, index.Name, nil).forget()
			p.mu.Lock()
			delete(p.tables, index.Name)
			p.mu.Unlock()
		}
	}
	_ = tx.Commit(ctx)
}
