package planner

import (
	"slices"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/vector"
)

// relation is a bound part of a query. Expressions over relations name columns
// by an id that is unique in the query, not by position, so that they keep
// their meaning wherever the optimizer moves them.
type relation interface {
	// outputs returns the ids of the columns that the relation offers.
	outputs() []int
	// rows estimates its size. Filters are not credited: how much they let
	// through is unknown, and memory must hold what they do.
	rows() float64
	// lower returns a node that has the rows passing conds, with exactly the
	// columns want. Each relation hands down as much of both as it can, which
	// is all there is to filter pushdown and column pruning.
	lower(want []expr.Expr, conds []condition) plan.Node
}

// columns hands out a query's column ids and keeps what is known of each.
type columns struct {
	info []columnInfo
}

type columnInfo struct {
	typ vector.Type
	// span is how many values lie between the column's bounds, or 0 if unknown.
	span float64
}

func (c *columns) add(t vector.Type, span float64) *expr.Column {
	c.info = append(c.info, columnInfo{typ: t, span: span})
	return expr.Col(len(c.info)-1, t)
}

// derive adds a column that holds the values of e.
func (c *columns) derive(e expr.Expr) *expr.Column { return c.add(e.Type(), c.span(e)) }

// span returns the span of a column, seen through a cast between integers.
func (c *columns) span(e expr.Expr) float64 {
	ids := expr.Columns(e)
	if len(ids) != 1 {
		return 0
	}
	info := c.info[ids[0]]
	var plain expr.Expr = expr.Col(ids[0], info.typ)
	if info.typ.IsInteger() && e.Type().IsInteger() {
		if cast, err := expr.Cast(plain, e.Type(), false); err == nil {
			plain = cast
		}
	}
	if plain.String() != e.String() {
		return 0
	}
	return info.span
}

// condition is one conjunct of a WHERE, ON or HAVING.
type condition struct {
	expr.Expr
	// pinned keeps a condition that may raise an error above joins and
	// aggregates, and after the other conditions, so that it never meets a row
	// that they would have removed.
	pinned bool
}

func conditionsOf(e expr.Expr) []condition {
	var conds []condition
	for _, c := range expr.Factor(e) {
		conds = append(conds, condition{Expr: c, pinned: expr.CanFail(c)})
	}
	return conds
}

func expressionsOf(conds []condition) []expr.Expr {
	exprs := make([]expr.Expr, len(conds))
	for i, c := range conds {
		exprs[i] = c.Expr
	}
	return exprs
}

// reads returns the ids of the columns that exprs read, sorted.
func reads(exprs ...expr.Expr) []int {
	var ids []int
	for _, e := range exprs {
		ids = append(ids, expr.Columns(e)...)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// within reports whether e reads no column outside ids.
func within(e expr.Expr, ids []int) bool {
	return !slices.ContainsFunc(expr.Columns(e), func(id int) bool { return !slices.Contains(ids, id) })
}

// readsOnly is within for an expression that reads at least one column.
func readsOnly(e expr.Expr, ids []int) bool { return len(expr.Columns(e)) > 0 && within(e, ids) }

func idsOf(cols []*expr.Column) []int {
	ids := make([]int, len(cols))
	for i, c := range cols {
		ids[i] = c.Index
	}
	return ids
}

// exprList is a list of expressions without repeats.
type exprList struct {
	exprs []expr.Expr
	at    map[string]int
}

// add returns the position of e, appending it if it is new.
func (l *exprList) add(e expr.Expr) int {
	key := e.String()
	i, ok := l.at[key]
	if !ok {
		if l.at == nil {
			l.at = map[string]int{}
		}
		i = len(l.exprs)
		l.at[key], l.exprs = i, append(l.exprs, e)
	}
	return i
}

// placement rewrites an expression from column ids to a node's positions.
type placement func(expr.Expr) expr.Expr

// placeIDs is the placement for a node whose columns have the given ids.
func placeIDs(n plan.Node, ids []int) placement {
	types := n.Types()
	return func(e expr.Expr) expr.Expr {
		return expr.Substitute(e, func(id int) expr.Expr {
			i := slices.Index(ids, id)
			return expr.Col(i, types[i])
		})
	}
}

// finish applies to n the conditions and expressions that could go no lower.
func finish(n plan.Node, place placement, want []expr.Expr, conds []condition) plan.Node {
	var safe, fallible []expr.Expr
	for _, c := range conds {
		if e := place(c.Expr); expr.CanFail(e) {
			fallible = append(fallible, e)
		} else if e.String() != expr.Bool(true).String() {
			safe = append(safe, e)
		}
	}
	if len(safe) > 0 {
		n = &plan.Filter{Input: n, Cond: expr.And(safe...)}
	}
	for _, e := range fallible {
		n = &plan.Filter{Input: n, Cond: e}
	}
	exprs := make([]expr.Expr, len(want))
	unchanged := len(want) == len(n.Types())
	for i, e := range want {
		exprs[i] = place(e)
		c, ok := exprs[i].(*expr.Column)
		unchanged = unchanged && ok && c.Index == i
	}
	if unchanged {
		return n
	}
	return &plan.Project{Input: n, Exprs: exprs}
}
