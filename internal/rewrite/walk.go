package rewrite

import (
	"slices"

	"github.com/mvd/mvd/internal/ast"
)

// walker copies a query from the top down, and offers each of its blocks for replacement.
type walker struct {
	tables Tables
	work   int
	// replace returns another query for a block, or nil. Unless failure is
	// empty, it says why the block is not bound beyond its sources.
	replace func(q *block, failure string) *ast.Select
}

func (w *walker) query(s *ast.Select, around setting) *ast.Select {
	out := *s
	inner := around
	inner.ctes = around.ctes.extended(s.With)
	if _, parenthesized := s.Body.(*ast.Select); !parenthesized {
		b := &binder{tables: w.tables, work: &w.work}
		q := b.query(s, around)
		if answer := w.replace(q, b.failure); answer != nil {
			out = *answer
		}
	}
	if core, ok := out.Body.(*ast.Core); ok {
		out.Body = w.core(core, inner)
	} else if sortsByOutputs(&out) {
		out.Body = w.body(out.Body, inner)
	}
	out.OrderBy = mapOrder(out.OrderBy, func(e ast.Expr) ast.Expr { return w.expr(e, inner) })

	// A WITH query whose readers have all been answered is left out.
	out.With = nil
	for i, with := range slices.Backward(s.With) {
		inner.ctes = inner.ctes.outer
		kept := *with
		if mentions(&out, with.Name) {
			kept.Select = w.query(with.Select, setting{ctes: inner.ctes})
		} else if mentions(&ast.Select{With: s.With[i+1:], Body: s.Body, OrderBy: s.OrderBy}, with.Name) {
			continue
		}
		out.With = slices.Insert(out.With, 0, &kept)
	}
	return &out
}

// mentions reports whether s reads a table of that name.
func mentions(s *ast.Select, name ast.Ident) (found bool) {
	ast.Walk(s, func(n ast.Node) bool {
		if ref, ok := n.(*ast.TableRef); ok && ref.Name.Schema == "" && ast.SameName(ref.Name.Name, name.Name) {
			found = true
		}
		return !found
	})
	return found
}

// sortsByOutputs reports whether the ORDER BY of s needs nothing of the blocks
// in its body but the positions and names of their columns.
func sortsByOutputs(s *ast.Select) bool {
	items := ast.FirstItems(s.Body)
	return every(s.OrderBy, func(key ast.OrderItem) bool {
		name, ok := key.Expr.(*ast.Column)
		if !ok {
			_, ok = key.Expr.(*ast.Literal)
			return ok
		}
		return len(name.Parts) == 1 && slices.ContainsFunc(items, func(it ast.SelectItem) bool {
			if col, ok := it.Expr.(*ast.Column); ok && it.Alias.Name == "" {
				it.Alias = col.Parts[len(col.Parts)-1]
			}
			_, star := it.Expr.(*ast.Star)
			return star || ast.SameName(it.Alias.Name, name.Parts[0].Name)
		})
	})
}

// body copies what is no single block.
func (w *walker) body(body ast.Body, around setting) ast.Body {
	branch := func(body ast.Body) ast.Body {
		if s, ok := body.(*ast.Select); ok {
			return w.query(s, around)
		}
		return w.query(&ast.Select{Body: body}, around).Body
	}
	switch body := body.(type) {
	case *ast.SetOp:
		return &ast.SetOp{Kind: body.Kind, All: body.All, Left: branch(body.Left), Right: branch(body.Right)}
	case *ast.Values:
		return &ast.Values{Rows: mapped(body.Rows, func(row []ast.Expr) []ast.Expr {
			return mapped(row, func(e ast.Expr) ast.Expr { return w.expr(e, around) })
		})}
	default:
		return branch(body)
	}
}

func (w *walker) core(core *ast.Core, around setting) *ast.Core {
	out := *core
	out.From = w.table(core.From, around)
	out.Items = mapped(core.Items, func(it ast.SelectItem) ast.SelectItem {
		// A subquery in a key must stay as GROUP BY spells it.
		if !ast.Contains[*ast.Select](&ast.Row{Items: core.GroupBy}) {
			it.Expr = w.expr(it.Expr, around)
		}
		return it
	})
	out.Where, out.Having, out.Qualify = w.expr(core.Where, around), w.expr(core.Having, around), w.expr(core.Qualify, around)
	return &out
}

func (w *walker) table(t ast.Table, around setting) ast.Table {
	switch t := t.(type) {
	case *ast.Derived:
		out := *t
		out.Select = w.query(t.Select, around)
		return &out
	case *ast.Join:
		out, lateral := *t, around
		lateral.open = true
		out.Left, out.Right, out.On = w.table(t.Left, around), w.table(t.Right, lateral), w.expr(t.On, around)
		return &out
	default:
		return t
	}
}

func (w *walker) expr(e ast.Expr, around setting) ast.Expr {
	around.open = true
	switch e := mapOperands(e, func(operand ast.Expr) ast.Expr { return w.expr(operand, around) }).(type) {
	case *ast.Subquery:
		return &ast.Subquery{At: e.At, Select: w.query(e.Select, around)}
	case *ast.Exists:
		return &ast.Exists{At: e.At, Select: w.query(e.Select, around)}
	case *ast.Quantified:
		e.Select = w.query(e.Select, around)
		return e
	default:
		return e
	}
}
