// Package planner decides how a view is maintained.
//
// The binder resolves a SELECT's names and types as DuckDB does, and builds a
// tree of relations. Each relation then lowers itself to operators, handing its
// filters and the columns wanted of it down to its inputs. Inner joins are
// ordered for an engine that streams the left input past indexes of the right.
//
// A SELECT that the planner does not understand is no error: it gets no plan,
// and DuckDB recomputes it.
package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/vector"
)

// Catalog says what the names in a FROM clause stand for.
type Catalog interface {
	Resolve(name ast.TableName) (plan.Relation, error)
}

// Result is the planner's decision on a SELECT.
type Result struct {
	// Root gives the view's rows. It is nil if DuckDB must recompute them.
	Root plan.Node
	// Columns names and types the columns of Root.
	Columns []vector.Field
	// Why is a noun phrase for the construct that left Root nil.
	Why string
	// Volatile is set if the rows can change while the tables and the time do not.
	Volatile bool

	binder *binder
}

// Plan plans q. The same text, fields and statistics always give the same plan.
// It fails if q has a wrong name, misuses an aggregate or reads a system view.
func Plan(q *ast.Query, catalog Catalog) (result *Result, err error) {
	defer fault.Recover(&err)
	b := &binder{source: q.Source, delegate: delegateOf(catalog), tables: map[string]plan.Table{}}
	if err := b.resolveTables(q, catalog); err != nil {
		return nil, err
	}
	switch volatile := slices.IndexFunc(q.Functions, isUnrepeatable); {
	case volatile >= 0:
		return &Result{Why: "the volatile function " + strings.ToUpper(q.Functions[volatile]), Volatile: true}, nil
	case q.Tree == nil:
		return &Result{Why: q.Why}, nil
	}

	b.mentions = countMentions(q.Tree)
	out, err := b.query(q.Tree, nil)
	if fault.CodeOf(err) == fault.Unsupported {
		return &Result{Why: err.Error()}, nil
	} else if err != nil {
		return nil, err
	}
	root, why := out.plan()
	if root == nil {
		return &Result{Why: why}, nil
	}
	result = &Result{Root: root, binder: b}
	for i, c := range out.cols {
		result.Columns = append(result.Columns, vector.Field{Name: out.names[i], Type: c.T})
	}
	return result, nil
}

// plan lowers a whole query, or says why it has no plan.
func (out *output) plan() (root plan.Node, why string) {
	want := make([]expr.Expr, len(out.cols))
	for i, c := range out.cols {
		want[i] = c
	}
	if widestJoin(out.relation) > maxJoined {
		return nil, fmt.Sprintf("an inner join of more than %d tables", maxJoined)
	}
	root = out.lower(want, nil)
	ofViews := viewColumns(root)
	if i := slices.IndexFunc(ofViews, isOpaque); i >= 0 {
		return nil, fmt.Sprintf("a view's column %q, of the type %s", ofViews[i].Name, ofViews[i].Type)
	}
	// A view's values are stored whole, so its scan cannot give parts of them.
	if !slices.ContainsFunc(ofViews, func(f vector.Field) bool { return hasParts(f.Type) }) {
		root = narrow(root)
	}
	return share(liftClock(root)), ""
}

// Shadow returns a SELECT whose rows the state of Root holds, or nil. It is not
// safe for concurrent use.
func (r *Result) Shadow() (s *plan.Shadow) {
	if r.binder == nil {
		return nil
	}
	defer fault.Recover(new(error)) // the view does without
	return r.binder.shadow(r.Root)
}

// isUnrepeatable reports whether a function may give two values at one time.
func isUnrepeatable(name string) bool { return expr.IsVolatile(name) && !expr.IsClock(name) }

// viewColumns returns the columns that a plan reads of other views.
func viewColumns(root plan.Node) (columns []vector.Field) {
	plan.Walk(root, func(n plan.Node) {
		if scan, ok := n.(*plan.Scan); ok && scan.ReadsView() {
			columns = append(columns, scan.Columns...)
		}
	})
	return columns
}

// isOpaque reports whether f holds values that only DuckDB can compare.
func isOpaque(f vector.Field) bool {
	return f.Type.Kind == vector.Opaque || slices.ContainsFunc(f.Type.Fields, isOpaque)
}

// resolveTables looks up the names that a query reads.
func (b *binder) resolveTables(q *ast.Query, catalog Catalog) error {
	// Reading lineage makes compaction a change, so no rewrite may pick up a hidden field that q does not name.
	text := strings.ToLower(q.Text)
	unnamed := func(f vector.Field) bool { return !strings.Contains(text, f.Name) }
	for _, name := range q.Tables {
		found, err := catalog.Resolve(name)
		if err != nil {
			return err
		}
		switch found.Kind {
		case plan.BaseTable, plan.MaterializedView:
			found.Table.Hidden = slices.DeleteFunc(slices.Clone(found.Table.Hidden), unnamed)
			b.tables[name.Key()] = found.Table
		case plan.SystemView:
			return b.errorAt(name.Pos, fault.Unsupported, "a materialized view cannot read the system view %s", name).
				WithHint("Every refresh changes it. Query it directly instead.")
		default:
			return suggest(b.errorAt(name.Pos, fault.UndefinedTable, "table %q does not exist", name.String()),
				name.String(), found.Candidates, "Name a table as schema.table, after CREATE EXTERNAL SCHEMA.")
		}
	}
	return nil
}
