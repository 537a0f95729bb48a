package planner

import (
	"maps"
	"slices"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/plan"
)

// correlation frees a relation from the columns of the query around it.
type correlation struct {
	*binder
	// outer has the ids of those columns.
	outer []int
	// sparse, unless nil, is an aggregation without keys whose row may be left
	// out where it has no input.
	sparse *aggregation
}

func (c *correlation) reaches(r relation) bool { return len(mentioned(r, c.outer)) > 0 }

func (c *correlation) isRead(exprs ...expr.Expr) bool { return len(among(c.outer, exprs...)) > 0 }

// sides orders the operands of a comparison between the outer query and the inner.
func (c *correlation) sides(l, r expr.Expr) (outer, inner expr.Expr, ok bool) {
	if c.isRead(r) {
		l, r = r, l
	}
	return l, r, readsOnly(l, c.outer) && !c.isRead(r)
}

// key returns cond as an equality, with the outer side on the left.
func (c *correlation) key(cond expr.Expr) (key keyPair, ok bool) {
	l, r, nullMatches, ok := expr.Equality(cond)
	if !ok || !comparesByEncoding(l.Type()) {
		return key, false
	}
	key.nullMatches = nullMatches
	key.left, key.right, ok = c.sides(l, r)
	return key, ok
}

// pullUp rewrites r as a relation that reads no outer column, and conditions on
// its rows that do. It reports false if they cannot all be moved that far, or if
// an expression that may fail would then meet rows that they keep from it.
func (c *correlation) pullUp(r relation) (_ relation, pulled []condition, ok bool) {
	if !c.reaches(r) {
		return r, nil, true
	}
	switch r := r.(type) {
	case *filter:
		in, pulled, ok := c.pullUp(r.relation)
		kept, own, safe := c.separate(r.conds)
		return &filter{relation: in, conds: kept}, slices.Concat(pulled, own), ok && safe
	case *joinGroup:
		group := &joinGroup{columns: r.columns}
		if group.conds, pulled, ok = c.separate(r.conds); !ok {
			return nil, nil, false
		}
		for _, item := range r.items {
			in, more, ok := c.pullUp(item)
			if !ok {
				return nil, nil, false
			}
			group.items, pulled = append(group.items, in), append(pulled, more...)
		}
		return group, pulled, true
	}

	inputs, exprs := parts(r)
	if c.isRead(exprs...) || slices.ContainsFunc(exprs, expr.CanFail) || slices.ContainsFunc(inputs[1:], c.reaches) {
		return nil, nil, false
	}
	in, pulled, ok := c.pullUp(inputs[0])
	if !ok {
		return nil, nil, false
	}
	switch r := r.(type) {
	case *projection:
		p := &projection{input: in, cols: r.cols, exprs: slices.Clip(r.exprs)}
		c.expose(p, among(in.outputs(), expressionsOf(pulled)...))
		return p, pulled, true
	case *join:
		return &join{columns: r.columns, kind: plan.Left, left: in, right: r.right, on: r.on}, pulled, true
	case *lookup:
		l := *r
		l.input = in
		return &l, pulled, true
	case *aggregation:
		if r.sets != nil || len(r.keyCols) == 0 && r != c.sparse {
			return nil, nil, false
		}
		groups := r.over(in)
		pulled, ok = c.partition(pulled, groups.key)
		return groups, pulled, ok
	default:
		return c.pullThroughOrdered(r, in, pulled)
	}
}

// separate parts the conditions that read outer columns from those that do not.
func (c *correlation) separate(conds []condition) (kept, pulled []condition, safe bool) {
	for _, cond := range conds {
		if c.isRead(cond.Expr) {
			pulled = append(pulled, cond)
		} else {
			kept = append(kept, cond)
		}
	}
	return kept, pulled, !slices.ContainsFunc(expressionsOf(kept), expr.CanFail)
}

// partition moves conditions above an operator that can treat each value of a key
// apart. Key adds one, and returns the column that then holds it.
func (c *correlation) partition(conds []condition, key func(expr.Expr) *expr.Column) (above []condition, ok bool) {
	for _, cond := range conds {
		if within(cond.Expr, c.outer) {
			above = append(above, cond)
			continue
		}
		k, ok := c.key(cond.Expr)
		if !ok {
			return nil, false
		}
		k.right = key(k.right)
		equal, err := k.condition()
		if err != nil {
			return nil, false
		}
		above = append(above, equal)
	}
	return above, true
}

// condition returns the equality. It is not pinned, since it must be a join's key.
func (k keyPair) condition() (condition, error) {
	op := "="
	if k.nullMatches {
		op = "is not distinct from"
	}
	equal, err := typed(expr.Call(op, k.left, k.right))
	return condition{Expr: equal}, err
}

// expose makes p pass on columns of its input.
func (c *columns) expose(p *projection, ids []int) {
	for _, id := range ids {
		if !slices.Contains(p.outputs(), id) {
			p.define(c.column(id), c.column(id))
		}
	}
}

// over returns a copy of a that reads input, and that can be given more keys.
func (a *aggregation) over(input relation) *aggregation {
	groups := *a
	groups.input, groups.keyCols = input, slices.Clip(a.keyCols)
	groups.keys = exprList{exprs: slices.Clip(a.keys.exprs), at: maps.Clone(a.keys.at)}
	return &groups
}
