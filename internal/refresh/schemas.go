package refresh

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/store"
)

// CreateSchema attaches a namespace of a catalog, once it has been found.
func (m *Manager) CreateSchema(ctx context.Context, s *ast.CreateSchema) error {
	// This comes first because other errors show the statement.
	if err := catalogLocation(s).RefuseSecrets(); err != nil {
		return err
	}
	return m.update(ctx, func(tx *store.Tx) error {
		if tx.Snapshot().Schema(s.Name.Name) != nil {
			if s.IfNotExists {
				return nil
			}
			return fault.New(fault.Duplicate, "schema %q already exists", s.Name.Name).
				WithHint("Add IF NOT EXISTS, or DROP SCHEMA first.").At(s.Source, s.Name.Pos)
		}
		if err := checkSchemaName(s.Name, s.Source); err != nil {
			return err
		}
		at, err := catalogLocation(s).Absolute()
		if err != nil {
			return err
		}
		if err := m.lake.Check(ctx, locationAt(tx.Snapshot(), store.Location(at))); err != nil {
			return err
		}
		tx.PutSchema(&store.Schema{Name: s.Name.Name, Catalog: (*store.Location)(&at)})
		return nil
	})
}

// catalogLocation spells Glue's clauses as PyIceberg's properties.
func catalogLocation(s *ast.CreateSchema) lake.Location {
	if !s.Glue {
		return lake.Location{Catalog: s.Catalog, Properties: s.Properties, Namespace: s.Database}
	}
	properties := map[string]string{"type": "glue", "glue.region": s.Region, "glue.id": s.CatalogID, lake.RoleProperty: cmp.Or(s.IAMRole, lake.DefaultRole)}
	maps.DeleteFunc(properties, func(_, value string) bool { return value == "" })
	return lake.Location{Catalog: "glue", Properties: properties, Namespace: s.Database}
}

// SetDefaultRole sets or removes the IAM role of the schemas made with IAM_ROLE DEFAULT or with none.
func (m *Manager) SetDefaultRole(ctx context.Context, s *ast.SetDefaultRole) error {
	if err := lake.CheckRole(s.Role); err != nil {
		return err
	}
	return m.update(ctx, func(tx *store.Tx) error {
		tx.PutSetting(store.DefaultRoleSetting, s.Role)
		return nil
	})
}

// locationAt returns a stored location with the default role filled in.
func locationAt(at *store.Snapshot, stored store.Location) lake.Location {
	return lake.Location(stored).WithDefaultRole(at.Setting(store.DefaultRoleSetting))
}

func checkSchemaName(name ast.Ident, source string) error {
	if slices.Contains([]string{ast.ViewSchema, "pg_catalog", "information_schema"}, name.Key()) {
		return fault.New(fault.Duplicate, "the schema name %q is reserved", name.Name).
			WithHint("Choose another name, such as lake.").At(source, name.Pos)
	}
	return nil
}

// CreateTable attaches a table by its path, once it has been read. It makes the
// schema if there is none.
func (m *Manager) CreateTable(ctx context.Context, s *ast.CreateExternalTable) error {
	if err := (lake.Location{Path: s.Location}).RefuseSecrets(); err != nil {
		return err
	}
	return m.update(ctx, func(tx *store.Tx) error {
		if err := checkSchemaName(ast.Ident{Name: s.Name.Schema, Pos: s.Name.Pos}, s.Source); err != nil {
			return err
		}
		schema, key := editSchema(tx, s.Name.Schema), strings.ToLower(s.Name.Name)
		_, exists := schema.Tables[key]
		if v := tx.Base().View(key); v != nil && keeps(tx.Base(), v.Definition, s.Name.Schema, key) {
			exists = true
		}
		if !exists && schema.Catalog != nil {
			// Otherwise it would hide the catalog's table from the views that read it.
			_, err := m.lake.Load(ctx, locationAt(tx.Snapshot(), *schema.Catalog), s.Name.Name)
			if exists = err == nil; !exists && fault.CodeOf(err) != fault.UndefinedTable {
				return err
			}
		}
		if exists && s.IfNotExists {
			return nil
		} else if exists {
			return fault.New(fault.Duplicate, "table %q already exists", s.Name.String()).
				WithHint("Add IF NOT EXISTS, or choose another name.").At(s.Source, s.Name.Pos)
		}
		at, err := lake.Location{Path: s.Location}.Absolute()
		if err != nil {
			return err
		}
		if _, err := m.lake.Load(ctx, at, s.Name.Name); err != nil {
			return err
		}
		schema.Tables[key] = store.Location(at)
		tx.PutSchema(schema)
		return nil
	})
}

