package planner

import (
	"slices"

	"github.com/mvd/mvd/internal/plan"
)

// constellation sorts the items of a join into facts, which are stored to be
// joined to each other, and the dimensions that hang from each fact.
type constellation struct {
	*joinGroup
	// parent has the item that each dimension is looked up from, and −1 for the other items.
	parent []int
	// fact has the fact at the end of that chain, and −1 for an item that no key reaches.
	fact []int
}

// newConstellation takes conds that are not pinned.
func (g *joinGroup) newConstellation(spine int, conds []condition) *constellation {
	c := &constellation{
		joinGroup: &joinGroup{columns: g.columns, items: g.items, conds: conds},
		parent:    slices.Repeat([]int{-1}, len(g.items)), fact: slices.Repeat([]int{-1}, len(g.items)),
	}
	c.fact[spine] = spine
	for placed := []int{spine}; len(placed) < len(g.items); {
		from, next := c.link(placed, plan.Dimension)
		if next >= 0 {
			c.parent[next], c.fact[next] = from, c.fact[from]
		} else if _, next = c.link(placed, plan.Indexed); next >= 0 {
			c.fact[next] = next
		} else {
			break
		}
		placed = append(placed, next)
	}
	return c
}

// link returns the largest item that is not placed yet and can be joined by a
// strategy to one that is, or −1.
func (c *constellation) link(placed []int, strategy plan.Strategy) (from, next int) {
	next = -1
	for _, p := range placed {
		for i, item := range c.items {
			if c.fact[i] >= 0 || next >= 0 && item.rows() <= c.items[next].rows() {
				continue
			}
			keys := c.keys(p, i)
			if len(keys) > 0 && c.columns.strategy(item, keys) == strategy && !c.premature(item, keys, slices.Concat(c.items[:i], c.items[i+1:]), c.conds) {
				from, next = p, i
			}
		}
	}
	return from, next
}

func (c *constellation) keys(left, right int) []keyPair {
	return keysBetween(c.conds, c.items[left].outputs(), c.items[right].outputs())
}

// early reports whether a dimension is joined before its fact is stored. That is
// so if it filters the fact, or has a key to another fact or to its dimensions.
// The others wait, so that their columns are not stored.
func (c *constellation) early(dimension int) bool {
	for i := range c.items {
		if c.parent[i] == dimension && c.early(i) || c.fact[i] != c.fact[dimension] && len(c.keys(dimension, i)) > 0 {
			return true
		}
	}
	return isFiltered(c.items[dimension], c.conds)
}

// clustered returns the items with the early dimensions of each fact joined to
// it, and the new position of the spine.
func (c *constellation) clustered(spine int) (items []relation, newSpine int) {
	joins := func(i int) bool { return c.parent[i] >= 0 && c.early(i) }
	for at, item := range c.items {
		if joins(at) {
			continue
		}
		var dimensions []relation
		for i := range c.items {
			if c.fact[i] == at && joins(i) {
				dimensions = append(dimensions, c.items[i])
			}
		}
		if at == spine {
			newSpine = len(items)
		}
		if len(dimensions) > 0 {
			item = &cluster{relation: c.chain(item, dimensions, c.conds), fact: item}
		}
		items = append(items, item)
	}
	return items, newSpine
}

// storesFacts reports whether there is a fact besides the spine.
func (c *constellation) storesFacts(spine int) bool {
	return slices.ContainsFunc(c.fact, func(fact int) bool { return fact >= 0 && fact != spine })
}

// cluster is a fact joined to some of its dimensions, which add no rows to it.
type cluster struct {
	relation
	fact relation
}

func (c *cluster) rows() float64 { return c.fact.rows() }

// storesLeftJoin reports whether r is a chain of left joins, one of which stores its inputs.
func storesLeftJoin(r relation) bool {
	j, ok := r.(*join)
	if !ok || j.kind != plan.Left {
		return false
	}
	keys := keysBetween(j.on, j.left.outputs(), j.right.outputs())
	return j.columns.strategy(j.right, keys) == plan.Indexed || storesLeftJoin(j.left)
}

// clusteredUnderLeftJoins rewrites (A ⟕ B) ⋈ D as (A ⋈ D) ⟕ B for the early
// dimensions of A, where A ⟕ B is the spine. Its results are those of clustered.
func (g *joinGroup) clusteredUnderLeftJoins(spine int, conds []condition) (items []relation, newSpine int) {
	if !storesLeftJoin(g.items[spine]) {
		return g.newConstellation(spine, conds).clustered(spine)
	}
	outer, inner := *g.items[spine].(*join), *g
	inner.items = slices.Clone(g.items)
	inner.items[spine] = outer.left
	items, newSpine = inner.clusteredUnderLeftJoins(spine, conds)
	outer.left, items[newSpine] = items[newSpine], &outer
	return items, newSpine
}

// sinkBelowDimensions rewrites (A ⋈ D) ⟕ B as (A ⟕ B) ⋈ D when the left join
// stores its inputs and neither reads D nor is spared rows by it, so that a change
// to D leaves them alone. It returns nil when the rewrite does not apply.
func (j *join) sinkBelowDimensions(conds []condition) relation {
	group, ok := j.left.(*joinGroup)
	if !ok || j.kind != plan.Left {
		return nil
	}
	rightIDs := j.right.outputs()
	if j.columns.strategy(j.right, keysBetween(j.on, group.outputs(), rightIDs)) != plan.Indexed {
		return nil
	}
	free := unpinned(slices.Concat(group.conds, conds))
	spine := group.spine(free)
	facts := group.newConstellation(spine, withImpliedFilters(free, group.items))
	if facts.storesFacts(spine) {
		return nil
	}
	rest, sunk := *group, *j
	rest.items, spine = facts.clustered(spine)
	sunk.left, rest.items[spine] = rest.items[spine], &sunk
	for _, c := range j.on {
		if !within(c.Expr, sunk.outputs()) || c.pinned {
			return nil
		}
	}
	return &rest
}
