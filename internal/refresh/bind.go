package refresh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/planner"
	"github.com/mvd/mvd/internal/shadow"
	"github.com/mvd/mvd/internal/sqlparse"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// viewPlan is a view's SELECT, bound to its tables and planned. It does not change.
type viewPlan struct {
	query *ast.Query
	*planner.Result
	fingerprint string // empty if Root is nil
	// fingerprints has every node of Root, so that using it only reads.
	fingerprints plan.Fingerprints
	// tables and views are what the planner was told.
	tables map[string]store.Table
	views  map[string]store.Input
	// readings holds what Root takes from the clock.
	readings []expr.Expr
	// scanned holds the columns that Root reads, by table.
	scanned map[string][]vector.Field

	// shadow is found when it is first asked for.
	shadow     *shadow.Definition
	shadowOnce sync.Once
}

// planOf returns the plan of a stored definition, made again if need be from
// the fields and statistics stored with it.
func (w *world) planOf(ctx context.Context, def *store.Definition) (*viewPlan, error) {
	w.mu.Lock()
	p := w.plans[def]
	w.mu.Unlock()
	if p != nil {
		return p, nil
	}
	q, err := sqlparse.ParseQuery(def.SQL)
	if err != nil {
		return nil, err
	}
	if def.Fingerprint == "" {
		p = &viewPlan{query: q, Result: &planner.Result{Why: def.Why, Volatile: def.Volatile}, tables: def.Tables, views: def.Views}
	} else if p, err = w.newCatalog(ctx, def.Tables, def.Views).plan(q); err != nil {
		// An earlier version planned it. The lack of a fingerprint brings a rebuild.
		p = &viewPlan{query: q, Result: &planner.Result{Why: unplannable(err)}, tables: def.Tables, views: def.Views}
	}
	w.remember(def, p)
	return p, nil
}

// remember caches a plan, and forgets those of definitions that have gone.
func (w *world) remember(def *store.Definition, p *viewPlan) {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.plans, func(known *store.Definition, _ *viewPlan) bool {
		v := w.at.View(known.Name)
		return v == nil || v.Definition != known
	})
	w.plans[def] = p
}

// bind plans q and has DuckDB bind it too. DuckDB is the judge of what is valid
// and of the columns; a plan that disagrees with it is dropped. The result is
// def with both verdicts. Tables that are not in known are described afresh, and so
// are views that def does not hold with their present columns.
func (w *world) bind(ctx context.Context, def store.Definition, q *ast.Query, known map[string]store.Table) (*store.Definition, *viewPlan, error) {
	c := w.newCatalog(ctx, known, w.unalteredViews(&def))
	p, planErr := c.plan(q)
	if planErr != nil && c.refused {
		return nil, nil, planErr
	}
	def.Tables, def.Views = c.tables, c.views
	tables, err := w.tablesOf(ctx, &def)
	if err != nil {
		return nil, nil, err
	}
	if def.Columns, err = w.recomputer.Describe(ctx, q, boundSnapshots(&def, tables), w.at); err != nil {
		// The planner's words come with a place and a hint.
		if placed, ok := errors.AsType[*fault.Error](planErr); ok && placed.Source != "" && ctx.Err() == nil {
			err = planErr
		}
		return nil, nil, err
	}
	why := ""
	if planErr != nil {
		why = unplannable(planErr)
	} else if p.Root != nil {
		why = disagreement(p.Columns, def.Columns)
	}
	if why != "" {
		p = &viewPlan{query: q, Result: &planner.Result{Why: why}, tables: c.tables, views: def.Views}
	}
	def.Fingerprint, def.Why, def.Volatile = p.fingerprint, p.Why, p.Volatile
	def.SortKey = slices.DeleteFunc(slices.Clone(def.SortKey), func(name string) bool { return columnNamed(def.Columns, name) < 0 })
	return &def, p, nil
}

func unplannable(cause error) string { return fmt.Sprintf("SQL that only DuckDB can bind (%v)", cause) }

// disagreement says how the planner's columns differ from DuckDB's, if they do.
func disagreement(planned, described []vector.Field) string {
	if len(planned) != len(described) {
		return fmt.Sprintf("a select list of %d columns in which the planner sees %d", len(described), len(planned))
	}
	for i, c := range described {
		if !c.Type.InDuckDB().Equal(planned[i].Type.InDuckDB()) {
			return fmt.Sprintf("the column %q, which is %s to DuckDB but %s to the planner", c.Name, c.Type, planned[i].Type)
		}
	}
	return ""
}

func columnNamed(columns []vector.Field, name string) int {
	return slices.IndexFunc(columns, func(c vector.Field) bool { return strings.EqualFold(c.Name, name) })
}

// catalog resolves the names of one SELECT for the planner, and notes them.
type catalog struct {
	ctx        context.Context
	world      *world
	known      map[string]store.Table
	knownViews map[string]store.Input

	tables  map[string]store.Table
	views   map[string]store.Input
	refused bool // a name is of nothing that a view can read
}

func (w *world) newCatalog(ctx context.Context, tables map[string]store.Table, views map[string]store.Input) *catalog {
	return &catalog{ctx: ctx, world: w, known: tables, knownViews: views, tables: map[string]store.Table{}}
}

