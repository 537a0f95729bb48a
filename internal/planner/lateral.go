package planner

import (
	"slices"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/plan"
)

// joinSides joins two bound tables. Right may read the columns of left, if
// lateral says so, and so may the subqueries of ON, which are joined to it.
func (c clause) joinSides(j *ast.Join, left, right relation, conds []condition, lateral bool) (_ relation, err error) {
	if j.Kind == ast.Right {
		if lateral {
			return nil, unsupported("a RIGHT JOIN whose right side reads its left")
		}
		left, right = right, left
	}
	outer := j.Kind != ast.Inner && j.Kind != ast.Cross
	switch {
	case j.On == nil:
	case !ast.Contains[*ast.Select](j.On):
		conds, err = c.conditions(j.On)
	case !outer:
		inner, err := c.joinSides(&ast.Join{Kind: ast.Cross}, left, right, nil, lateral)
		if err != nil {
			return nil, err
		}
		return c.filter(inner, j.On)
	default:
		left, right, conds, err = c.outerOn(j.On, left, right)
		lateral = true
	}
	if err != nil {
		return nil, err
	}

	if lateral {
		if right, conds, err = c.lateral(j.Kind, left, right, conds); err != nil {
			return nil, err
		}
	}
	switch {
	case j.Kind == ast.Full:
		return c.fullJoin(left, right, conds)
	case outer:
		return &join{columns: &c.columns, kind: plan.Left, left: left, right: right, on: conds}, nil
	default:
		return c.innerJoin(left, right, conds), nil
	}
}

// outerOn binds the ON of an outer join, and joins its subqueries to a side: to
// the left if they do not read the right.
func (c clause) outerOn(on ast.Expr, left, right relation) (_, _ relation, conds []condition, err error) {
	for _, n := range conjuncts(on) {
		c.host = &host{relation: left, where: n}
		bound, err := c.conditions(n)
		if err != nil {
			return nil, nil, nil, err
		}
		if len(mentioned(c.host.relation, right.outputs())) == 0 {
			left, conds = c.host.relation, append(conds, bound...)
			continue
		}
		c.host = &host{relation: right, where: n}
		if bound, err = c.conditions(n); err != nil {
			return nil, nil, nil, err
		}
		right, conds = c.host.relation, append(conds, bound...)
	}
	return left, right, conds, nil
}

// lateral frees the right side of a join from the columns of the left, and
// returns it with the join's conditions.
func (b *binder) lateral(kind ast.JoinKind, left, right relation, on []condition) (relation, []condition, error) {
	c := &correlation{binder: b, outer: mentioned(right, left.outputs())}
	switch {
	case len(c.outer) == 0:
		return right, on, nil
	case kind == ast.Full:
		return nil, nil, unsupported("a FULL JOIN with a subquery that reads both its sides")
	}
	if r, conds, ok := c.pullUp(right); ok {
		return r, slices.Concat(conds, on), nil
	}
	// The conditions are applied with the domain, which they keep from a cross join.
	inside := &filter{relation: right, conds: on}
	c.outer = mentioned(inside, left.outputs())
	return c.unnest(inside, left)
}
