package planner

import (
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/testhook"
	"github.com/mvd/mvd/internal/vector"
)

// The sizes up to which the right side of a join is held in memory.
const (
	fewGroups = 100        // even if it sums up facts: a change then touches much of the left side anyway
	smallRows = 50_000     // whatever its key
	denseRows = 20_000_000 // with a dense key, which makes its index an array
)

func (c *columns) strategy(right relation, keys []keyPair) plan.Strategy {
	rows, forced := right.rows(), testhook.StoredJoinRows.Load()
	switch {
	case len(keys) == 0:
		return plan.Dimension
	case forced != 0 && rows >= float64(forced):
		return plan.Indexed
	case forced != 0:
		return plan.Dimension
	case rows >= fewGroups && c.sumsUpFacts(right):
		// It changes with every refresh, and each time the left side would be scanned.
		return plan.Indexed
	case rows < smallRows || rows < denseRows && c.denseKey(right, keys) != nil:
		return plan.Dimension
	default:
		return plan.Indexed
	}
}

// How many possible values a key may have for each row, and look like a serial number.
const (
	serialSpan = 1.05
	denseSpan  = 2 // with rows deleted; the foreign key of a small table may look so too
)

// denseKey returns the key that looks like the serial number of right, or nil. One
// of several keys must look more so, as the join does not count on it alone.
func (c *columns) denseKey(right relation, keys []keyPair) *keyPair {
	if len(keys) > 1 {
		return c.keyWithin(serialSpan, right, keys)
	}
	return c.keyWithin(denseSpan, right, keys)
}

// keyWithin returns an integer key that has from about one to most possible
// values for each row of right, or nil.
func (c *columns) keyWithin(most float64, right relation, keys []keyPair) *keyPair {
	rows := right.rows()
	for i, k := range keys {
		t, span := k.right.Type(), c.span(k.right)
		if (t.IsInteger() || t.Kind == vector.Date) && span > 0 && span >= 0.95*rows && span <= most*rows {
			return &keys[i]
		}
	}
	return nil
}

// sumsUpFacts reports whether r has groups, windows or a top-N of facts.
func (c *columns) sumsUpFacts(r relation) (found bool) {
	walk(r, func(r relation, _ []expr.Expr) {
		switch r.(type) {
		case *aggregation, *topN, *windowed:
			found = found || c.readsFacts(r)
		}
	})
	return found
}

// readsFacts reports whether r rests on a table that is likely to change all the
// time: a large one, unless it is modest and begins with a serial number.
func (c *columns) readsFacts(r relation) (found bool) {
	walk(r, func(r relation, _ []expr.Expr) {
		if s, ok := r.(*scan); ok && s.rows() >= smallRows {
			serial := len(s.cols) > 0 && c.span(s.cols[0]) == s.rows()
			found = found || !serial || s.rows() > 2*smallRows
		}
	})
	return found
}
