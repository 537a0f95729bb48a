package planner

import (
	"slices"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/vector"
)

// rowSet is a bound subquery: values, which may read outer columns too, for each row of a relation.
type rowSet struct {
	relation relation
	values   []expr.Expr
}

// rowsOf takes the select list off a query.
func rowsOf(out *output) rowSet {
	set := rowSet{relation: out.relation}
	list, isList := out.relation.(*projection)
	for _, col := range out.cols {
		if isList {
			set.relation, set.values = list.input, append(set.values, list.exprs[slices.Index(list.outputs(), col.Index)])
		} else {
			set.values = append(set.values, col)
		}
	}
	return set
}

// where returns the rows of s that pass cond.
func (s rowSet) where(cond expr.Expr) rowSet {
	return rowSet{relation: &filter{relation: s.relation, conds: conditionsOf(cond)}, values: s.values}
}

// decorrelated is a subquery that reads no outer column. An outer row sees those
// of its rows that pass keys, guards and bound.
type decorrelated struct {
	rowSet
	// keys have the outer side on the left.
	keys []keyPair
	// guards read outer columns alone.
	guards []condition
	// bound, unless nil, is one comparison other than an equality.
	bound *comparison
}

// comparison is outer op inner.
type comparison struct {
	op           string
	outer, inner expr.Expr
}

var mirrored = map[string]string{"<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

// unnestOptions says what the use of a subquery allows.
type unnestOptions struct {
	// bounded allows a bound, which suits a caller that asks only whether there are rows.
	bounded bool
	// sparse is as in [correlation].
	sparse *aggregation
}

// decorrelate frees s from the columns of h. Where its conditions on them are
// simple they become those of a join; anything else takes a domain.
func (b *binder) decorrelate(h *host, s rowSet, options unnestOptions) (*decorrelated, error) {
	whole := &projection{input: s.relation, exprs: s.values}
	c := &correlation{binder: b, outer: mentioned(whole, h.relation.outputs()), sparse: options.sparse}
	if len(c.outer) == 0 {
		return &decorrelated{rowSet: s}, nil
	}
	if !c.isRead(s.values...) && !slices.ContainsFunc(s.values, expr.CanFail) {
		if r, conds, ok := c.pullUp(s.relation); ok {
			if d, ok := c.classify(rowSet{relation: r, values: s.values}, conds); ok && (d.bound == nil || options.bounded) {
				return d, nil
			}
		}
	}

	var values []expr.Expr
	for _, e := range s.values {
		col := b.derive(e)
		whole.cols, values = append(whole.cols, col), append(values, col)
	}
	r, conds, err := c.unnest(whole, h.source(c.outer))
	if err != nil {
		return nil, err
	}
	d, ok := c.classify(rowSet{relation: r, values: values}, conds)
	if !ok {
		return nil, unsupported("correlation on a value that cannot be a join key")
	}
	return d, nil
}

func (c *correlation) classify(s rowSet, conds []condition) (*decorrelated, bool) {
	d := &decorrelated{rowSet: s}
	for _, cond := range conds {
		if key, ok := c.key(cond.Expr); ok {
			d.keys = append(d.keys, key)
		} else if within(cond.Expr, c.outer) {
			d.guards = append(d.guards, cond)
		} else if d.bound != nil {
			return nil, false
		} else if d.bound = c.comparison(cond.Expr); d.bound == nil {
			return nil, false
		}
	}
	return d, true
}

// comparison returns cond as a bound, or nil.
func (c *correlation) comparison(cond expr.Expr) *comparison {
	op, l, r, ok := expr.Comparison(cond)
	if !ok || op == "=" || !hasExtremes(l.Type()) || expr.CanFail(cond) {
		return nil
	}
	if c.isRead(r) {
		op = mirrored[op]
	}
	if l, r, ok = c.sides(l, r); !ok {
		return nil
	}
	return &comparison{op: op, outer: l, inner: r}
}

func hasExtremes(t vector.Type) bool {
	fn, _, _, err := expr.BindAggregate("min", []expr.Expr{expr.Col(0, t)})
	return err == nil && fn == expr.Min
}

// conditions returns the keys and the guards.
func (d *decorrelated) conditions() ([]condition, error) {
	conds := slices.Clone(d.guards)
	for _, k := range d.keys {
		equal, err := k.condition()
		if err != nil {
			return nil, err
		}
		conds = append(conds, equal)
	}
	return conds, nil
}
