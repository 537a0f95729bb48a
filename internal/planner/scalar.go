package planner

import (
	"slices"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
)

// scalar binds a subquery that stands for the value in its one row, or for NULL if it has none.
func (c clause) scalar(s *ast.Select) (expr.Expr, error) {
	set, err := c.innerOfWidth(s, 1)
	if err != nil {
		return nil, err
	}
	r, value := set.relation, set.values[0]
	var having []condition
	for f, ok := r.(*filter); ok; f, ok = r.(*filter) {
		r, having = f.relation, slices.Concat(f.conds, having)
	}
	switch r := r.(type) {
	case oneRow:
		return valueIf(having, value)
	case *aggregation:
		if len(r.keyCols) == 0 {
			if value, err = valueIf(having, value); err != nil {
				return nil, err
			}
			return c.overAggregates(r, value)
		}
	}
	return c.onlyRow(set)
}

func valueIf(conds []condition, value expr.Expr) (expr.Expr, error) {
	if len(conds) == 0 {
		return value, nil
	}
	whens := []expr.When{{Cond: expr.And(expressionsOf(conds)...), Then: value}}
	return typed(expr.Case(nil, whens, expr.Null(value.Type())))
}

// overAggregates joins an aggregation without keys, which has exactly one row.
// Value is computed above the join, from each aggregate's result or else from
// that aggregate's value for no rows.
func (c clause) overAggregates(groups *aggregation, value expr.Expr) (expr.Expr, error) {
	set := rowSet{relation: groups}
	results := among(groups.outputs(), value)
	for _, id := range results {
		set.values = append(set.values, c.columns.column(id))
	}
	d, err := c.decorrelate(c.host, set, unnestOptions{sparse: groups})
	if err != nil {
		return nil, err
	}
	if value, err = groups.orEmpty(value); err != nil {
		return nil, err
	}
	joined := map[int]expr.Expr{}
	for i, id := range results {
		joined[id] = d.values[i]
	}
	return expr.Substitute(value, func(id int) expr.Expr { return joined[id] }), c.attach(d)
}

// attach joins to the host a subquery of which each row sees one row at most.
func (c clause) attach(d *decorrelated) error {
	on, err := d.conditions()
	c.host.relation = &lookup{columns: &c.columns, input: c.host.relation, facts: d.relation, on: on}
	return err
}

// attachValue attaches d, and returns its value, which is NULL where there is no row.
func (c clause) attachValue(d *decorrelated) (expr.Expr, error) {
	list, col := c.passOn(d.relation), c.derive(d.values[0])
	list.define(col, d.values[0])
	d.relation = list
	return col, c.attach(d)
}

// onlyRow returns the value in the row of set, and fails if there are several.
func (c clause) onlyRow(set rowSet) (expr.Expr, error) {
	d, err := c.decorrelate(c.host, set, unnestOptions{})
	if err != nil {
		return nil, err
	}
	if top, ok := set.relation.(*topN); ok && top.limit == 1 {
		return c.attachValue(d)
	}
	value := d.values[0]
	s := c.summarize(c.host, d)
	several := s.call(">", s.count(), expr.Int(1, countType))
	if !hasExtremes(value.Type()) {
		// No aggregate can carry the value, so the rows themselves are joined, after the check.
		c.requireSingle(s, s.fact(several))
		return s.keep(c.attachValue(d)), s.err
	}
	value = s.extreme(expr.Min, value)
	if len(d.keys)+len(d.guards) == 0 {
		// Every outer row sees the same rows, so the check need not hold back their conditions.
		return s.fact(s.keep(typed(expr.Single(value, several)))), s.err
	}
	several = s.fact(several)
	c.requireSingle(s, several)
	return s.keep(typed(expr.Single(s.fact(value), several))), s.err
}

// requireSingle fails for the host's rows where several is true, whether or not
// the expression around the subquery needs its value. So does DuckDB.
func (c clause) requireSingle(s *summary, several expr.Expr) {
	check := s.keep(typed(expr.Single(expr.Bool(true), several)))
	c.host.relation = &filter{relation: c.host.relation, conds: conditionsOf(check)}
}
