package planner

import (
	"slices"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/vector"
)

// summary gathers facts about the rows of a subquery that each outer row sees.
// Joining the facts, and not the counts behind them, leaves the outer rows alone
// while the facts hold.
type summary struct {
	formula
	groups *aggregation
	facts  *projection
}

// summarize joins a summary of d to h. Every fact is NULL where there are no rows.
func (b *binder) summarize(h *host, d *decorrelated) *summary {
	s := &summary{groups: &aggregation{columns: &b.columns, input: d.relation}}
	s.facts = &projection{input: s.groups}
	l := &lookup{columns: &b.columns, input: h.relation, facts: s.facts, on: slices.Clone(d.guards)}
	h.relation = l
	if len(d.keys) == 0 {
		// Without keys, there is a group even of no rows.
		s.facts.input = &filter{relation: s.groups, conds: conditionsOf(s.call(">", s.count(), expr.Int(0, countType)))}
	}
	for _, k := range d.keys {
		k.right = s.fact(s.groups.key(k.right))
		equal, err := k.condition()
		s.note(err)
		l.on = append(l.on, equal)
	}
	if d.bound != nil {
		l.on = append(l.on, conditionsOf(s.holdsForSome(*d.bound))...)
	}
	return s
}

var countType = vector.Of(vector.BigInt)

// fact returns the column that holds e, an expression over the groups.
func (s *summary) fact(e expr.Expr) expr.Expr {
	col := s.groups.columns.derive(e)
	s.facts.define(col, e)
	return col
}

func (s *summary) count() expr.Expr { return s.groups.call(expr.CountStar, nil, false, countType) }

func (s *summary) extreme(fn expr.Aggregate, e expr.Expr) expr.Expr {
	return s.groups.call(fn, []expr.Expr{e}, false, e.Type())
}

// found returns whether an outer row sees any row. It is never NULL.
func (s *summary) found() expr.Expr {
	return s.call("is not null", s.fact(expr.Bool(true)))
}

// hasNull returns whether e is NULL in some row.
func (s *summary) hasNull(e expr.Expr) expr.Expr {
	return s.fact(s.call(">", s.count(), s.groups.call(expr.Count, []expr.Expr{e}, false, countType)))
}

// holdsForSome returns whether c is true of some row, which the least and the greatest decide.
func (s *summary) holdsForSome(c comparison) expr.Expr {
	against := func(fn expr.Aggregate) expr.Expr { return s.call(c.op, c.outer, s.fact(s.extreme(fn, c.inner))) }
	switch c.op {
	case "<", "<=":
		return against(expr.Max)
	case ">", ">=":
		return against(expr.Min)
	default:
		return s.call("or", against(expr.Min), against(expr.Max))
	}
}

// formula builds boolean expressions and keeps the first error, after which they mean nothing.
type formula struct{ err error }

func (f *formula) note(err error) {
	if f.err == nil {
		f.err = err
	}
}

func (f *formula) keep(e expr.Expr, err error) expr.Expr {
	if f.note(err); err != nil {
		return expr.Bool(false)
	}
	return e
}

func (f *formula) call(name string, args ...expr.Expr) expr.Expr {
	return f.keep(typed(expr.Call(name, args...)))
}

// verdict is TRUE where yes is, or else NULL where maybe is TRUE, or else FALSE.
func (f *formula) verdict(yes, maybe expr.Expr) expr.Expr {
	whens := []expr.When{{Cond: yes, Then: expr.Bool(true)}, {Cond: maybe, Then: expr.Null(yes.Type())}}
	return f.keep(typed(expr.Case(nil, whens, expr.Bool(false))))
}
