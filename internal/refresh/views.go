package refresh

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// Create makes a view and fills it. If that fails there is no new view, and one
// that was to be replaced is as it was, unless only the publication failed. The entry
// is nil when IF NOT EXISTS found the view; notices are sentences for the user.
func (m *Manager) Create(ctx context.Context, s *ast.CreateView, progress Progress) (entry *history.Entry, notices []string, err error) {
	h := &handover{}
	defer m.finish(ctx, h)
	return m.create(ctx, s, progress, h)
}

func (m *Manager) create(ctx context.Context, s *ast.CreateView, progress Progress, h *handover) (entry *history.Entry, notices []string, err error) {
	if s.Iceberg != nil {
		// This comes first because other errors show the statement.
		if err := refuseSecrets(s.Iceberg); err != nil {
			return nil, nil, err
		}
		if err := m.clearWay(ctx, s); err != nil {
			return nil, nil, err
		}
	}
	var t *task
	var replaced *store.View
	err = untilSettled(func() (err error) {
		t, replaced, err = m.createOnce(ctx, s, progress, h)
		return err
	})
	if err != nil {
		return nil, nil, err
	} else if t == nil {
		return nil, []string{fmt.Sprintf("Materialized view %q already exists; skipping.", s.Name.Name)}, nil
	}
	if notices = t.creationNotices(); t.def.Target != nil {
		published, err := m.publishCreated(ctx, t.def, replaced)
		if err != nil {
			return nil, nil, err
		} else if published != nil {
			notices = append(notices, published.String())
		}
	}
	return &t.entry, notices, nil
}

// createOnce returns no task if IF NOT EXISTS found the view, or a resumed statement is not needed.
func (m *Manager) createOnce(ctx context.Context, s *ast.CreateView, progress Progress, h *handover) (_ *task, replaced *store.View, _ error) {
	r, err := m.begin(ctx, progress, h)
	if err != nil {
		return nil, nil, err
	}
	defer r.close()
	if overtaken, err := r.overtaken(ctx, s); overtaken {
		return nil, nil, err
	}
	if replaced = r.at.View(s.Name.Name); replaced != nil && s.IfNotExists && !s.OrReplace {
		if _, err := findView(r.at, s.Name, s.Source); err == nil {
			return nil, nil, nil
		}
	}
	t, err := r.define(ctx, s)
	if err != nil {
		return nil, nil, err
	}
	r.creating([]*ast.CreateView{s}, []*task{t})
	r.execute(ctx, []*task{t})
	if err := r.commit(ctx, []*task{t}); err != nil {
		return nil, nil, err
	}
	if t.err != nil {
		return nil, nil, fmt.Errorf("cannot create %s: %w", s.Name.Name, t.err)
	}
	return t, replaced, nil
}

func (t *task) creationNotices() (notices []string) {
	if t.plan.Root == nil {
		notices = append(notices, fmt.Sprintf("Each refresh of %s recomputes it in full, because it uses %s.", t.def.Name, t.def.Why))
	}
	if t.refusal != nil {
		notices = append(notices, t.entry.Detail)
	}
	return notices
}

