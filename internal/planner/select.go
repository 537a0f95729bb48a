package planner

import (
	"slices"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/fault"
)

func (b *binder) query(s *ast.Select, ctes *cte) (*output, error) {
	for _, w := range s.With {
		ctes = &cte{CTE: w, outer: ctes}
	}
	if s.Limit != nil || s.Offset != nil {
		return b.limited(s, ctes)
	}
	// A view's rows have no order, so ORDER BY alone does not change them, except
	// that an aggregate in it makes one group of a query that had none.
	anyCall := func(*ast.Call) bool { return true }
	switch body := s.Body.(type) {
	case *ast.Core:
		if !isGrouped(body) && orderCalls(s.OrderBy, anyCall) {
			out, _, err := b.block(body, s.OrderBy, ctes)
			return out, err
		}
	case *ast.Select:
		if orderCalls(s.OrderBy, anyCall) || len(s.OrderBy) > 0 && (body.Limit != nil || body.Offset != nil) {
			return nil, errOrderOutside()
		}
	}
	return b.body(s.Body, ctes)
}

func (b *binder) core(c *ast.Core, ctes *cte) (*output, error) {
	out, _, err := b.block(c, nil, ctes)
	return out, err
}

// block binds the clauses of one SELECT block in the order that they apply. The
// sort terms read columns of the output's relation, which need not be in the select list.
func (b *binder) block(c *ast.Core, orderBy []ast.OrderItem, ctes *cte) (_ *output, _ []sortTerm, err error) {
	blocks, terms := b.blocks, b.terms
	rel, from, err := b.from(c.From, ctes)
	if err != nil {
		return nil, nil, err
	}
	defer func() {
		// To DuckDB, a merged column is also grouped when its parts are.
		if fault.CodeOf(err) == fault.Grouping && slices.ContainsFunc(from, scopeColumn.merged) {
			err = unsupported("a column outside GROUP BY after FULL JOIN with USING")
		}
	}()
	items, err := b.selectItems(c.Items, from)
	if err != nil {
		return nil, nil, err
	}
	clause := clause{binder: b, name: "WHERE", from: from, aliases: items, ctes: ctes}
	if rel, err = clause.filter(rel, c.Where); err != nil {
		return nil, nil, err
	}
	if isGrouped(c) || orderCalls(orderBy, isAggregate) {
		clause.name, clause.host = "GROUP BY", &host{relation: rel}
		if clause.groups, err = clause.groupBy(rel, c); err != nil {
			return nil, nil, err
		}
		clause.groups.input, clause.keyed = clause.host.relation, clause.host
		if err = b.copyInput(clause.groups, blocks, terms); err != nil {
			return nil, nil, err
		}
		having := clause
		having.name, having.having = "HAVING", c
		if rel, err = having.filter(clause.groups, c.Having); err != nil {
			return nil, nil, err
		}
		defer func() { b.grouped = append(b.grouped, groupedBlock{c, from, clause.groups}) }()
	}
	return clause.selectList(rel, c, orderBy)
}

// selectList binds what follows HAVING: windows, QUALIFY, the select list, DISTINCT and ORDER BY.
func (c clause) selectList(input relation, core *ast.Core, orderBy []ast.OrderItem) (*output, []sortTerm, error) {
	rest := []ast.Expr{core.Qualify}
	for _, item := range orderBy {
		rest = append(rest, item.Expr)
	}
	if windowsFeedSubquery(c.aliases, rest) {
		return nil, nil, unsupported("a subquery that reads the result of a window function")
	}
	c.host = &host{relation: input, groups: c.groups}
	c.windows = &windowing{groups: c.groups}

	c.name = "the select list"
	list := &projection{}
	out := &output{relation: list}
	for i, item := range c.aliases {
		e, err := c.item(i)
		if err != nil {
			return nil, nil, err
		}
		e = expr.Settle(e)
		list.define(c.derive(e), e)
		out.names = append(out.names, item.name)
	}
	out.cols = list.cols

	c.name = "ORDER BY"
	order, err := c.orderBy(orderBy, core, list.exprs)
	if err != nil {
		return nil, nil, err
	}
	var qualify []condition
	if c.name = "QUALIFY"; core.Qualify != nil {
		if qualify, err = c.conditions(core.Qualify); err != nil {
			return nil, nil, err
		}
	}
	if list.input = c.windows.stack(c.host.relation); core.Qualify != nil {
		list.input = &filter{relation: list.input, conds: qualify}
	}

	if core.Distinct {
		if out, err = c.distinct(out); err != nil {
			return nil, nil, err
		}
		return out, order, overSelected(order, list.exprs, out.cols)
	}
	for i, term := range order {
		at := slices.IndexFunc(list.exprs, func(e expr.Expr) bool { return sameExpr(e, term) })
		if at < 0 {
			at = len(list.cols)
			list.define(c.derive(term.Expr), term.Expr)
		}
		order[i].Expr = list.cols[at]
	}
	return out, order, nil
}

// selectItem is an entry of a select list, with stars expanded.
type selectItem struct {
	name string
	pos  int
	// Either expr is set, or column, which came from a star.
	expr   ast.Expr
	column expr.Expr
}

func (b *binder) selectItems(written []ast.SelectItem, from scope) ([]selectItem, error) {
	var items []selectItem
	for _, w := range written {
		item := selectItem{name: w.Alias.Name, pos: w.Expr.Position(), expr: w.Expr}
		switch e := w.Expr.(type) {
		case *ast.Star:
			expanded, err := b.expandStar(e, from)
			if err != nil {
				return nil, err
			}
			items = append(items, expanded...)
			continue
		case *ast.Column:
			if item.name == "" {
				item.name = e.Parts[len(e.Parts)-1].Name
				// A column keeps the case that its table gives it.
				if found := from.find(e.Parts); len(found) == 1 {
					item.name = found[0].name
				}
			}
		}
		items = append(items, item)
	}
	return items, nil
}

func isGrouped(c *ast.Core) bool {
	return len(c.GroupBy) > 0 || c.GroupByAll || c.Having != nil || calls(c.Qualify, isAggregate) ||
		slices.ContainsFunc(c.Items, func(item ast.SelectItem) bool { return calls(item.Expr, isAggregate) })
}

func isAggregate(c *ast.Call) bool {
	return c.Over == nil && (expr.IsAggregate(c.Name) || isGroupingCall(c))
}

// calls reports whether e, its subqueries apart, has a call that satisfies match.
func calls(e ast.Expr, match func(*ast.Call) bool) bool {
	found := false
	ast.Walk(e, func(n ast.Node) bool {
		if c, ok := n.(*ast.Call); ok && match(c) {
			found = true
		}
		_, isSubquery := n.(*ast.Select)
		return !found && !isSubquery
	})
	return found
}
