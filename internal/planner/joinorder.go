package planner

import (
	"cmp"
	"slices"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/plan"
)

// joinGroup is an inner join of any number of relations, in no order yet.
type joinGroup struct {
	columns *columns
	items   []relation
	conds   []condition
}

// innerJoin returns the inner join of two relations as one flat group.
func (c *columns) innerJoin(left, right relation, conds []condition) *joinGroup {
	g := &joinGroup{columns: c}
	for _, r := range []relation{left, right} {
		if nested, ok := r.(*joinGroup); ok {
			g.items, g.conds = append(g.items, nested.items...), append(g.conds, nested.conds...)
		} else {
			g.items = append(g.items, r)
		}
	}
	g.conds = append(g.conds, conds...)
	return g
}

// maxJoined bounds the items to be ordered, which takes up to the fourth power of their number.
const maxJoined = 40

// widestJoin returns the most items of an inner join under r.
func widestJoin(r relation) (widest int) {
	walk(r, func(r relation, _ []expr.Expr) {
		if g, ok := r.(*joinGroup); ok {
			widest = max(widest, len(g.items))
		}
	})
	return widest
}

func (g *joinGroup) outputs() []int { return g.outputsBesides(-1) }

func (g *joinGroup) rows() float64 {
	var rows float64
	for _, item := range g.items {
		rows = max(rows, item.rows())
	}
	return rows
}

// spine returns the position of the item whose rows stream past the others:
// the largest, once those that look like dimensions are discounted.
func (g *joinGroup) spine(conds []condition) int {
	weights := make([]float64, len(g.items))
	for i, item := range g.items {
		rows := item.rows()
		weights[i] = rows
		if rows >= denseRows || g.columns.sumsUpFacts(item) || !g.hasSerialKey(i, conds) {
			continue
		}
		// The others refer to this item's serial number. It gives way to any table
		// that would otherwise be stored, or that is not far smaller. If it is
		// modest, it gives way even to an empty one, which is likely to grow.
		weights[i] = min(rows/10, smallRows-1)
		if rows < 2*smallRows {
			weights[i] = -1 / rows
		}
	}
	return slices.Index(weights, slices.Max(weights))
}

// hasSerialKey reports whether another item refers to the serial number of item i.
func (g *joinGroup) hasSerialKey(i int, conds []condition) bool {
	return g.columns.denseKey(g.items[i], keysBetween(conds, g.outputsBesides(i), g.items[i].outputs())) != nil
}

func (g *joinGroup) outputsBesides(i int) []int {
	var ids []int
	for j, item := range g.items {
		if j != i {
			ids = append(ids, item.outputs()...)
		}
	}
	return ids
}

// step joins one more relation to the spine.
type step struct {
	right     relation
	keys      []keyPair
	strategy  plan.Strategy
	filtered  bool
	premature bool
}

// rank says how early a step should come. A stored join comes first, so that
// it stores no dimension's columns; a filtered dimension spares the later
// steps some rows; a premature join may multiply them, and one without keys does.
func (s step) rank() int {
	switch {
	case len(s.keys) == 0:
		return 4
	case s.premature:
		return 3
	case s.strategy == plan.Indexed:
		return 0
	case s.filtered:
		return 1
	default:
		return 2
	}
}

func (g *joinGroup) lower(want []expr.Expr, conds []condition) plan.Node {
	g = g.flattened(conds)
	g.releaseKeys(g.conds)
	conds = withImpliedFilters(g.conds, g.items)
	free := unpinned(conds)

	items, spine := g.items, g.spine(free)
	if facts := g.newConstellation(spine, free); facts.storesFacts(spine) {
		items, spine = facts.clustered(spine)
	} else if storesLeftJoin(items[spine]) {
		items, spine = g.clusteredUnderLeftJoins(spine, free)
	}
	return g.chain(items[spine], slices.Concat(items[:spine], items[spine+1:]), free).lower(want, conds)
}

// chain joins the others to a spine, one after another.
func (g *joinGroup) chain(spine relation, others []relation, conds []condition) relation {
	for _, s := range g.order(spine.outputs(), others, conds) {
		spine = &join{columns: g.columns, left: spine, right: s.right, inMemory: s.strategy == plan.Dimension}
	}
	return spine
}

// releaseKeys unpins the equalities that join an item to others. Though they
// may fail, the join would otherwise be a cross product.
func (g *joinGroup) releaseKeys(conds []condition) {
	for at, item := range g.items {
		own, others := item.outputs(), g.outputsBesides(at)
		for i, c := range conds {
			if _, isKey := asKey(c.Expr, others, own); isKey {
				conds[i].pinned = false
			}
		}
	}
}

// order picks, one after another, the best item to join to the columns joined so far.
func (g *joinGroup) order(joined []int, pending []relation, conds []condition) []step {
	var steps []step
	for len(pending) > 0 {
		options := make([]step, len(pending))
		best := 0
		for i, item := range pending {
			keys := keysBetween(conds, joined, item.outputs())
			options[i] = step{
				right:    item,
				keys:     keys,
				strategy: g.columns.strategy(item, keys),
				filtered: isFiltered(item, conds),
			}
			options[i].premature = g.premature(item, keys, slices.Concat(pending[:i], pending[i+1:]), conds)
			if cmp.Or(cmp.Compare(options[i].rank(), options[best].rank()), cmp.Compare(item.rows(), pending[best].rows())) < 0 {
				best = i
			}
		}
		next := options[best]
		joined = slices.Concat(joined, next.right.outputs())
		pending = slices.Delete(pending, best, best+1)
		if parent := g.snowflakeParent(steps, next); parent != nil {
			parent.right = &join{columns: g.columns, left: parent.right, right: next.right, inMemory: true}
		} else {
			steps = append(steps, next)
		}
	}
	return steps
}

// premature reports whether keys are a poor way to reach item, for one of the
// others refers to its serial number.
func (g *joinGroup) premature(item relation, keys []keyPair, others []relation, conds []condition) bool {
	return g.columns.denseKey(item, keys) == nil && slices.ContainsFunc(others, func(other relation) bool {
		better := keysBetween(conds, other.outputs(), item.outputs())
		return g.columns.keyWithin(serialSpan, item, better) != nil && g.columns.strategy(item, better) == plan.Dimension
	})
}

// snowflakeParent returns the earlier dimension that next hangs from, if
// joining the two first makes that dimension no larger. A row of the spine then
// finds both with one probe.
func (g *joinGroup) snowflakeParent(steps []step, next step) *step {
	key := g.columns.denseKey(next.right, next.keys)
	if next.strategy != plan.Dimension || key == nil || expr.CanFail(key.left) {
		return nil
	}
	for i, s := range steps {
		if s.strategy == plan.Dimension && within(key.left, s.right.outputs()) {
			return &steps[i]
		}
	}
	return nil
}

// isFiltered reports whether r has a filter, of its own or among conds.
func isFiltered(r relation, conds []condition) bool {
	ids := r.outputs()
	return hasFilter(r) || slices.ContainsFunc(conds, func(c condition) bool { return readsOnly(c.Expr, ids) })
}

// hasFilter reports whether r is a derived table with a WHERE or a HAVING.
func hasFilter(r relation) bool {
	switch r := r.(type) {
	case *filter:
		return true
	case *projection:
		return hasFilter(r.input)
	default:
		return false
	}
}
