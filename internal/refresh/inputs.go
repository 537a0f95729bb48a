package refresh

import (
	"maps"
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/exec"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/store"
)

// The views that a view reads are its inputs. It records the version of each, and
// catches up by the changes that their logs hold since.

// input returns what the planner is to be told of a view.
func (c *catalog) input(name ast.TableName) plan.Table {
	key := strings.ToLower(name.Name)
	in, known := c.knownViews[key]
	if !known {
		v := c.world.at.View(key)
		in = store.Input{Source: sourceOf(key), Columns: v.Columns, Rows: v.RowCount}
	}
	if c.views == nil {
		c.views = map[string]store.Input{}
	}
	c.views[key] = in
	return plan.Table{Source: in.Source, Fields: plan.ViewFields(in.Columns), Stats: plan.Stats{Rows: in.Rows}}
}

func sourceOf(view string) string { return plan.ViewSource(ast.FormatName(view)) }

// unalteredViews returns those of a definition's inputs that still have their columns.
func (w *world) unalteredViews(def *store.Definition) map[string]store.Input {
	views := maps.Clone(def.Views)
	maps.DeleteFunc(views, func(name string, in store.Input) bool {
		v := w.at.View(name)
		return v == nil || !sameFields(v.Columns, in.Columns)
	})
	return views
}

// compareInputs reports whether one of t's inputs has changed, and asks for a
// rebuild if its change cannot be applied.
func (w *world) compareInputs(t *task) (changed bool) {
	for _, name := range sortedKeys(t.old.Inputs) {
		seen, now := t.old.Inputs[name], w.at.View(name)
		if now != nil && now.Stamp == seen {
			continue
		}
		switch changed = true; {
		case t.def.Fingerprint == "":
		case now == nil || now.ID != seen.ID:
			t.rebuild(history.TableReplaced, "The view %s, which this one reads, was replaced. Later refreshes are incremental again.", name)
		case !sameFields(now.Columns, t.def.Views[name].Columns):
			t.rebuild(history.SchemaChanged, "The columns of the view %s changed. Later refreshes need nothing done.", name)
		default:
			if _, logged := now.Since(seen.Version); !logged {
				t.rebuild(history.SnapshotExpired, "The view %s no longer keeps its changes since version %d, which this one reflected: it is at version %d. "+
					"Refresh the two together, with CASCADE or --all.", name, seen.Version, now.Version)
			}
		}
	}
	return changed
}

// awaitedVersions returns, by a view's ID, its versions that automatic views and
// those under them last read. Such a reader may be refreshed far less often than it.
func awaitedVersions(at *store.Snapshot) map[int64][]int64 {
	automatic := slices.DeleteFunc(at.Views(), func(v *store.View) bool { return len(v.Inputs) == 0 || !Automatic(v.Definition) })
	awaited := map[int64][]int64{}
	for _, reader := range withInputs(at, automatic) {
		for _, seen := range reader.Inputs {
			awaited[seen.ID] = append(awaited[seen.ID], seen.Version)
		}
	}
	return awaited
}

// scannedViews returns the inputs of t's plan, by source.
func (w *world) scannedViews(t *task) map[string]exec.Input {
	inputs := make(map[string]exec.Input, len(t.plan.views))
	for name, planned := range t.plan.views {
		in := exec.Input{View: w.at.View(name)}
		if t.entry.Type == history.Incremental {
			in.Seen = t.old.Inputs[name]
			in.Change, _ = in.View.Since(in.Seen.Version) // compareInputs has found it
		}
		inputs[planned.Source] = in
	}
	return inputs
}

// failedInput returns an error if one of the earlier tasks, of a view that t's
// reads, has failed. To go on would mix that view's old snapshots with new ones.
func (t *task) failedInput(earlier []*task) error {
	i := slices.IndexFunc(earlier, func(e *task) bool {
		_, reads := t.old.Inputs[strings.ToLower(e.def.Name)]
		return reads && e.err != nil
	})
	if i < 0 {
		return nil
	}
	return fault.New(fault.WrongState, "it reads %s, which could not be refreshed", earlier[i].def.Name).
		WithHint("The view keeps its rows. Put %s right first.", earlier[i].def.Name)
}
