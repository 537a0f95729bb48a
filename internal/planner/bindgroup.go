package planner

import (
	"slices"
	"strconv"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/fault"
)

// groupBy binds the keys of a block. Its calls are added as they are met.
func (c clause) groupBy(input relation, core *ast.Core) (*aggregation, error) {
	if hasSets(core.GroupBy) {
		return c.groupBySets(input, core.GroupBy)
	}
	var keys []expr.Expr
	var err error
	if core.GroupByAll {
		keys, err = c.allKeys()
	} else {
		keys, err = c.writtenKeys(core.GroupBy)
	}
	if err != nil {
		return nil, err
	}
	groups := &aggregation{columns: &c.columns, input: input}
	for _, key := range keys {
		if _, err := groups.checkedKey(key); err != nil {
			return nil, err
		}
	}
	return groups, nil
}

// checkedKey is key for an expression whose type may not allow grouping.
func (a *aggregation) checkedKey(e expr.Expr) (*expr.Column, error) {
	if !comparesByEncoding(e.Type()) {
		return nil, unsupported("GROUP BY over the type %s", e.Type())
	}
	return a.key(expr.Settle(e)), nil
}

func (c clause) writtenKeys(written []ast.Expr) ([]expr.Expr, error) {
	var keys []expr.Expr
	for _, n := range written {
		key, err := c.writtenKey(n)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func (c clause) writtenKey(n ast.Expr) (expr.Expr, error) {
	number, ok := n.(*ast.Literal)
	if !ok || number.Kind != ast.Number {
		return c.bind(n)
	}
	position, err := strconv.Atoi(number.Value)
	if err != nil {
		return nil, unsupported("GROUP BY %s", number.Value)
	}
	if position < 1 || position > len(c.aliases) {
		return nil, c.errorAt(number.Pos, fault.Grouping, "GROUP BY position %d is not in the select list", position).
			WithHint("Positions run from 1 to %d.", len(c.aliases))
	}
	return c.item(position - 1)
}

// allKeys returns the keys of GROUP BY ALL: the items that read a column outside any aggregate.
func (c clause) allKeys() ([]expr.Expr, error) {
	var keys []expr.Expr
	aggregates, own := false, c.host.relation.outputs()
	for i := range c.aliases {
		key, err := c.item(i)
		switch {
		case fault.CodeOf(err) == fault.Grouping:
			aggregates = true
		case err != nil:
			return nil, err
		case !within(key, own):
			return nil, unsupported("GROUP BY ALL over a subquery or an outer column")
		case len(expr.Columns(key)) > 0:
			keys = append(keys, key)
		case c.aliases[i].expr != nil && ast.Contains[*ast.Column](c.aliases[i].expr):
			return nil, unsupported("GROUP BY ALL over the constant %s", c.aliases[i].name)
		}
	}
	if len(keys) == 0 && !aggregates {
		return nil, unsupported("GROUP BY ALL over constants")
	}
	return keys, nil
}

// asKey returns n as a grouping key or a constant, or nil if it is neither.
func (c clause) asKey(n ast.Expr) (expr.Expr, error) {
	if calls(n, isAggregate) {
		return nil, nil
	}
	groups := c.groups
	c.groups = nil
	e, err := c.bind(n)
	switch {
	case fault.CodeOf(err) == fault.Unsupported && !c.mentionsAlias(n):
		// It may be an aggregate unknown here, whose arguments need not be keys.
		return nil, err
	case err != nil:
		return nil, nil
	case len(expr.Columns(e)) == 0 && !c.mentionsAlias(n):
		return e, nil
	default:
		return c.keyFor(groups, n, e)
	}
}

// prefersAlias reports whether n has the name of both a column and an alias, and means
// the alias. In DuckDB's HAVING it does, unless GROUP BY lists that very column.
func (c clause) prefersAlias(n ast.Expr) bool {
	if c.having == nil {
		return false
	}
	prefers := false
	ast.Walk(n, func(n ast.Node) bool {
		if col, ok := n.(*ast.Column); ok && c.alias(col) >= 0 {
			found := c.from.find(col.Parts)
			prefers = prefers || len(found) == 1 && !c.lists(c.having.GroupBy, found[0].value(nil))
		}
		_, isQuery := n.(*ast.Select)
		return !prefers && !isQuery
	})
	return prefers
}

// lists reports whether one of the written keys is the column, and no expression that comes to the same.
func (c clause) lists(keys []ast.Expr, column expr.Expr) bool {
	c.groups, c.having = nil, nil
	return slices.ContainsFunc(keys, func(key ast.Expr) bool {
		switch n := c.selected(key).(type) {
		case *ast.Grouping:
			return c.lists(n.Items, column)
		case *ast.Row:
			return c.lists(n.Items, column)
		case *ast.Column, *ast.Literal: // a literal is the position of a star's column
			e, err := c.writtenKey(key)
			return err == nil && e.String() == column.String()
		default:
			return false
		}
	})
}

// mentionsAlias reports whether a name in n could mean something else once
// the columns that are not keys are out of reach.
func (c clause) mentionsAlias(n ast.Expr) bool {
	found := false
	ast.Walk(n, func(n ast.Node) bool {
		if col, ok := n.(*ast.Column); ok {
			if i := c.alias(col); i >= 0 && calls(c.aliases[i].expr, isAggregate) {
				found = true
			}
		}
		return !found
	})
	return found
}

// findKey returns the column that holds e as a key, or nil.
func (a *aggregation) findKey(e expr.Expr) expr.Expr {
	if i, ok := a.keys.at[e.String()]; ok {
		return a.keyCols[i]
	}
	return nil
}

func (c clause) aggregate(n *ast.Call) (expr.Expr, error) {
	groups := c.groups
	c.groups, c.name = nil, "another aggregate"
	if isGroupingCall(n) {
		return c.grouping(groups, n)
	}
	if fn := expr.AggregateNamed(n.Name); fn.IsHolistic() {
		return c.holistic(groups, fn, n)
	}
	if len(n.OrderBy) > 0 || n.IgnoreNulls {
		return nil, unsupported("the ordered aggregate %s", strings.ToUpper(n.Name))
	}
	args, err := c.bindAll(n.Args)
	if err != nil {
		return nil, err
	}
	fn, args, t, err := expr.BindAggregate(n.Name, args)
	if err != nil {
		return nil, unsupported("%w", err)
	}
	// Repeats cannot change which value these pick.
	distinct := n.Distinct && fn != expr.MinBy && fn != expr.MaxBy
	if distinct && (len(args) != 1 || !comparesByEncoding(args[0].Type())) {
		return nil, unsupported("the aggregate %s", ast.Format(n))
	}
	if n.Filter != nil {
		if fn == expr.CountStar {
			fn, args = expr.Count, []expr.Expr{expr.Bool(true)}
		}
		if args[0], err = c.nullUnless(n.Filter, args[0]); err != nil {
			return nil, err
		}
	}
	if fn == expr.Count && !n.Distinct {
		if constant, ok := args[0].(*expr.Const); ok && !constant.IsNull() {
			fn, args = expr.CountStar, nil
		}
	}
	return groups.call(fn, args, distinct, t), nil
}

// nullUnless applies a FILTER to an aggregate's argument. Every maintained
// aggregate skips NULLs, so a row that fails the filter need only become one.
func (c clause) nullUnless(filter ast.Expr, arg expr.Expr) (expr.Expr, error) {
	c.name = "FILTER"
	cond, err := c.bind(filter)
	if err != nil {
		return nil, err
	}
	return typed(expr.Case(nil, []expr.When{{Cond: cond, Then: expr.Settle(arg)}}, expr.Null(arg.Type())))
}

func (c clause) ungrouped(pos int, name string) error {
	return c.errorAt(pos, fault.Grouping, "column %q must appear in GROUP BY or inside an aggregate", name).
		WithHint("Add it to GROUP BY, or wrap it in an aggregate such as MAX.")
}
