package refresh

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/token"
)

// PublishedAs returns "schema.table" for a published view, and otherwise "".
func PublishedAs(def *store.Definition) string {
	if def.Target == nil {
		return ""
	}
	return def.Target.Schema + "." + def.Name
}

// newTarget returns the target that a CREATE asks for, without its partitioning,
// or nil. replaced may be nil.
func (w *world) newTarget(s *ast.CreateView, replaced *store.View) (*store.Target, error) {
	if replaced != nil && replaced.Target != nil && !strings.EqualFold(replaced.Target.Schema, s.Name.Schema) {
		return nil, fault.New(fault.InvalidStatement, "materialized view %q is published as %s, which OR REPLACE cannot change", replaced.Name, PublishedAs(replaced.Definition)).
			WithHint("Write %s USING ICEBERG, or drop the view first.", qualified(replaced.Definition)).At(s.Source, s.Name.Pos)
	}
	if s.Iceberg == nil {
		return nil, nil
	}
	schema := w.at.Schema(s.Name.Schema)
	if schema == nil {
		return nil, fault.New(fault.UndefinedSchema, "schema %q does not exist", s.Name.Schema).
			WithHint("%s", strings.TrimSpace(fault.Suggest(s.Name.Schema, schemaNames(w.at))+" CREATE EXTERNAL SCHEMA attaches the database that is to hold the table.")).
			At(s.Source, s.Name.Pos)
	}
	if schema.Catalog == nil {
		return nil, fault.New(fault.Unsupported, "schema %q has no catalog to publish in", schema.Name).
			WithHint("It holds only tables attached by their paths. Name a schema made by CREATE EXTERNAL SCHEMA.").At(s.Source, s.Name.Pos)
	}
	if _, attached := schema.Tables[s.Name.Key()]; attached {
		return nil, fault.New(fault.Duplicate, "table \"%s.%s\" already exists", schema.Name, s.Name.Name).
			WithHint("Choose another name, or DROP TABLE first.").At(s.Source, s.Name.Pos)
	}
	target := &store.Target{Schema: schema.Name, Properties: s.Iceberg.Properties, Owner: rand.Text()}
	if replaced != nil && replaced.Target != nil {
		target.Owner, target.Location = replaced.Target.Owner, replaced.Target.Location
	}
	if s.Iceberg.Location != "" {
		at, err := lake.Location{Path: s.Iceberg.Location}.Absolute()
		if err != nil {
			return nil, err
		}
		target.Location = at.Path
	}
	// A table that does not exist yet would otherwise be reported as missing.
	for _, t := range s.Query.Tables {
		if keeps(w.at, &store.Definition{Name: s.Name.Name, Target: target}, t.Schema, t.Name) {
			return nil, readsOwnTable(s, t.Pos)
		}
	}
	return target, nil
}

func refuseSecrets(s *ast.Iceberg) error {
	if err := (lake.Location{Properties: s.Properties}).RefuseSecrets(); err != nil {
		return fault.New(fault.InvalidParameter, "%w", err).WithHint("Leave it out: whoever reads the table sees its properties.")
	}
	return lake.Location{Path: s.Location}.RefuseSecrets()
}

func readsOwnTable(s *ast.CreateView, pos int) error {
	return fault.New(fault.InvalidStatement, "materialized view %q would read its own table, %s.%s", s.Name.Name, s.Name.Schema, s.Name.Name).
		WithHint("Give the view another name, or publish it in another schema.").At(s.Source, pos)
}

// completeTarget adds the partitioning to a bound definition, and checks that it can be published.
func (w *world) completeTarget(ctx context.Context, s *ast.CreateView, def *store.Definition) error {
	for _, p := range s.Iceberg.Partitioning {
		column, err := keyColumn(def.Columns, "PARTITIONED BY", p.Column, s.Source)
		if err != nil {
			return err
		}
		def.Target.Partitioning = append(def.Target.Partitioning, store.PartitionField{Column: column, Transform: p.Transform})
	}
	for _, v := range withUpstream(w.at, []*store.View{{Definition: def}}) {
		if readsTableOf(w.at, v.Definition, def) {
			return readsOwnTable(s, s.Name.Pos)
		}
	}
	return w.publisher.Check(ctx, w.at, def)
}