func (c *catalog) plan(q *ast.Query) (*viewPlan, error) {
	result, err := planner.Plan(q, c)
	if err != nil {
		return nil, err
	}
	p := &viewPlan{query: q, Result: result, tables: c.tables, views: c.views, scanned: map[string][]vector.Field{}}
	if p.Root == nil {
		return p, nil
	}
	p.fingerprints = plan.Fingerprints{}
	p.fingerprint = p.fingerprints.Of(p.Root)
	plan.Walk(p.Root, func(n plan.Node) {
		p.readings = append(p.readings, plan.ClockReadings(n)...)
		if scan, ok := n.(*plan.Scan); ok {
			p.scanned[scan.Source] = append(p.scanned[scan.Source], scan.Columns...)
		}
	})
	for key, fields := range p.scanned {
		// Two scans may read different members of one column.
		slices.SortFunc(fields, func(a, b vector.Field) int {
			return cmp.Or(a.ID-b.ID, strings.Compare(plan.FieldKey(a), plan.FieldKey(b)))
		})
		p.scanned[key] = slices.CompactFunc(fields, func(a, b vector.Field) bool { return plan.FieldKey(a) == plan.FieldKey(b) })
	}
	return p, nil
}

// Resolve implements [planner.Catalog].
func (c *catalog) Resolve(name ast.TableName) (plan.Relation, error) {
	found, err := c.resolve(name)
	c.refused = c.refused || err != nil || found.Kind == plan.UnknownRelation || found.Kind == plan.SystemView
	return found, err
}

// local reports whether name is a view or a system view, and which.
func (c *catalog) local(name ast.TableName) (plan.Relation, bool) {
	local := name.InViewSchema()
	switch {
	case history.IsSystemView(name.Name) && (local || strings.EqualFold(name.Schema, "pg_catalog")):
		return plan.Relation{Kind: plan.SystemView}, true
	case local && c.world.at.View(name.Name) != nil:
		return plan.Relation{Kind: plan.MaterializedView, Table: c.input(name)}, true
	}
	return plan.Relation{}, false
}

func (c *catalog) resolve(name ast.TableName) (plan.Relation, error) {
	if found, ok := c.local(name); ok {
		return found, nil
	}
	if kind := name.Ref.Kind; kind == ast.SnapshotRef || kind == ast.TimeRef {
		return plan.Relation{}, fault.New(fault.Unsupported, "a materialized view cannot read %s: that snapshot never changes, and will expire", name.Key()).
			WithHint("Tag the snapshot, and write FOR VERSION AS OF 'the tag'.")
	}
	t, known := c.known[name.Key()]
	if !known {
		var err error
		if t, err = c.world.describe(c.ctx, name); fault.CodeOf(err) == fault.UndefinedTable {
			return plan.Relation{Candidates: c.candidates()}, nil
		} else if err != nil {
			return plan.Relation{}, err
		}
	}
	c.tables[name.Key()] = t
	stats := plan.Stats{Rows: t.Rows, Bounds: make(map[int]plan.Bounds, len(t.Bounds))}
	for id, b := range t.Bounds {
		stats.Bounds[id] = plan.Bounds{Min: b[0], Max: b[1]}
	}
	lineage := []vector.Field{lake.RowID, lake.LastUpdated}
	return plan.Relation{Kind: plan.BaseTable, Table: plan.Table{Source: name.Key(), Fields: t.Fields, Hidden: lineage, Stats: stats}}, nil
}

// describe returns the present fields and statistics of a table.
func (w *world) describe(ctx context.Context, name ast.TableName) (store.Table, error) {
	t, err := w.table(ctx, name)
	if err != nil {
		return store.Table{}, err
	}
	stats, err := t.current.Stats(ctx)
	described := store.Table{Schema: name.Schema, Name: name.Name, Ref: name.Ref.Name, Fields: t.Fields(), Rows: stats.Rows, Bounds: map[int][2]int64{}}
	for id, f := range stats.Fields {
		if f.Bounded {
			described.Bounds[id] = [2]int64{f.Min, f.Max}
		}
	}
	return described, err
}

// withNewStatistics returns a view's tables with their present statistics.
func (w *world) withNewStatistics(ctx context.Context, tables map[string]store.Table) (map[string]store.Table, error) {
	renewed := make(map[string]store.Table, len(tables))
	for key, bound := range tables {
		t, err := w.describe(ctx, nameOf(bound))
		if err != nil {
			return nil, err
		}
		t.Fields = bound.Fields
		renewed[key] = t
	}
	return renewed, nil
}

// candidates lists every name that a view could read.
func (c *catalog) candidates() []string {
	names := viewNames(c.world.at)
	for _, s := range c.world.at.Schemas() {
		tables := sortedKeys(s.Tables)
		if s.Catalog != nil {
			listed, _ := c.world.lake.Tables(c.ctx, locationAt(c.world.at, *s.Catalog)) // only a hint depends on it
			tables = append(tables, listed...)
		}
		for _, t := range tables {
			names = append(names, s.Name+"."+t)
		}
	}
	return names
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