// define checks a CREATE, and returns the task that fills its view.
func (w *world) define(ctx context.Context, s *ast.CreateView) (*task, error) {
	replaced := w.at.View(s.Name.Name)
	if replaced == nil || !s.OrReplace {
		hint := "Use CREATE OR REPLACE to change it."
		if _, other := findView(w.at, s.Name, s.Source); other != nil {
			hint = "A published view's name is taken in every schema. Choose another, or drop that view first."
		}
		if err := checkFreeName(w.at, s.Name.Ident, s.Source, hint); err != nil {
			return nil, err
		}
	}
	target, err := w.newTarget(s, replaced)
	if err != nil {
		return nil, err
	}
	name := s.Name.Name
	if replaced != nil && replaced.Target != nil {
		name = replaced.Name // in the letter case that the table has
	}
	def, p, err := w.bind(ctx, store.Definition{
		Name: name, Target: target, SQL: s.Query.Text, Backup: s.Backup, DistStyle: s.DistStyle, DistKey: s.DistKey.Name,
		AutoRefresh: s.AutoRefresh.Enabled, Interval: interval(s.AutoRefresh), Options: withoutCleared(s.Options),
	}, s.Query, nil)
	if err != nil {
		return nil, err
	}
	def.Paused = s.Manual && timed(def)
	for name := range p.views {
		if slices.Contains(withInputs(w.at, []*store.View{w.at.View(name)}), replaced) {
			return nil, fault.New(fault.InvalidStatement, "materialized view %q would read itself", def.Name).
				WithHint("Give the new view another name.").At(s.Source, s.Name.Pos)
		}
	}
	for _, key := range s.SortKey {
		column, err := keyColumn(def.Columns, "SORTKEY", key, s.Source)
		if err != nil {
			return nil, err
		}
		def.SortKey = append(def.SortKey, column)
	}
	if def.DistKey != "" {
		if def.DistKey, err = keyColumn(def.Columns, "DISTKEY", s.DistKey, s.Source); err != nil {
			return nil, err
		}
	}
	if err := checkMode(def); err != nil {
		return nil, err
	}
	if target != nil {
		if err := w.completeTarget(ctx, s, def); err != nil {
			return nil, err
		}
	}
	t := newTask(&store.View{Definition: def})
	t.plan = p
	t.rebuild(history.Initial, "The view was created.")
	t.tables, err = w.tablesOf(ctx, def)
	for _, table := range t.tables {
		t.entry.Snapshots = append(t.entry.Snapshots, history.Step{Table: table.key, To: table.current.ID})
	}
	return t, err
}

// Rewritable reports whether a view may answer queries that do not name it.
func Rewritable(def *store.Definition) bool { return def.Options[ast.OptionAutoRewrite] != "false" }

func interval(a ast.AutoRefresh) time.Duration { return time.Duration(a.Seconds) * time.Second }

// withoutCleared returns the options that were not set to the empty string.
func withoutCleared(options map[string]string) map[string]string {
	options = maps.Clone(options)
	maps.DeleteFunc(options, func(_, value string) bool { return value == "" })
	return options
}

func checkFreeName(at *store.Snapshot, name ast.Ident, source, hint string) error {
	switch {
	case history.IsSystemView(name.Name):
		return fault.New(fault.Duplicate, "%q is the name of a system view", name.Name).WithHint("Choose another name.").At(source, name.Pos)
	case at.View(name.Name) != nil:
		return fault.New(fault.Duplicate, "materialized view %q already exists", name.Name).WithHint("%s", hint).At(source, name.Pos)
	default:
		return nil
	}
}

// keyColumn returns the view's own spelling of a column that a clause names.
func keyColumn(columns []vector.Field, clause string, name ast.Ident, source string) (string, error) {
	if i := columnNamed(columns, name.Name); i >= 0 {
		return columns[i].Name, nil
	}
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return "", fault.New(fault.UndefinedColumn, "%s names %q, which is not a column of the view", clause, name.Name).
		WithHint("Its columns are %s.", strings.Join(names, ", ")).At(source, name.Pos)
}

func checkMode(def *store.Definition) error {
	if mode(def) == modeIncremental && def.Fingerprint == "" {
		return fault.New(fault.Unsupported, "refresh_mode is 'incremental', but %s must be recomputed because it uses %s", def.Name, def.Why).
			WithHint("Set refresh_mode = 'auto', or write the view another way.")
	}
	return nil
}