// keeps reports whether a view is published as that table, under whichever schema leads to it.
func keeps(at *store.Snapshot, def *store.Definition, schema, table string) bool {
	return def.Target != nil && strings.EqualFold(def.Name, table) && at.Schema(schema) != nil &&
		sameLocation(storedLocation(at, store.Table{Schema: schema, Name: table}), storedLocation(at, targetTable(def)))
}

func targetTable(def *store.Definition) store.Table {
	return store.Table{Schema: def.Target.Schema, Name: def.Name}
}

func readsTableOf(at *store.Snapshot, reader, published *store.Definition) bool {
	for _, t := range reader.Tables {
		if keeps(at, published, t.Schema, t.Name) {
			return true
		}
	}
	return false
}

// publishersOf returns the views whose tables v reads.
func publishersOf(at *store.Snapshot, v *store.View) (views []*store.View) {
	for _, key := range sortedKeys(v.Tables) {
		t := v.Tables[key]
		if p := at.View(t.Name); p != nil && keeps(at, p.Definition, t.Schema, t.Name) {
			views = append(views, p)
		}
	}
	return views
}

// withUpstream adds the views that views read, by name or through their tables, directly or not.
func withUpstream(at *store.Snapshot, views []*store.View) []*store.View {
	return reachable(at, views, func(at *store.Snapshot, v *store.View) []*store.View {
		upstream := publishersOf(at, v)
		for _, name := range sortedKeys(v.Views) {
			if input := at.View(name); input != nil {
				upstream = append(upstream, input)
			}
		}
		return upstream
	})
}

// withDownstream adds the views that read views, by name or through their tables, directly or not.
func withDownstream(at *store.Snapshot, views []*store.View) []*store.View {
	return reachable(at, views, func(at *store.Snapshot, v *store.View) []*store.View {
		return append(readersOf(at, v), slices.DeleteFunc(at.Views(), func(reader *store.View) bool {
			return v.Target == nil || !readsTableOf(at, reader.Definition, v.Definition)
		})...)
	})
}

// qualified returns a view's name as SQL, with its schema if it is published.
func qualified(def *store.Definition) string {
	if def.Target == nil {
		return ast.FormatName(def.Name)
	}
	return ast.FormatName(def.Target.Schema) + "." + ast.FormatName(def.Name)
}

// targetClauses returns USING ICEBERG and what goes with it, or nothing for nil.
func targetClauses(t *store.Target) []string {
	if t == nil {
		return nil
	}
	clauses := []string{"USING ICEBERG"}
	if t.Location != "" {
		clauses = append(clauses, "LOCATION "+token.QuoteString(t.Location))
	}
	var fields, properties []string
	for _, p := range t.Partitioning {
		field := ast.FormatName(p.Column)
		if name, n, sized := strings.Cut(strings.TrimSuffix(p.Transform, "]"), "["); sized {
			field = fmt.Sprintf("%s(%s, %s)", name, n, field)
		} else if name != "identity" {
			field = fmt.Sprintf("%s(%s)", name, field)
		}
		fields = append(fields, field)
	}
	for _, key := range slices.Sorted(maps.Keys(t.Properties)) {
		properties = append(properties, token.QuoteString(key)+" = "+token.QuoteString(t.Properties[key]))
	}
	if len(fields) > 0 {
		clauses = append(clauses, "PARTITIONED BY ("+strings.Join(fields, ", ")+")")
	}
	if len(properties) > 0 {
		clauses = append(clauses, "TABLE PROPERTIES ("+strings.Join(properties, ", ")+")")
	}
	return clauses
}
