package refresh

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/testhook"
	"github.com/mvd/mvd/internal/vector"
)

// These methods let a scheduler or a query ask each catalog once for all views, and
// hold the answer against each of them. None reads a manifest or takes the write lock.

// Source is a base table as its catalog knows it.
type Source struct {
	// ID is the same for every schema, branch and tag that leads to the table.
	// Catalog is the same for the tables of a catalog. Neither is fit to show.
	ID, Catalog string

	at   lake.Location
	name string
	err  error
}

// Sources returns the base tables of a view, under the keys of its definition.
func (m *Manager) Sources(at *store.Snapshot, v *store.View) map[string]Source {
	w := &world{Manager: m, at: at}
	sources := make(map[string]Source, len(v.Tables))
	for key, t := range v.Tables {
		s := Source{name: t.Name}
		s.at, s.err = w.locate(nameOf(t))
		s.Catalog = fmt.Sprintf("%q %q %q", s.at.Catalog, s.at.Properties, s.at.Path)
		s.ID = fmt.Sprintf("%s %q %q", s.Catalog, s.at.Namespace, t.Name)
		sources[key] = s
	}
	return sources
}

// Poll returns the present metadata of a table.
func (m *Manager) Poll(ctx context.Context, s Source) (*lake.Table, error) {
	if s.err != nil {
		return nil, s.err
	}
	return m.lake.Load(ctx, s.at, s.name)
}

// Watched returns what a commit to a table modifies on this machine's disk, which
// is nothing if its catalog is remote.
func (m *Manager) Watched(s Source) []string { return m.lake.Watched(s.at, s.name) }

// Gap is what separates a view from one of its tables.
type Gap struct {
	// Moved is set when the view reflects another snapshot, table or plan.
	Moved bool
	// Shape, unless empty, identifies a schema of the table that may give the view
	// other rows. Only a refresh can tell for sure.
	Shape string
	// Rebuild is set when the table calls for a full refresh.
	Rebuild bool

	// other is set for another table or plan.
	other bool
	from  int64
	to    *lake.Snapshot
}

// Gap holds a view against the metadata of the table that it has under key.
func (m *Manager) Gap(ctx context.Context, at *store.Snapshot, v *store.View, key string, loaded *lake.Table) (_ Gap, err error) {
	to := loaded.Current()
	if bound := v.Tables[key]; bound.Ref != "" {
		if to, err = loaded.Ref(bound.Ref); err != nil {
			return Gap{}, fmt.Errorf("cannot read %s: %w", nameOf(bound), err)
		}
	}
	return m.gapTo(ctx, at, v, &table{Table: loaded, key: key, current: to})
}

func (m *Manager) gapTo(ctx context.Context, at *store.Snapshot, v *store.View, table *table) (_ Gap, err error) {
	key, loaded := table.key, table.Table
	bound, seen, t := v.Tables[key], v.Positions[key], newTask(v)
	if t.plan, err = m.worldAt(ctx, at).planOf(ctx, v.Definition); err != nil {
		return Gap{}, err
	}
	_, kept := loaded.Snapshot(seen.Snapshot)
	other := table.replaced(seen, bound.Fields) || t.plan.fingerprint != v.Fingerprint
	gap := Gap{Moved: other || seen.Snapshot != table.current.ID, other: other, from: seen.Snapshot, to: table.current}

	// DuckDB would have to say which columns a recomputed view reads, so all count.
	f := follower{reads: func(id int) bool { return t.plan.Root == nil || holdsID(t.plan.scanned[key], id) }}
	_, gone := f.columns(bound.Fields, loaded.Fields())
	now := t.position(table)
	if gone != "" || len(f.lost) > 0 || f.retyped != "" || now.Binding != seen.Binding ||
		now.Mapping != seen.Mapping && table.mayHaveDeletedByKey(seen.Snapshot) {
		gap.Shape = strings.Join([]string{loaded.Binding(loaded.Fields()), now.Mapping, shapeOf(loaded.Fields())}, " ")
	}
	gap.Rebuild = other || gap.Shape != "" || !kept
	return gap, nil
}

// Oldest returns the time that its writer gave the first commit in the gap, or
// zero if no line of commits spans it, as after a rollback or an expiry.
func (g Gap) Oldest() time.Time {
	if commits := g.commits(); len(commits) > 0 {
		return commits[0].Time
	}
	return time.Time{}
}

