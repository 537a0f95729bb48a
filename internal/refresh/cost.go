package refresh

import (
	"fmt"
	"math"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/plan"
)

// What the engine spends, in rough nanoseconds of one core. Only the ratios matter.
const (
	costUnpack  = 2   // a value in a page that is opened
	costDecode  = 2   // a value that is wanted
	costExpr    = 2   // an expression, for a row
	costProbe   = 3   // a row, against an index in memory
	costIndex   = 40  // a row of such an index
	costFold    = 1.5 // a key or a call of an aggregate, for a row
	costCount   = 30  // a row, for a DISTINCT call
	costGroup   = 300 // a group that is merged and written
	costWrite   = 130 // a row that is sorted and stored
	costMerge   = 100 // a changed row of a stored join, whose segments must then merge
	costLookup  = 130 // a key that is sought in stored state
	costSortKey = 20  // a row that is set against a top-N's cutoff
	costApply   = 60  // a stored row that is read for a per-key function
	costCompare = 40  // an old or a new row of a view that is rebuilt

	// signedFactor is what a weight adds to the cost of a row.
	signedFactor = 1.1
	// selectivity is the share of rows that a filter is taken to keep.
	selectivity = 0.5
	// rememberedExtremes is the number of values that a group keeps for MIN or MAX.
	rememberedExtremes = 16
)

// version says which rows of a node are meant.
type version int

const (
	before version = iota
	after
	difference // rows of either weight
)

// extent is a number of rows for each version.
type extent [3]float64

func (e extent) times(f float64) extent { return extent{e[0] * f, e[1] * f, e[2] * f} }

// churn returns the size of the difference beside that of the rows, from 0 to 2.
func (e extent) churn() float64 { return min(e[difference]/max(e[before], e[after], 1), 2) }

// tableExtent is what the manifests and the change say of a view's table.
type tableExtent struct {
	rows extent
	// unpacked counts the rows of the pages that hold those rows.
	unpacked extent
	// from is the snapshot that the view reflects.
	from int64
}

// bill is the cost of each piece of work in a refresh. Views that name the same
// piece share it.
type bill map[string]float64

// estimator prices the refresh of one view, following the way exec runs a plan.
type estimator struct {
	root         plan.Node
	fingerprints plan.Fingerprints
	tables       map[string]tableExtent
	// viewRows and groups count what the view has stored.
	viewRows float64
	groups   func(*plan.Aggregate) float64

	extents map[plan.Node]extent
	bill    bill
}

// price returns the bill of a full refresh for after, and of an incremental one for difference.
func (e *estimator) price(v version) bill {
	e.extents, e.bill = map[plan.Node]extent{}, bill{}
	plan.Walk(e.root, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.Aggregate:
			e.charge("groups", n, v, e.aggregate(n, v))
		case *plan.PerKey:
			e.charge("sorted", n, v, e.perKey(n, v))
		case *plan.TopN:
			e.charge("top", n, v, e.stream(n.Input, v)+costSortKey*e.extent(n.Input)[v])
		case *plan.Join:
			if n.Strategy == plan.Indexed {
				perRow := float64(costWrite)
				if v == difference {
					perRow += costMerge
				}
				for _, side := range n.Inputs() {
					e.charge("side", side, v, e.stream(side, v)+perRow*e.extent(side)[v])
				}
			}
		}
	})
	rows := e.extent(e.root)
	if rows[before] > 0 {
		rows = rows.times(e.viewRows / rows[before])
	}
	cost := e.stream(e.root, v) + costWrite*rows[v]
	if v == after {
		// The old rows are compared with the new, and the difference is stored too.
		cost += costCompare * (rows[before] + rows[after] + min(rows[difference], rows[before]+rows[after]))
	}
	e.charge("rows", e.root, v, cost)
	return e.bill
}

func (e *estimator) charge(what string, n plan.Node, v version, cost float64) {
	e.bill[fmt.Sprint(what, v, e.fingerprints.Of(n))] = cost
}

// extent estimates the rows of n.
func (e *estimator) extent(n plan.Node) extent {
	rows, known := e.extents[n]
	if known {
		return rows
	}
	switch n := n.(type) {
	case *plan.Scan:
		rows = e.tables[n.Source].rows
	case *plan.Values:
		rows = extent{float64(n.Rows.Len), float64(n.Rows.Len), 0}
	case *plan.Filter:
		rows = e.extent(n.Input).times(selectivity)
	case *plan.Join:
		left, right := e.extent(n.Left), e.extent(n.Right)
		for _, v := range []version{before, after} {
			switch rows[v] = left[v]; {
			case len(n.Keys) == 0:
				rows[v] *= right[v]
			case n.Strategy == plan.Indexed && n.Kind == plan.Inner:
				rows[v] = min(left[v], right[v])
			}
		}
		rows[difference] = left.churn()*max(rows[before], rows[after]) + right.churn()*rows[before]
	case *plan.Aggregate:
		in, groups := e.extent(n.Input), e.groups(n)
		// New rows are taken to start groups as often as the old ones did.
		grown := groups + max(in[after]-in[before], 0)*min(groups/max(in[before], 1), 1)
		rows = extent{groups, min(grown, in[after]), 0}
		touched := -grown * math.Expm1(-in[difference]/max(grown, 1))
		rows[difference] = touched * (rows[before] + rows[after]) / max(grown, 1)
	case *plan.TopN:
		if rows = e.extent(n.Input); n.Limit >= 0 {
			limit := float64(n.Limit)
			rows = extent{min(rows[before], limit), min(rows[after], limit), min(rows[difference], 2*limit)}
		}
	default:
		for _, in := range n.Inputs() {
			for v, more := range e.extent(in) {
				rows[v] += more
			}
		}
	}
	e.extents[n] = rows
	return rows
}