// editSchema returns a copy of a schema to change, or an empty one.
func editSchema(tx *store.Tx, name string) *store.Schema {
	schema := &store.Schema{Name: name, Tables: map[string]store.Location{}}
	if old := tx.Snapshot().Schema(name); old != nil {
		schema.Name, schema.Catalog = old.Name, old.Catalog
		maps.Copy(schema.Tables, old.Tables)
	}
	return schema
}

func schemaNames(at *store.Snapshot) (names []string) {
	for _, schema := range at.Schemas() {
		names = append(names, schema.Name)
	}
	return names
}

// DropSchema forgets a schema. The lake loses only the tables of views that are dropped too.
func (m *Manager) DropSchema(ctx context.Context, s *ast.DropSchema) error {
	return m.drop(ctx, func(tx *store.Tx) error {
		if tx.Snapshot().Schema(s.Name.Name) == nil && !s.IfExists {
			return fault.New(fault.UndefinedSchema, "schema %q does not exist", s.Name.Name).
				WithHint("%s", fault.Suggest(s.Name.Name, schemaNames(tx.Base()))).At(s.Source, s.Name.Pos)
		}
		published := slices.DeleteFunc(tx.Base().Views(), func(v *store.View) bool {
			return v.Target == nil || !strings.EqualFold(v.Target.Schema, s.Name.Name)
		})
		if len(published) > 0 && !s.Cascade {
			return fault.New(fault.HasDependants, "cannot drop schema %s: it holds the published table of %s", s.Name.Name, strings.Join(namesOf(published), ", ")).
				WithHint("Drop those views first, or add CASCADE to drop them too.")
		}
		tx.DropSchema(s.Name.Name)
		readers := viewsReading(tx.Base(), func(t store.Table) bool { return strings.EqualFold(t.Schema, s.Name.Name) })
		readers = slices.DeleteFunc(readers, func(v *store.View) bool { return slices.Contains(published, v) })
		return dropDependants(tx, "schema "+s.Name.Name, withDownstream(tx.Base(), append(published, readers...)), s.Cascade)
	})
}

// DropTable forgets a table that was attached by its path.
func (m *Manager) DropTable(ctx context.Context, s *ast.DropTable) error {
	return m.drop(ctx, func(tx *store.Tx) error {
		schema, key := editSchema(tx, s.Name.Schema), strings.ToLower(s.Name.Name)
		if _, attached := schema.Tables[key]; !attached {
			if s.IfExists {
				return nil
			}
			hint := "mvd never drops a catalog's tables. DROP SCHEMA forgets them all."
			if s.Name.Schema == "" {
				hint = "To drop a view, use DROP MATERIALIZED VIEW."
			} else if v := tx.Base().View(key); v != nil && keeps(tx.Base(), v.Definition, s.Name.Schema, key) {
				hint = "It is a published view: use DROP MATERIALIZED VIEW."
			}
			return fault.New(fault.UndefinedTable, "%q is not a table made by CREATE EXTERNAL TABLE", s.Name.String()).
				WithHint("%s", hint).At(s.Source, s.Name.Pos)
		}
		delete(schema.Tables, key)
		tx.PutSchema(schema)
		readers := viewsReading(tx.Snapshot(), func(t store.Table) bool {
			return strings.EqualFold(t.Schema, s.Name.Schema) && strings.EqualFold(t.Name, key)
		})
		return dropDependants(tx, "table "+s.Name.String(), readers, s.Cascade)
	})
}

// viewsReading returns the views that read a matching table, directly or not.
func viewsReading(at *store.Snapshot, matches func(store.Table) bool) []*store.View {
	return withDownstream(at, slices.DeleteFunc(at.Views(), func(v *store.View) bool {
		return !slices.ContainsFunc(slices.Collect(maps.Values(v.Tables)), matches)
	}))
}
