package refresh

import (
	"context"
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/store"
)

// findView returns the view of that name. source is the script that the name
// is in, or empty.
func findView(at *store.Snapshot, name ast.ViewName, source string) (*store.View, error) {
	if v := at.View(name.Name); v != nil {
		if name.Schema == "" || v.Target != nil && strings.EqualFold(v.Target.Schema, name.Schema) {
			return v, nil
		}
		return nil, fault.New(fault.UndefinedTable, "materialized view %q is not published in schema %q", v.Name, name.Schema).
			WithHint("Write %s.", qualified(v.Definition)).At(source, name.Pos)
	}
	hint := fault.Suggest(name.Name, viewNames(at))
	if hint == "" {
		hint = "SHOW MATERIALIZED VIEWS lists the views."
	}
	return nil, fault.New(fault.UndefinedTable, "materialized view %q does not exist", name.Name).WithHint("%s", hint).At(source, name.Pos)
}

// Named returns the view that a text outside SQL names, or nil: the one of that very
// name, or else the one that is published as that "schema.table".
func Named(at *store.Snapshot, text string) *store.View {
	if v := at.View(text); v != nil {
		return v
	}
	for _, v := range at.Views() {
		if v.Target != nil && strings.EqualFold(PublishedAs(v.Definition), text) {
			return v
		}
	}
	return nil
}

// findNamed is [Named], with an error in place of nil.
func findNamed(at *store.Snapshot, text string) (*store.View, error) {
	if v := Named(at, text); v != nil {
		return v, nil
	}
	return findView(at, ast.ViewName{Ident: ast.Ident{Name: text}}, "")
}

// Resolve returns the plain names of the views that a statement names, once it has
// checked the schemas of those that have one. source is the statement's script.
func (m *Manager) Resolve(ctx context.Context, source string, names ...ast.ViewName) ([]string, error) {
	plain := make([]string, len(names))
	for i, name := range names {
		if plain[i] = name.Name; name.Schema == "" {
			continue
		}
		at, err := m.store.Snapshot(ctx)
		if err == nil {
			_, err = findView(at, name, source)
		}
		if err != nil {
			return nil, err
		}
	}
	return plain, nil
}

func viewNames(at *store.Snapshot) []string { return namesOf(at.Views()) }

func namesOf(views []*store.View) []string {
	names := make([]string, len(views))
	for i, v := range views {
		names[i] = v.Name
	}
	return names
}

// inputsOf returns the views that v reads. Reading never goes round in a
// circle, because Create refuses to close one.
func inputsOf(at *store.Snapshot, v *store.View) []*store.View {
	var inputs []*store.View
	for _, name := range sortedKeys(v.Inputs) {
		if input := at.View(name); input != nil {
			inputs = append(inputs, input)
		}
	}
	return inputs
}

// readersOf returns the views that read v.
func readersOf(at *store.Snapshot, v *store.View) []*store.View {
	return slices.DeleteFunc(at.Views(), func(reader *store.View) bool {
		_, reads := reader.Inputs[strings.ToLower(v.Name)]
		return !reads
	})
}

// withInputs adds the views that views read, directly or not.
func withInputs(at *store.Snapshot, views []*store.View) []*store.View {
	return reachable(at, views, inputsOf)
}

// withReaders adds the views that read views, directly or not.
func withReaders(at *store.Snapshot, views []*store.View) []*store.View {
	return reachable(at, views, readersOf)
}

func reachable(at *store.Snapshot, from []*store.View, step func(*store.Snapshot, *store.View) []*store.View) []*store.View {
	views := slices.Clone(from)
	for i := 0; i < len(views); i++ {
		for _, next := range step(at, views[i]) {
			if !slices.Contains(views, next) {
				views = append(views, next)
			}
		}
	}
	return views
}

// inWaves groups views so that each comes in a later wave than those it reads.
func inWaves(at *store.Snapshot, views []*store.View) [][]*store.View {
	depths := map[*store.View]int{}
	var depthOf func(v *store.View) int
	depthOf = func(v *store.View) int {
		if _, known := depths[v]; !known {
			depths[v] = 0
			for _, input := range inputsOf(at, v) {
				depths[v] = max(depths[v], depthOf(input)+1)
			}
		}
		return depths[v]
	}
	var waves [][]*store.View
	for _, v := range views {
		depth := depthOf(v)
		for len(waves) <= depth {
			waves = append(waves, nil)
		}
		waves[depth] = append(waves[depth], v)
	}
	return waves
}
