package planner

import (
	"slices"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/plan"
)

// lookup left-joins what is known of a subquery to the rows that it stands over.
// At most one row of facts matches a row of the input.
type lookup struct {
	columns      *columns
	input, facts relation
	on           []condition
	// placed says that the input is one table of a join, which l was moved to.
	placed bool
}

func (l *lookup) outputs() []int { return slices.Concat(l.input.outputs(), l.facts.outputs()) }
func (l *lookup) rows() float64  { return l.input.rows() }

func (l *lookup) lower(want []expr.Expr, conds []condition) plan.Node {
	if len(among(l.facts.outputs(), slices.Concat(want, expressionsOf(conds))...)) == 0 {
		return l.input.lower(want, conds)
	}
	if moved := l.moveToDimension(conds); moved != nil {
		return moved.lower(want, conds)
	}
	// The filter keeps the input's own joins together, so that they come first.
	j := &join{columns: l.columns, kind: plan.Left, left: &filter{relation: l.input}, right: l.facts, on: l.on}
	return j.lower(want, conds)
}

// moveToDimension moves l down to the one dimension of a join that it concerns,
// which is then filtered before the larger table meets it. It returns nil if
// there is none, or if the facts would change more often than the dimension does.
func (l *lookup) moveToDimension(conds []condition) relation {
	if l.placed || slices.ContainsFunc(expressionsOf(l.on), expr.CanFail) {
		return nil
	}
	own := l.facts.outputs()
	concerned := expressionsOf(l.on)
	if len(among(l.input.outputs(), concerned...)) == 0 {
		for _, c := range conds {
			if !c.pinned && len(among(own, c.Expr)) > 0 {
				concerned = append(concerned, c.Expr)
			}
		}
	}
	return l.moveInto(l.input, concerned)
}

func (l *lookup) moveInto(r relation, concerned []expr.Expr) relation {
	switch r := r.(type) {
	case *filter:
		if in := l.moveInto(r.relation, concerned); in != nil {
			return &filter{relation: in, conds: r.conds}
		}
	case *lookup:
		if len(among(r.facts.outputs(), expressionsOf(l.on)...)) > 0 {
			return nil
		}
		if in := l.moveInto(r.input, concerned); in != nil {
			above := *r
			above.input = in
			return &above
		}
	case *joinGroup:
		needed := among(r.outputs(), concerned...)
		for i, item := range r.items {
			if len(needed) == 0 || len(among(item.outputs(), concerned...)) < len(needed) {
				continue
			}
			if item.rows() >= r.rows() || largestTable(l.facts) > max(smallRows, item.rows()) {
				return nil
			}
			moved, group := *l, *r
			moved.input, moved.placed = item, true
			group.items = slices.Clone(r.items)
			group.items[i] = &moved
			return &group
		}
	}
	return nil
}
