package planner

import (
	"slices"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/fault"
)

// host is the input of a clause, left-joined to the subqueries bound so far.
// Each is grouped by its join keys, so the input's rows keep their number.
type host struct {
	relation relation
	// groups is that of the clause. An aggregate's arguments stand over its input instead.
	groups *aggregation
	// where is the clause, if it keeps the rows for which it is true.
	where ast.Expr
	// input is relation before the first subquery, and nil until then.
	input relation
	// bound has the value of each subquery, by its text.
	bound map[string]expr.Expr
}

// source returns the least part of h that has the columns ids.
func (h *host) source(ids []int) relation {
	if own := h.input.outputs(); !slices.ContainsFunc(ids, func(id int) bool { return !slices.Contains(own, id) }) {
		return h.input
	}
	return h.relation
}

// couldBeKey reports whether GROUP BY has every subquery of e.
func (c clause) couldBeKey(e ast.Expr) bool {
	return !c.has(e, func(n ast.Node) bool {
		switch n.(type) {
		case *ast.Subquery, *ast.Exists, *ast.Quantified:
			return c.keyed == nil || c.keyed.bound[ast.Format(n)] == nil
		default:
			return false
		}
	})
}

// has reports whether a part of e matches, or of an alias that e names. It does not look into queries.
func (c clause) has(e ast.Expr, match func(ast.Node) bool) bool {
	pending, seen := []ast.Expr{e}, map[int]bool{}
	found := false
	for ; len(pending) > 0 && !found; pending = pending[1:] {
		ast.Walk(pending[0], func(n ast.Node) bool {
			if col, ok := n.(*ast.Column); ok && len(c.from.find(col.Parts)) == 0 {
				for i, item := range c.aliases {
					if len(col.Parts) == 1 && !seen[i] && ast.SameName(item.name, col.Parts[0].Name) {
						seen[i], pending = true, append(pending, item.expr)
					}
				}
			}
			_, isQuery := n.(*ast.Select)
			found = found || match(n)
			return !found && !isQuery
		})
	}
	return found
}

// filter applies a WHERE, a HAVING or the ON of an inner join. The plain conditions
// go first, as in DuckDB, so that a subquery's domain comes from the rows that pass them.
func (c clause) filter(input relation, where ast.Expr) (relation, error) {
	if where == nil {
		return input, nil
	}
	plain := &filter{relation: input}
	c.host = &host{relation: plain, groups: c.groups, where: where}
	conds, err := c.conditions(where)
	if err != nil || c.host.relation == plain {
		return &filter{relation: input, conds: conds}, err
	}
	if group, ok := input.(*joinGroup); ok {
		// Pinned, a key would stay above the subqueries, and never reach its join.
		group.releaseKeys(conds)
	}
	own := input.outputs()
	results := slices.DeleteFunc(c.host.relation.outputs(), func(id int) bool { return slices.Contains(own, id) })
	rest := &filter{relation: c.host.relation}
	for _, cond := range conds {
		if len(among(results, cond.Expr)) == 0 {
			plain.conds = append(plain.conds, cond)
		} else {
			rest.conds = append(rest.conds, cond)
		}
	}
	return rest, nil
}

func conjuncts(e ast.Expr) []ast.Expr {
	if op, ok := e.(*ast.Op); ok && op.Name == "and" {
		return append(conjuncts(op.Args[0]), conjuncts(op.Args[1])...)
	}
	return []ast.Expr{e}
}

// subquery binds n, a subquery of some kind, and joins it to the clause's host.
// DuckDB is the judge of every error inside it.
func (c clause) subquery(kind string, n ast.Expr, bind func(clause) (expr.Expr, error)) (expr.Expr, error) {
	text := ast.Format(n)
	if c.host == nil {
		return nil, unsupported("%s in %s", kind, c.name)
	}
	if groups := c.host.groups; groups != c.groups {
		if c.keyed != nil && c.keyed.bound[text] != nil {
			return c.keyed.bound[text], nil
		}
		below := &host{relation: groups.input}
		defer func() { groups.input = below.relation }()
		c.host = below
	}
	h := c.host
	if e := h.bound[text]; e != nil && !c.mentionsAnyAlias(n) {
		return e, nil
	}
	if h.input == nil {
		h.input, h.bound = h.relation, map[string]expr.Expr{}
	}
	e, err := bind(c)
	switch {
	case fault.CodeOf(err) == fault.Unsupported:
		return nil, unsupported("%s with %w", kind, err)
	case err != nil:
		return nil, unsupported("%s in which %s", kind, err.Error())
	}
	if !onlyTruthCounts(h.where, n) {
		h.bound[text] = expr.Settle(e)
	}
	return expr.Settle(e), nil
}

// mentionsAnyAlias reports whether n may name an alias, whose meaning depends on
// where in the select list n stands.
func (c clause) mentionsAnyAlias(n ast.Expr) (found bool) {
	ast.Walk(n, func(n ast.Node) bool {
		col, ok := n.(*ast.Column)
		found = found || ok && c.alias(col) >= 0 && len(c.from.find(col.Parts)) == 0
		return !found
	})
	return found
}

// onlyTruthCounts reports whether part stands in where under AND and OR alone,
// so that NULL and FALSE keep the same rows.
func onlyTruthCounts(where, part ast.Expr) bool {
	if op, ok := where.(*ast.Op); ok && (op.Name == "and" || op.Name == "or") {
		return slices.ContainsFunc(op.Args, func(arg ast.Expr) bool { return onlyTruthCounts(arg, part) })
	}
	return where == part
}

// inner binds a query that can read the names of c.
func (c clause) inner(s *ast.Select) (rowSet, error) {
	_, leave := c.enclose()
	defer leave()
	out, err := c.query(s, c.ctes)
	if err != nil {
		return rowSet{}, err
	}
	return rowsOf(out), nil
}

// innerOfWidth binds a subquery that must have the given number of columns.
func (c clause) innerOfWidth(s *ast.Select, width int) (rowSet, error) {
	set, err := c.inner(s)
	if err == nil && len(set.values) != width {
		err = unsupported("%d columns", len(set.values))
	}
	return set, err
}

func (c clause) exists(s *ast.Select) (expr.Expr, error) {
	set, err := c.inner(s)
	if err != nil {
		return nil, err
	}
	if top, ok := set.relation.(*topN); ok && top.offset == 0 && top.limit != 0 {
		set = rowsOf(&output{relation: top.input, cols: top.cols})
	}
	return c.hasRows(set)
}

// hasRows returns whether a row of the host sees any row of set. It is never NULL.
func (c clause) hasRows(set rowSet) (expr.Expr, error) {
	d, err := c.decorrelate(c.host, rowSet{relation: set.relation}, unnestOptions{bounded: true})
	if err != nil {
		return nil, err
	}
	s := c.summarize(c.host, d)
	return s.found(), s.err
}
