package refresh

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// A view sees each table through the fields that it had when the view was created:
// the same names in the same order, at every depth. So no later change to the table
// can alter what a name or a star in the SELECT means. Only types follow the table,
// and, when the table is replaced, ids.

// firstUnusedID starts the ids given to fields that a replacement lacks. It is
// below those that Iceberg reserves, and above any that a table reaches.
const firstUnusedID = 2_000_000_000

// follower brings a view's fields of one table up to date.
type follower struct {
	// byName matches fields by name, because ids have started again.
	byName bool
	// reads reports whether the view reads the field that had an id.
	reads func(id int) bool

	unused  int
	retyped string   // a field that is read and has another type
	lost    []string // members that are read and gone
}

// columns returns the fields, and the name of a column that is read and gone.
func (f *follower) columns(bound, current []vector.Field) (fields []vector.Field, gone string) {
	for _, b := range bound {
		next, ok := f.field(b, current, b.Name)
		if !ok {
			return nil, b.Name
		}
		fields = append(fields, next)
	}
	return fields, ""
}

// field returns b as it now is, or false if it is read and gone. One that is
// gone and not read stays, so that the SELECT may still mention it.
func (f *follower) field(b vector.Field, current []vector.Field, path string) (vector.Field, bool) {
	i := f.find(b, current)
	if i < 0 {
		return f.absent(b), !f.reads(b.ID)
	}
	now := current[i]
	next := vector.Field{Name: b.Name, ID: now.ID, Type: now.Type}
	if !b.Type.IsNested() || b.Type.Kind != now.Type.Kind {
		if !b.Type.Equal(now.Type) && f.reads(b.ID) {
			f.retyped = path
		}
		return next, true
	}
	next.Type.Fields = nil
	for _, member := range b.Type.Fields {
		inner := path + "." + member.Name
		if followed, ok := f.field(member, now.Type.Fields, inner); ok {
			next.Type.Fields = append(next.Type.Fields, followed)
		} else if b.Type.Kind == vector.Struct {
			f.lost = append(f.lost, inner)
		} else {
			return next, false
		}
	}
	return next, len(next.Type.Fields) > 0 || len(b.Type.Fields) == 0
}

func (f *follower) find(b vector.Field, current []vector.Field) int {
	if !f.byName {
		return slices.IndexFunc(current, func(c vector.Field) bool { return c.ID == b.ID })
	}
	if i := slices.IndexFunc(current, func(c vector.Field) bool { return c.Name == b.Name }); i >= 0 {
		return i
	}
	return columnNamed(current, b.Name)
}

// absent returns b under ids that mean nothing in the table.
func (f *follower) absent(b vector.Field) vector.Field {
	if !f.byName {
		return b
	}
	b.ID, b.Type.Fields = firstUnusedID+f.unused, slices.Clone(b.Type.Fields)
	f.unused++
	for i, member := range b.Type.Fields {
		b.Type.Fields[i] = f.absent(member)
	}
	return b
}

func holdsID(fields []vector.Field, id int) bool {
	return slices.ContainsFunc(fields, func(f vector.Field) bool { return f.ID == id || holdsID(f.Type.Fields, id) })
}

// replaced reports whether t is another table than the one that a view saw with
// those fields. A replacement in place keeps the UUID, and shows by having
// neither a field id nor any history in common.
func (t *table) replaced(seen store.Position, bound []vector.Field) bool {
	if seen.UUID != t.UUID {
		return true
	}
	if seen.Snapshot == 0 || slices.ContainsFunc(bound, func(f vector.Field) bool { return holdsID(t.Fields(), f.ID) }) {
		return false
	}
	s, kept := t.current, true
	for range len(t.Snapshots()) + 1 {
		if !kept || s.ID == seen.Snapshot {
			break
		} else if s.ParentID == 0 {
			return true
		}
		s, kept = t.Snapshot(s.ParentID)
	}
	return false
}

// followColumns brings t's definition and plan up to date with its tables' schemas.
// It asks for a rebuild if that changes what the view holds.
func (w *world) followColumns(ctx context.Context, t *task) error {
	var readsErr error
	reads := sync.OnceValue(func() (reads map[string][]vector.Field) {
		if t.plan.Root != nil {
			return t.plan.scanned
		}
		reads, readsErr = w.recomputer.Reads(ctx, t.plan.query, boundSnapshots(t.def, t.tables), w.at)
		return reads
	})
	known, altered := maps.Clone(t.def.Tables), ""
	var lost error
	for _, table := range t.tables {
		bound := known[table.key]
		f := follower{
			byName: table.replaced(t.old.Positions[table.key], bound.Fields),
			reads:  func(id int) bool { return holdsID(reads()[table.key], id) },
		}
		if f.byName {
			t.rebuild(history.TableReplaced, "Table %s was dropped and made again. To keep refreshes incremental, overwrite its rows instead.", table.key)
		}
		fields, gone := f.columns(bound.Fields, table.Fields())
		switch {
		case readsErr != nil:
			return readsErr
		case gone != "":
			return t.columnGone(table, gone)
		case len(f.lost) > 0:
			lost = t.columnGone(table, strings.Join(f.lost, ", "))
			t.rebuild(history.SchemaChanged, "%s was dropped from %s.", f.lost[0], table.key)
		case f.retyped != "":
			t.rebuild(history.SchemaChanged, "The type of %s in %s changed. Later refreshes need nothing done.", f.retyped, table.key)
		}
		if !sameFields(fields, bound.Fields) {
			bound.Fields = fields
			known[table.key], altered = bound, table.key
		}
	}
	if altered == "" {
		return nil
	}
	// With the old statistics, only a column that the view uses can change the plan.
	def, p, err := w.bind(ctx, *t.def, t.plan.query, known)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case lost != nil && (err != nil || !sameNames(def.Columns, t.def.Columns)):
		// A struct may be read whole for the sake of one member. Here the lost one mattered.
		return lost
	case err != nil:
		return fmt.Errorf("the columns of %s have changed: %w", altered, err)
	case def.Fingerprint != t.def.Fingerprint || !sameFields(def.Columns, t.def.Columns):
		t.rebuild(history.SchemaChanged, "The columns of %s changed in a way that may affect the view.", altered)
	}
	t.def, t.plan = def, p
	return nil
}

func (t *task) columnGone(table *table, column string) error {
	return fault.New(fault.UndefinedColumn, "column %q, which the view uses, was dropped from %s", column, table.key).
		WithHint("The view keeps its rows. A column added under that name is another column. "+
			"To bind the names afresh, run CREATE OR REPLACE MATERIALIZED VIEW %s.", ast.FormatName(t.def.Name))
}

// sameFields compares names, ids and types, at every depth.
func sameFields(a, b []vector.Field) bool {
	return slices.EqualFunc(a, b, func(x, y vector.Field) bool {
		return x.Name == y.Name && x.ID == y.ID && x.Type.Equal(y.Type) && sameFields(x.Type.Fields, y.Type.Fields)
	})
}

// sameNames compares the names of columns and of their members.
func sameNames(a, b []vector.Field) bool {
	return slices.EqualFunc(a, b, func(x, y vector.Field) bool { return x.Name == y.Name && sameNames(x.Type.Fields, y.Type.Fields) })
}
