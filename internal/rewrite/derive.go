package rewrite

import (
	"slices"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/vector"
)

// Each function here restates a term of the block in the view's columns, with
// the same type. It returns nil if it cannot, and leaves the cause in lacks.

// stored returns the column that holds t.
func (m *match) stored(t *term) ast.Expr {
	at, ok := m.view.stored[m.canon.term(t)]
	if !ok || t.traits == 0 {
		return nil
	}
	return m.read(at, t)
}

// read returns a column of the view that holds t.
func (m *match) read(at int, t *term) ast.Expr {
	f := m.view.Columns[at]
	switch {
	case t.typed != nil:
		return convert(path(alias, f.Name), f.Type, t.valueType())
	case f.Type.Equal(vector.DecimalOf(38, 0)), f.Type.Kind == vector.Opaque:
		return nil // It may stand in for another type, as for a HUGEINT.
	default:
		return path(alias, f.Name)
	}
}

func (m *match) lack(t *term) ast.Expr {
	m.lacks = t
	return nil
}

// compose applies t to its operands as derive gives them.
func (m *match) compose(t *term, derive func(*term) ast.Expr) ast.Expr {
	if t.kind == column || t.kind == free && m.captures(t.node.(*ast.Column)) || t.kind == subquery && !m.canMove(t) {
		return m.lack(t)
	}
	args := make([]ast.Expr, len(t.args))
	for i, arg := range t.args {
		if args[i] = derive(arg); args[i] == nil {
			return nil
		}
	}
	return withOperands(t.node, args)
}

// captures reports whether an outer name would mean something of the answer's.
func (m *match) captures(n *ast.Column) bool {
	is := func(name string) bool { return ast.SameName(name, n.Parts[0].Name) }
	return is(alias) || slices.ContainsFunc(m.view.Columns, func(f vector.Field) bool { return is(f.Name) }) ||
		slices.ContainsFunc(m.q.names(), is)
}

// canMove reports whether a subquery means the same in the answer as where it was written.
func (m *match) canMove(t *term) bool {
	movable := !t.inner.correlated
	if t.inner.ctes != m.q.ctes {
		ast.Walk(t.node, func(n ast.Node) bool {
			if ref, ok := n.(*ast.TableRef); ok && ref.Name.Schema == "" {
				movable = false
			}
			return movable
		})
	}
	return movable
}

// row restates a term of single rows. It has one value in each row of the view.
func (m *match) row(t *term) ast.Expr {
	if len(m.view.looseKeys) > 0 && m.spread(t) == unequal {
		return m.lack(t)
	}
	if !t.has(hasWindow) {
		if e := m.stored(t); e != nil {
			return e
		}
	}
	if e := m.compose(t, m.row); e != nil {
		return e
	}
	return m.fromPeriod(t)
}

// result restates a term that is computed after GROUP BY, if there is one.
func (m *match) result(t *term) ast.Expr {
	if !m.q.grouped {
		return m.row(t)
	}
	if !m.regroup && !t.has(hasWindow) {
		if e := m.stored(t); e != nil {
			return e
		}
	}
	switch {
	case t.kind == groupKey && m.regroup:
		return m.keys[t.index]
	case t.kind == groupKey:
		return m.row(settled(t.args[0]))
	case t.kind == aggregate && !m.view.block.grouped:
		return m.compose(t, m.row)
	case t.kind == aggregate:
		return m.aggregate(t)
	case t.kind == groupingCall && !m.regroup:
		return m.lack(t)
	}
	e := m.compose(t, m.result)
	if e != nil && m.q.sets != nil && m.isKey(e) {
		return m.lack(t) // It would be NULL in other rows.
	}
	return e
}