// stream returns the cost of the steps that give a version of n. What other views
// may share goes on the bill instead.
func (e *estimator) stream(n plan.Node, v version) (cost float64) {
	rows := e.extent(n)
	if v == difference && rows[v] == 0 {
		return 0
	}
	switch n := n.(type) {
	case *plan.Scan:
		t := e.tables[n.Source]
		if v == after || t.rows[difference] == 0 {
			v, t.from = after, 0
		}
		for _, c := range n.Columns {
			e.bill[fmt.Sprintf("column %d %d %d %s", v, t.from, c.ID, n.Source)] = costUnpack*t.unpacked[v] + costDecode*t.rows[v]
		}
	case *plan.Filter:
		cost = e.stream(n.Input, v) + costExpr*e.extent(n.Input)[v]
	case *plan.Project:
		cost = e.stream(n.Input, v)
		for _, x := range n.Exprs {
			if _, plain := x.(*expr.Column); !plain {
				cost += costExpr * rows[v]
			}
		}
	case *plan.UnionAll:
		for _, branch := range n.Branches {
			cost += e.stream(branch, v)
		}
	case *plan.Join:
		cost = e.join(n, v)
	case *plan.Aggregate, *plan.TopN:
		cost = costCompare * rows[v]
	case *plan.PerKey:
		cost = costApply * rows[v]
	}
	return cost
}

func (e *estimator) join(n *plan.Join, v version) float64 {
	left, right := e.extent(n.Left), e.extent(n.Right)
	if n.Strategy == plan.Indexed {
		switch {
		case v == difference && n.Kind == plan.Inner:
			return costLookup * (left[v] + right[v])
		case v == difference:
			return costLookup * (left[v] + 3*right[v])
		case n.Kind == plan.Inner:
			return costLookup * right[v]
		default:
			return costLookup * left[v]
		}
	}
	index := func(v version) {
		if right[difference] == 0 {
			v = after
		}
		e.charge("index", n.Right, v, e.stream(n.Right, v)+costIndex*right[v])
	}
	cost := e.stream(n.Left, v) + costProbe*left[v]
	if v != difference {
		index(v)
		return cost
	}
	if left[difference] > 0 {
		index(after)
	}
	if right[difference] > 0 {
		// The left side is scanned for the keys that changed.
		e.charge("index", n.Right, v, e.stream(n.Right, v)+(costWrite+costIndex)*right[v])
		cost += e.stream(n.Left, before) + costProbe*left[before]*(1+right.churn())
		if n.Kind != plan.Inner {
			index(before)
			index(after)
		}
	}
	return cost
}

// perKey returns the cost of bringing n's stored input up to date, and of netting
// what its function gives before and after. Groups are taken to be small.
func (e *estimator) perKey(n *plan.PerKey, v version) float64 {
	rows := e.extent(n.Input)[v]
	cost := e.stream(n.Input, v) + costWrite*rows
	if v == difference {
		cost += (costMerge + 2*(costLookup+costApply) + costWrite) * rows
	}
	return cost
}

// aggregate returns the cost of bringing n's groups up to date.
func (e *estimator) aggregate(n *plan.Aggregate, v version) float64 {
	in, groups := e.extent(n.Input), e.extent(n)
	perRow, extremes := costFold*float64(1+len(n.Keys)+len(n.Calls)), false
	for _, c := range n.Calls {
		if c.Distinct {
			perRow += costCount
		}
		extremes = extremes || c.Func == expr.Min || c.Func == expr.Max
	}
	cost := e.stream(n.Input, v) + perRow*in[v]
	if v == after {
		return cost + costGroup*groups[after]
	}
	// A touched group is looked up and merged, and its old and new states are kept for the output.
	touched := min(groups[difference], max(groups[before], groups[after]), in[difference])
	cost = signedFactor*cost + (costLookup+costGroup)*touched + costWrite*groups[difference]
	if extremes {
		// One group that loses all its remembered values brings a scan of the input.
		deleted := max(in[difference]+in[before]-in[after], 0) / 2
		if groups[before]*math.Pow(min(deleted/max(in[before], 1), 1), rememberedExtremes) > 0.5 {
			cost += e.stream(n.Input, after) + costProbe*in[after]
		}
	}
	return cost
}
