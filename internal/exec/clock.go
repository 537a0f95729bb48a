package exec

import (
	"slices"
	"time"

	"github.com/mvd/mvd/internal/delta"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/vector"
)

// The clock is a source like any other, with an old value and a new one. A filter
// or a projection f that reads it is another function at each, and changes by
//
//	Δf(X) = f(old)(ΔX) + f(new)(X(after)) − f(old)(X(after))
//
// The last two terms cancel but for the rows that the clock has swept over, so
// only those are read. X(after) needs no file that the tables have since lost.

// Clock is the time that a view last saw, and the one that it is to see now.
type Clock struct {
	// Old is not used in a full refresh.
	Old, New time.Time
}

// at returns e as it applies to a version of its input.
func (c *compiler) at(e expr.Expr, v version) expr.Expr {
	if v == after {
		return expr.At(e, c.job.Clock.New)
	}
	return expr.At(e, c.job.Clock.Old)
}

func (c *compiler) allAt(exprs []expr.Expr, v version) []expr.Expr {
	set := make([]expr.Expr, len(exprs))
	for i, e := range exprs {
		set[i] = c.at(e, v)
	}
	return set
}

// moves reports whether the clock makes one of exprs another than it was.
func (c *compiler) moves(exprs ...expr.Expr) bool {
	return slices.ContainsFunc(exprs, func(e expr.Expr) bool { return expr.Moves(e, c.job.Clock.Old, c.job.Clock.New) })
}

// filter returns a version of a filter's rows.
func (c *compiler) filter(n *plan.Filter, v version, only *restriction) []*stream {
	streams := filtered(c.streams(n.Input, v, only), n.Input, c.at(n.Cond, v), v)
	if v != difference || !c.moves(n.Cond) {
		return streams
	}
	swept, was, is := c.swept(n.Input, only, n.Cond), c.at(n.Cond, before), c.at(n.Cond, after)
	entered := then(filtered(swept, n.Input, is, after), filtering(expr.NotTrue(was)))
	left := then(filtered(swept, n.Input, was, after), filtering(expr.NotTrue(is)))
	return slices.Concat(streams, entered, then(left, negating))
}

// project returns a version of a projection's rows.
func (c *compiler) project(n *plan.Project, v version, only *restriction) []*stream {
	pushed := only.below(n.Exprs)
	streams := then(c.streams(n.Input, v, pushed), projecting(c.allAt(n.Exprs, v)))
	if v == difference && c.moves(n.Exprs...) {
		swept := c.swept(n.Input, pushed, n.Exprs...)
		was := then(swept, projecting(c.allAt(n.Exprs, before)))
		streams = slices.Concat(streams, then(swept, projecting(c.allAt(n.Exprs, after))), then(was, negating))
	}
	if pushed == nil {
		return only.apply(streams)
	}
	return streams
}

// swept returns the new rows of n for which the clock may have changed one of exprs.
func (c *compiler) swept(n plan.Node, only *restriction, exprs ...expr.Expr) []*stream {
	sweep, known := expr.SweepOf(exprs, c.job.Clock.Old, c.job.Clock.New)
	switch {
	case !known:
		return c.streams(n, after, only)
	case len(sweep) == 0:
		return nil
	}
	streams := then(c.streams(n, after, only), filtering(sweep.Cond()))
	if field, ok := scannedField(n, sweep[0].Column.Index, after); ok && len(sweep) == 1 {
		wanted := delta.Predicate{Field: field, Min: sweep[0].Ranges[0].Min, Max: sweep[0].Ranges[0].Max}
		for _, r := range sweep[0].Ranges[1:] {
			wanted = wanted.Or(delta.Predicate{Field: field, Min: r.Min, Max: r.Max})
		}
		for _, st := range streams {
			// Of a field's predicates, a shared scan heeds the first.
			st.bounds = append([]delta.Predicate{wanted}, st.bounds...)
		}
	}
	return streams
}

// filtered keeps the rows of streams, a version of n, for which cond is true, and
// tells their scan of the ranges that it sets.
func filtered(streams []*stream, n plan.Node, cond expr.Expr, v version) []*stream {
	streams = then(streams, filtering(cond))
	ranges := expr.Bounds(cond)
	for _, col := range expr.Columns(cond) {
		r, bounded := ranges[col]
		if field, ok := scannedField(n, col, v); ok && bounded {
			for _, st := range streams {
				st.bounds = append(slices.Clip(st.bounds), delta.Predicate{Field: field, Min: r.Min, Max: r.Max})
			}
		}
	}
	return streams
}

// scannedField returns the field that a column of n holds, if all the streams of
// that version of n start at one scan and pass the field on as it is.
func scannedField(n plan.Node, col int, v version) (vector.Field, bool) {
	switch n := n.(type) {
	case *plan.Scan:
		return n.Columns[col], true
	case *plan.Filter:
		return scannedField(n.Input, col, v)
	case *plan.Project:
		if c, plain := n.Exprs[col].(*expr.Column); plain {
			return scannedField(n.Input, c.Index, v)
		}
	case *plan.Join:
		if v != difference && n.Strategy == plan.Dimension && col < len(n.Left.Types()) {
			return scannedField(n.Left, col, v)
		}
	}
	return vector.Field{}, false
}
