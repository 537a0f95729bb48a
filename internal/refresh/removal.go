package refresh

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/store"
)

// The commit that drops a published view also notes that its table is to go. The
// note stays until the catalog has done that, so neither a crash nor a catalog that
// is down leaves a table which no view keeps and no CREATE may overwrite.

const (
	removalsSetting = "table_removals"
	// removalLifetime is how long a catalog is asked, which may be gone for good.
	removalLifetime = 7 * 24 * time.Hour
)

// removal is a table whose view has been dropped. Its schema may be gone too.
type removal struct {
	Name    string         `json:"name"`
	Target  store.Target   `json:"target"`
	Catalog store.Location `json:"catalog"`
	Purge   bool           `json:"purge,omitempty"`
	Since   time.Time      `json:"since"`
}

func (r removal) definition() *store.Definition {
	return &store.Definition{Name: r.Name, Target: &r.Target}
}

func (r removal) named(name ast.ViewName) bool {
	return strings.EqualFold(r.Name, name.Name) && (name.Schema == "" || strings.EqualFold(r.Target.Schema, name.Schema))
}

func removals(at *store.Snapshot) (all []removal) {
	if json.Unmarshal([]byte(at.Setting(removalsSetting)), &all) != nil {
		return nil // it is not set
	}
	return all
}

func putRemovals(tx *store.Tx, all []removal) {
	var text []byte
	if len(all) > 0 {
		text, _ = json.Marshal(all) // strings and a present time cannot fail
	}
	tx.PutSetting(removalsSetting, string(text))
}

// dropView removes a view, and notes that its table, if it has one, is to follow.
func dropView(tx *store.Tx, v *store.View, purge bool) {
	tx.DropView(v.Name)
	if v.Target == nil {
		return
	}
	tx.PutSetting(failureSetting(v.Target), "")
	putRemovals(tx, append(removals(tx.Snapshot()), removal{
		Name: v.Name, Target: *v.Target, Catalog: storedLocation(tx.Base(), targetTable(v.Definition)), Purge: purge, Since: time.Now().UTC(),
	}))
}

// drop commits a change that may drop views, and then removes the tables of
// those, and any others whose removal the change has renewed.
func (m *Manager) drop(ctx context.Context, change func(tx *store.Tx) error) error {
	var noted []removal
	err := m.update(ctx, func(tx *store.Tx) error {
		err := change(tx)
		before := removals(tx.Base())
		noted = slices.DeleteFunc(removals(tx.Snapshot()), func(r removal) bool {
			return slices.ContainsFunc(before, func(old removal) bool { return old.Target.Owner == r.Target.Owner && old.Since.Equal(r.Since) })
		})
		return err
	})
	if err != nil || len(noted) == 0 {
		return err
	}
	return m.removeTables(ctx, func(r removal) bool {
		return slices.ContainsFunc(noted, func(n removal) bool { return n.Target.Owner == r.Target.Owner })
	})
}

// renewRemoval lets a DROP finish an earlier one of that name, and reports whether there is one.
func renewRemoval(tx *store.Tx, name ast.ViewName, purge bool) (found bool) {
	all := removals(tx.Snapshot())
	for i := range all {
		if all[i].named(name) {
			all[i].Purge, all[i].Since, found = purge, time.Now().UTC(), true
		}
	}
	if found {
		putRemovals(tx, all)
	}
	return found
}

// RemovalsPending reports whether a dropped view's table has yet to be removed.
func RemovalsPending(at *store.Snapshot) bool { return at.Setting(removalsSetting) != "" }

// FinishRemovals removes the tables that a DROP left behind.
func (m *Manager) FinishRemovals(ctx context.Context) error {
	return m.removeTables(ctx, func(removal) bool { return true })
}

// clearWay removes what an earlier view left of the table that s is to make.
func (m *Manager) clearWay(ctx context.Context, s *ast.CreateView) error {
	at, err := m.store.Snapshot(ctx)
	if err != nil {
		return err
	}
	catalog := storedLocation(at, store.Table{Schema: s.Name.Schema, Name: s.Name.Name})
	return m.removeTables(ctx, func(r removal) bool {
		return strings.EqualFold(r.Name, s.Name.Name) && sameLocation(r.Catalog, catalog)
	})
}

func (m *Manager) removeTables(ctx context.Context, wanted func(removal) bool) error {
	at, err := m.store.Snapshot(ctx)
	if err != nil {
		return err
	}
	var failures []error
	for _, r := range removals(at) {
		if !wanted(r) {
			continue
		}
		def := r.definition()
		err := m.removeTable(ctx, r)
		if err != nil && (ctx.Err() != nil || time.Since(r.Since) < removalLifetime) {
			again := "DROP MATERIALIZED VIEW " + qualified(def)
			if r.Purge {
				again += " PURGE"
			}
			failures = append(failures, fmt.Errorf("the view %s is dropped, but its table %s could not be removed: %w", r.Name, PublishedAs(def),
				withNextStep(err, again+" tries again, and so does `mvd serve`.")))
			continue
		}
		if err != nil {
			fault.Notify(ctx, m.notice, fmt.Sprintf("The table %s could not be removed in 7 days, and is left as it is: %v", PublishedAs(def), err))
		}
		failures = append(failures, m.update(ctx, func(tx *store.Tx) error {
			putRemovals(tx, slices.DeleteFunc(removals(tx.Snapshot()), func(other removal) bool { return other.Target.Owner == r.Target.Owner }))
			return nil
		}))
	}
	return errors.Join(failures...)
}

func (m *Manager) removeTable(ctx context.Context, r removal) (err error) {
	defer fault.Recover(&err)
	// A draft that is never committed has the schema as it was.
	tx, err := m.store.Draft(ctx)
	if err != nil {
		return err
	}
	defer tx.Close()
	tx.PutSchema(&store.Schema{Name: r.Target.Schema, Catalog: &r.Catalog})
	notices, err := m.publisher.Drop(ctx, tx.Snapshot(), r.definition(), r.Purge)
	for _, notice := range notices {
		fault.Notify(ctx, m.notice, notice)
	}
	return err
}