// commits returns the line of commits that spans the gap, oldest first, if there is one.
func (g Gap) commits() (line []*lake.Snapshot) {
	if g.to == nil || g.to.ID == g.from {
		return nil
	}
	// Writers list a snapshot after its parent.
	want := g.to.ID
	for _, s := range slices.Backward(g.to.Table.Snapshots()) {
		if s.ID != want {
			continue
		}
		if line, want = append(line, s), s.ParentID; want == g.from {
			slices.Reverse(line)
			return line
		}
	}
	return nil
}

// changed reports whether rows may have changed in the gap, and the earliest time
// of such a change, which is zero if it is not known.
func (g Gap) changed(trustCompaction bool) (since time.Time, changed bool) {
	commits := g.commits()
	if len(commits) == 0 {
		return since, g.Moved
	}
	parent, kept := g.to.Table.Snapshot(g.from)
	for _, s := range commits {
		if compacts := trustCompaction && kept && s.Compacts(parent); !compacts && (!changed || s.Time.Before(since)) {
			since, changed = s.Time, true
		}
		parent, kept = s, true
	}
	return since, changed
}

// Lag is how far a view is behind what a query reads. The zero value is not at all.
type Lag struct {
	// Why says what the view lacks.
	Why string
	// Age is that of the oldest change that it lacks, or 0 if there is no telling.
	Age time.Duration
}

// Lag holds a view that reads nothing but base tables against snapshots that have their keys.
func (m *Manager) Lag(ctx context.Context, at *store.Snapshot, v *store.View, snapshots map[string]*lake.Snapshot) (lag Lag) {
	for _, key := range sortedKeys(v.Tables) {
		s := snapshots[key]
		if s == nil {
			return Lag{Why: fmt.Sprintf("the query does not read %s", key)}
		}
		gap, err := m.gapTo(ctx, at, v, &table{Table: s.Table, key: key, current: s})
		switch since, changed := gap.changed(v.Options[ast.OptionTrustCompaction] != "false"); {
		case err != nil:
			return Lag{Why: fmt.Sprintf("its definition cannot be read (%v)", err)}
		case gap.other:
			return Lag{Why: fmt.Sprintf("it has to be rebuilt from %s", key)}
		case gap.Shape != "":
			return Lag{Why: fmt.Sprintf("the columns of %s have changed", key)}
		case changed && since.IsZero():
			return Lag{Why: fmt.Sprintf("%s has been rolled back, or its history has expired", key)}
		case changed:
			if gap.from == 0 && v.LastRefresh.Before(since) {
				since = v.LastRefresh // expiry can make a later commit look like the table's first
			}
			// A commit from the future shows that the writer's clock is off by as much.
			if age := max(testhook.Now(ctx).Sub(since).Abs(), 1); age > lag.Age {
				lag = Lag{key + " has changed", age}
			}
		}
	}
	return lag
}

// ClockMoved reports whether the time that has passed until now can change a
// view's rows. If so, that began between after and since, which are at most a
// millisecond apart.
func (m *Manager) ClockMoved(ctx context.Context, at *store.Snapshot, v *store.View, now time.Time) (after, since time.Time, moved bool) {
	if v.Clock.IsZero() || !now.After(v.Clock) {
		return after, since, false
	}
	w, t := m.worldAt(ctx, at), newTask(v)
	var err error
	if t.plan, err = w.planOf(ctx, v.Definition); err != nil {
		return v.Clock, v.Clock, true // the refresh will report it
	}
	movedBy := func(when time.Time) bool {
		w.now = when.UTC().Truncate(time.Microsecond)
		return w.clockMoved(t)
	}
	if !movedBy(now) {
		return after, since, false
	}
	for after, since = v.Clock, now; since.Sub(after) > time.Millisecond; {
		if middle := after.Add(since.Sub(after) / 2); movedBy(middle) {
			since = middle
		} else {
			after = middle
		}
	}
	return after, since, true
}

// AlwaysFull reports whether no change can be applied to a view as it stands.
func AlwaysFull(v *store.View) bool {
	return v.Fingerprint == "" || mode(v.Definition) == modeFull || v.Stateless
}

// Automatic reports whether a scheduler refreshes a view on its own account.
func Automatic(def *store.Definition) bool { return def.AutoRefresh || timed(def) && !def.Paused }

// timed reports whether a view has a schedule or a target lag.
func timed(def *store.Definition) bool {
	return def.Options[ast.OptionSchedule] != "" || def.Options[ast.OptionTargetLag] != ""
}

// shapeOf spells out the ids and types of fields, at every depth.
func shapeOf(fields []vector.Field) string {
	var text strings.Builder
	for _, f := range fields {
		fmt.Fprintf(&text, "%d %s(%s)", f.ID, f.Type, shapeOf(f.Type.Fields))
	}
	return text.String()
}