// Alter changes a view's name or settings, and leaves its rows as they are.
func (m *Manager) Alter(ctx context.Context, s *ast.AlterView) error {
	return m.update(ctx, func(tx *store.Tx) error {
		at := tx.Snapshot()
		old, err := findView(at, s.Name, s.Source)
		if err != nil {
			return err
		}
		v, def := *old, *old.Definition
		v.Definition = &def
		switch {
		case s.AutoRefresh != nil:
			def.AutoRefresh, def.Interval = s.AutoRefresh.Enabled, interval(*s.AutoRefresh)
			def.Paused = !def.AutoRefresh && timed(&def)
		case s.RenameTo.Name != "":
			return m.rename(ctx, tx, old, s)
		default:
			def.Options = map[string]string{}
			maps.Copy(def.Options, old.Options)
			maps.Copy(def.Options, s.Options)
			def.Options, def.Paused = withoutCleared(def.Options), def.Paused && timed(&def)
			if err := checkMode(&def); err != nil {
				return err
			}
			if !pins(&def) {
				v.Pin = ""
			} else if v.Pin == "" {
				if err := m.worldAt(ctx, at).pinFirst(ctx, &v); err != nil {
					return err
				}
			}
		}
		tx.PutView(&v)
		return nil
	})
}

// rename gives a view another name, which the views that read it follow.
func (m *Manager) rename(ctx context.Context, tx *store.Tx, old *store.View, s *ast.AlterView) error {
	if old.Target != nil {
		return fault.New(fault.Unsupported, "materialized view %q cannot be renamed, because its table %s has its name", old.Name, PublishedAs(old.Definition)).
			WithHint("Create a view of the new name, and drop this one.").At(s.Source, s.Name.Pos)
	}
	caseOnly := s.RenameTo.Key() == s.Name.Key()
	if !caseOnly {
		if err := checkFreeName(tx.Snapshot(), s.RenameTo, s.Source, "Choose another name, or drop that view first."); err != nil {
			return err
		}
	}
	v, def := *old, *old.Definition
	v.Definition, def.Name = &def, s.RenameTo.Name
	tx.DropView(old.Name)
	tx.PutView(&v)
	if caseOnly {
		return nil
	}
	return m.worldAt(ctx, tx.Snapshot()).followRename(ctx, tx, old, def.Name)
}

// Drop removes views, and returns the names of all that went. The tables of
// published ones follow, and if that fails the views are gone all the same.
func (m *Manager) Drop(ctx context.Context, s *ast.DropView) (dropped []string, err error) {
	err = m.drop(ctx, func(tx *store.Tx) error {
		var named []*store.View
		for _, name := range s.Names {
			v, err := findView(tx.Snapshot(), name, s.Source)
			if err != nil && !renewRemoval(tx, name, s.Purge) && !s.IfExists {
				return err
			}
			if v != nil && v.Target == nil && s.Purge {
				return fault.New(fault.InvalidStatement, "materialized view %q is not published, so it has no table to purge", v.Name).
					WithHint("Leave out PURGE: DROP alone frees a view's rows.").At(s.Source, name.Pos)
			}
			if v != nil && !slices.Contains(named, v) {
				named = append(named, v)
			}
		}
		all := withDownstream(tx.Base(), named)
		dropped = namesOf(all)
		for _, v := range named {
			dropView(tx, v, s.Purge)
		}
		return dropDependants(tx, strings.Join(namesOf(named), ", "), all[len(named):], s.Cascade)
	})
	if err != nil {
		return nil, err
	}
	return dropped, nil
}

// dropDependants drops the views that depend on what is being dropped, or
// without cascade refuses because of them. It never purges: nobody named them.
func dropDependants(tx *store.Tx, what string, dependants []*store.View, cascade bool) error {
	if len(dependants) > 0 && !cascade {
		return fault.New(fault.HasDependants, "cannot drop %s: it is read by %s", what, strings.Join(namesOf(dependants), ", ")).
			WithHint("Drop those views first, or add CASCADE to drop them too.")
	}
	for _, v := range dependants {
		dropView(tx, v, false)
	}
	return nil
}
