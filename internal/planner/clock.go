package planner

import (
	"slices"
	"strings"
	"time"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/plan"
)

// liftClock takes the clock out of the conditions of joins, since only filters
// and projections follow it. It changes the nodes, which must not be shared yet.
func liftClock(root plan.Node) plan.Node {
	lifted := map[plan.Node]plan.Node{}
	plan.Walk(root, func(n plan.Node) {
		for _, in := range inputSlots(n) {
			*in = lifted[*in]
		}
		switch join, ok := n.(*plan.Join); {
		case !ok || !expr.ReadsClock(join.Cond):
			lifted[n] = n
		case join.Kind == plan.Inner:
			lifted[n] = filterAbove(*join)
		default:
			lifted[n] = computeBelow(*join)
		}
	})
	return lifted[root]
}

// filterAbove tests the pairs of an inner join against the clock once they are made.
func filterAbove(join plan.Join) plan.Node {
	var stay, rise []expr.Expr
	for _, c := range expr.Conjuncts(join.Cond) {
		// One that can fail must still come after those that guard it.
		if expr.ReadsClock(c) || expr.CanFail(c) {
			rise = append(rise, c)
		} else {
			stay = append(stay, c)
		}
	}
	join.Cond = expr.And(stay...)
	return &plan.Filter{Input: &join, Cond: expr.And(rise...)}
}

// computeBelow makes what a join's condition reads of the clock further columns
// of its left side, so that a left row changes when its matches may.
func computeBelow(join plan.Join) plan.Node {
	left, results := wholeColumns(join.Left), wholeColumns(&join)
	width := len(left)
	onLeft := func(part expr.Expr) bool {
		return expr.ReadsClock(part) && !expr.CanFail(part) && !slices.ContainsFunc(expr.Columns(part), func(i int) bool { return i >= width })
	}
	var added exprList
	expr.Rewrite(join.Cond, func(part expr.Expr) expr.Expr {
		if !onLeft(part) {
			return nil
		}
		added.add(part)
		return part
	})
	move := func(part expr.Expr) expr.Expr {
		if c, ok := part.(*expr.Column); ok && c.Index >= width {
			return expr.Col(c.Index+len(added.exprs), c.T)
		} else if onLeft(part) {
			return expr.Col(width+added.add(part), part.Type())
		}
		return nil
	}
	join.Left, join.Cond = &plan.Project{Input: join.Left, Exprs: append(left, added.exprs...)}, expr.Rewrite(join.Cond, move)
	for i, c := range results {
		results[i] = expr.Rewrite(c, move)
	}
	return &plan.Project{Input: &join, Exprs: results}
}

// clockNotes says how n, which evaluates exprs on the named columns, follows the clock.
func clockNotes(n plan.Node, names []string, exprs ...expr.Expr) []string {
	var readings []string
	for _, r := range plan.ClockReadings(n) {
		if text := format(r, nil); !slices.Contains(readings, text) {
			readings = append(readings, text)
		}
	}
	if len(readings) == 0 {
		return nil
	}
	// Over more than a year, every usual reading of the clock moves.
	from := time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)
	changes := "the whole input is evaluated at the old and the new time"
	if sweep, known := expr.SweepOf(exprs, from, from.AddDate(1, 1, 1).Add(time.Hour)); known && len(sweep) > 0 {
		var columns []string
		for _, s := range sweep {
			columns = append(columns, names[s.Column.Index])
		}
		changes = "only the rows whose " + strings.Join(columns, " or ") + " it has passed are evaluated again"
	}
	return []string{"clock: when " + strings.Join(readings, " or ") + " changes, " + changes, "state: the time of the last refresh"}
}
