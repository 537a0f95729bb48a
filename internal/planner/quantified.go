package planner

import (
	"slices"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
)

var negated = map[string]string{"=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}

// quantified binds x op ANY (subquery), and x op ALL (subquery) as the negation
// of the opposite ANY.
func (c clause) quantified(n *ast.Quantified) (expr.Expr, error) {
	written := []ast.Expr{n.Left}
	if row, ok := n.Left.(*ast.Row); ok {
		written = row.Items
	}
	xs, err := c.bindAll(written)
	if err != nil {
		return nil, err
	}
	set, err := c.innerOfWidth(n.Select, len(xs))
	if err != nil {
		return nil, err
	}
	op := n.Op
	if n.All {
		op = negated[op]
	}
	if len(xs) > 1 && op != "=" {
		return nil, unsupported("the comparison %s of rows", n.Op)
	}
	e, err := c.any(xs, op, set, !n.All && onlyTruthCounts(c.host.where, n))
	if err != nil || !n.All {
		return e, err
	}
	return typed(expr.Call("not", e))
}

// any returns xs op ANY (set). Without a match, that is NULL if some comparison
// is NULL, unless truthOnly lets FALSE stand for it.
func (c clause) any(xs []expr.Expr, op string, set rowSet, truthOnly bool) (expr.Expr, error) {
	var f formula
	var tests []expr.Expr
	var pairs []comparison
	for i, x := range xs {
		// A column of the subquery does not bend to x's type as a literal would.
		stand := c.derive(set.values[i])
		test := expr.Substitute(f.call(op, x, stand), func(id int) expr.Expr {
			if id == stand.Index {
				return set.values[i]
			}
			return nil
		})
		tests = append(tests, test)
		if _, l, r, ok := expr.Comparison(test); ok && hasExtremes(l.Type()) {
			pairs = append(pairs, comparison{op: op, outer: l, inner: r})
		}
	}
	if f.err != nil {
		return nil, f.err
	}
	if len(pairs) < len(xs) {
		return c.anyByTrial(expr.And(tests...), set)
	}

	if !truthOnly && op == "=" {
		settleTies(&projection{input: set.relation, exprs: set.values})
	}
	// Grouping by the values after their casts leaves an outer row one match at most.
	cast := rowSet{relation: set.relation}
	for _, p := range pairs {
		cast.values = append(cast.values, p.inner)
	}
	d, err := c.decorrelate(c.host, cast, unnestOptions{bounded: truthOnly && op == "="})
	if err != nil {
		return nil, err
	}
	if op != "=" {
		s := c.summarize(c.host, d)
		some := s.holdsForSome(comparison{op: op, outer: pairs[0].outer, inner: d.values[0]})
		if truthOnly {
			return some, s.err
		}
		return s.verdict(some, s.undecided(pairs[0].outer, d.values[0])), s.err
	}

	matching := *d
	matching.keys = slices.Clip(d.keys)
	for i, p := range pairs {
		matching.keys = append(matching.keys, keyPair{left: p.outer, right: d.values[i]})
	}
	s := c.summarize(c.host, &matching)
	found := s.found()
	switch {
	case truthOnly || s.err != nil:
		return found, s.err
	case len(pairs) > 1:
		return s.verdict(found, s.keep(c.rowUndecided(pairs, set))), s.err
	}
	if err := c.chargeFor(d.relation); err != nil {
		return nil, err
	}
	s = c.summarize(c.host, d)
	return s.verdict(found, s.undecided(pairs[0].outer, d.values[0])), s.err
}

// undecided is TRUE where comparing x with the value of some row gives NULL.
func (s *summary) undecided(x, value expr.Expr) expr.Expr {
	hasNull := s.hasNull(value)
	return s.call("or", hasNull, s.call("and", s.call("is not null", hasNull), s.call("is null", x)))
}

// rowUndecided returns whether some row of set differs from the outer one only
// where either has a NULL. No key finds those, so the outer rows that have a NULL
// are tried with all the inner ones, and the other way round.
func (c clause) rowUndecided(pairs []comparison, set rowSet) (expr.Expr, error) {
	var f formula
	var equal, outerNull, innerNull []expr.Expr
	for _, p := range pairs {
		equal = append(equal, f.call("is not false", f.call("=", p.outer, p.inner)))
		outerNull, innerNull = append(outerNull, f.call("is null", p.outer)), append(innerNull, f.call("is null", p.inner))
	}
	possible := set.where(expr.And(equal...))
	byOuter := f.keep(c.hasRows(possible.where(f.call("or", outerNull...))))
	byInner := f.keep(c.hasRows(possible.where(f.call("or", innerNull...))))
	return f.call("or", byOuter, byInner), f.err
}

// anyByTrial returns whether test holds for any row of set, when no key or bound can say.
func (c clause) anyByTrial(test expr.Expr, set rowSet) (expr.Expr, error) {
	settleTies(set.where(test).relation)
	var f formula
	yes := f.keep(c.hasRows(set.where(test)))
	maybe := f.keep(c.hasRows(set.where(f.call("is null", test))))
	return f.verdict(yes, maybe), f.err
}
