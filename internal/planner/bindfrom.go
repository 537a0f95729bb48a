package planner

import (
	"slices"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/vector"
)

// from binds a FROM clause, or a part of one.
func (b *binder) from(t ast.Table, ctes *cte) (relation, scope, error) {
	switch t := t.(type) {
	case nil:
		return oneRow{}, nil, nil
	case *ast.TableRef:
		return b.named(t, ctes)
	case *ast.Derived:
		out, err := b.query(t.Select, ctes)
		if err != nil {
			return nil, nil, err
		}
		return expose(out, ast.TableName{}, t.Alias)
	case *ast.Join:
		return b.join(t, ctes)
	default:
		return nil, nil, unsupported("the table %s", ast.Format(t))
	}
}

func countMentions(s *ast.Select) map[string]int {
	mentions := map[string]int{}
	ast.Walk(s, func(n ast.Node) bool {
		if ref, ok := n.(*ast.TableRef); ok && ref.Name.Schema == "" {
			mentions[ast.FoldName(ref.Name.Name)]++
		}
		return true
	})
	return mentions
}

// named binds a CTE or a base table.
func (b *binder) named(ref *ast.TableRef, ctes *cte) (relation, scope, error) {
	for w := ctes; w != nil && ref.Name.Schema == ""; w = w.outer {
		if !ast.SameName(w.Name.Name, ref.Name.Name) {
			continue
		}
		here := b.enclosing
		b.enclosing = here.around(w)
		out, err := b.query(w.Select, w.outer)
		b.enclosing = here
		if err != nil {
			return nil, nil, err
		}
		if b.mentions[ast.FoldName(w.Name.Name)] > 1 {
			settleTies(&projection{input: out.relation, exprs: rowsOf(out).values})
		}
		if out.names, err = rename(out.names, w.Columns); err != nil {
			return nil, nil, err
		}
		return expose(out, ref.Name, ref.Alias)
	}

	table, ok := b.tables[ref.Name.Key()]
	if !ok {
		return nil, nil, unsupported("a reference to %s ahead of its definition", ref.Name)
	}
	s := &scan{table: table}
	out := &output{relation: s}
	for _, f := range table.Fields {
		var span float64
		if bounds, ok := table.Stats.Bounds[f.ID]; ok && f.Type.Layout() == vector.IntLayout {
			span = max(0, float64(bounds.Max)-float64(bounds.Min)+1)
		}
		s.cols, out.names = append(s.cols, b.add(f.Type, span)), append(out.names, f.Name)
	}
	out.cols = s.cols
	rel, offered, err := expose(out, ref.Name, ref.Alias)
	if err != nil || len(offered) == 0 {
		return rel, offered, err
	}
	for _, f := range table.Hidden {
		// A column of the table's own wins the name.
		if len(offered.find([]ast.Ident{{Name: f.Name}})) == 0 {
			c := b.add(f.Type, 0)
			s.table.Fields, s.cols = append(slices.Clip(s.table.Fields), f), append(s.cols, c)
			offered = append(offered, scopeColumn{table: offered[0].table, name: f.Name, qualified: c, bare: c, hidden: true})
		}
	}
	return rel, offered, nil
}

// expose puts a query's columns in scope under a table's name or its alias.
func expose(out *output, table ast.TableName, alias ast.Alias) (relation, scope, error) {
	if alias.Name != "" {
		table = ast.TableName{Name: alias.Name}
	}
	names, err := rename(out.names, alias.Columns)
	if err != nil {
		return nil, nil, err
	}
	s := make(scope, len(names))
	for i, name := range names {
		s[i] = scopeColumn{table: table, name: name, qualified: out.cols[i], bare: out.cols[i]}
	}
	return out.relation, s, nil
}

func rename(names []string, aliases []ast.Ident) ([]string, error) {
	if len(aliases) > len(names) {
		return nil, unsupported("%d aliases for %d columns", len(aliases), len(names))
	}
	return ast.Renamed(names, aliases), nil
}

func (b *binder) join(j *ast.Join, ctes *cte) (relation, scope, error) {
	before := b.fullJoins
	left, leftScope, err := b.from(j.Left, ctes)
	if err != nil {
		return nil, nil, err
	}
	earlier, leave := clause{binder: b, name: "FROM", from: leftScope, ctes: ctes}.enclose()
	right, rightScope, err := b.from(j.Right, ctes)
	if leave(); err != nil {
		return nil, nil, err
	}
	both := slices.Concat(leftScope, rightScope)
	var conds []condition
	if j.On == nil {
		if conds, err = b.using(j, both[:len(leftScope)], both[len(leftScope):]); err != nil {
			return nil, nil, err
		}
	}
	if j.Kind == ast.Full {
		inside := b.fullJoins - before
		if b.fullJoins += inside + 1; b.fullJoins > maxFullJoins {
			return nil, nil, unsupported("too many FULL JOINs")
		}
	}
	lateral := earlier.mentions > 0 && len(mentioned(right, left.outputs())) > 0
	rel, err := clause{binder: b, name: "ON", from: both, ctes: ctes}.joinSides(j, left, right, conds, lateral)
	return rel, both, err
}

// using returns the equalities of a USING or NATURAL join, and changes the
// scopes so that each shared name stands for one column.
func (b *binder) using(j *ast.Join, left, right scope) ([]condition, error) {
	names := j.Using
	if j.Natural {
		for _, c := range left {
			name := []ast.Ident{{Name: c.name}}
			if c.bare != nil && !c.hidden && slices.ContainsFunc(right.find(name), func(r *scopeColumn) bool { return !r.hidden }) {
				names = append(names, name...)
			}
		}
		if len(names) == 0 {
			return nil, unsupported("a NATURAL JOIN without a common column")
		}
	}
	var conds []condition
	for _, name := range names {
		l, err := b.one(left, []ast.Ident{name})
		if err != nil {
			return nil, err
		}
		r, err := b.one(right, []ast.Ident{name})
		if err != nil {
			return nil, err
		}
		equal, err := typed(expr.Call("=", l.bare, r.bare))
		if err != nil {
			return nil, err
		}
		conds = append(conds, conditionsOf(equal)...)
		if j.Kind == ast.Full || l.merged() || r.merged() {
			if err := checkMerge(name.Name, slices.Concat(left, right)); err != nil {
				return nil, err
			}
		}
		switch j.Kind {
		case ast.Right:
			l.bare = r.bare
		case ast.Full:
			if l.bare, err = typed(expr.Call("coalesce", l.bare, r.bare)); err != nil {
				return nil, err
			}
		}
		r.bare = nil
	}
	return conds, nil
}
