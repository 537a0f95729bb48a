package planner

import (
	"slices"
	"strconv"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/vector"
)

const (
	// maxGroupingSets bounds the aggregates, each with its own state, that one
	// GROUP BY becomes. It allows a CUBE of six keys.
	maxGroupingSets = 64
	// maxGroupingArgs is how many bits the result of GROUPING has.
	maxGroupingArgs = 63
)

// groupingSet lists keys of an aggregation by position. Repeats mean nothing.
type groupingSet []int

// groupingCall is a call of GROUPING. Its result has a bit per key, the first
// highest, which is set in the rows of the sets that lack the key.
type groupingCall struct {
	keys   []int
	result *expr.Column
}

func isGroupingCall(n *ast.Call) bool { return n.Name == "grouping" || n.Name == "grouping_id" }

// hasSets reports whether a GROUP BY is more than a list of keys.
func hasSets(written []ast.Expr) bool {
	return slices.ContainsFunc(written, func(n ast.Expr) bool {
		switch n.(type) {
		case *ast.Grouping, *ast.Row:
			return true
		default:
			return false
		}
	})
}

// groupBySets binds a GROUP BY that has ROLLUP, CUBE, GROUPING SETS or a list in parentheses.
func (c clause) groupBySets(input relation, written []ast.Expr) (*aggregation, error) {
	groups := &aggregation{columns: &c.columns, input: input}
	sets := []groupingSet{nil}
	for _, n := range written {
		factor, err := c.setsOf(groups, n)
		if err != nil {
			return nil, err
		}
		if sets, err = crossSets(sets, factor); err != nil {
			return nil, err
		}
	}
	if len(groups.keyCols) == 0 {
		return nil, unsupported("grouping sets that are all empty")
	}
	if len(sets) > 1 {
		groups.sets = sets
	}
	return groups, nil
}

// setsOf returns the sets that n stands for, and adds its keys to groups.
func (c clause) setsOf(groups *aggregation, n ast.Expr) ([]groupingSet, error) {
	g, ok := n.(*ast.Grouping)
	if !ok {
		set, err := c.setOf(groups, n)
		return []groupingSet{set}, err
	}
	var sets []groupingSet
	if g.Kind != ast.GroupingSets {
		sets = []groupingSet{nil}
	}
	for _, item := range g.Items {
		more, err := c.setsOf(groups, item)
		if err != nil {
			return nil, err
		}
		switch g.Kind {
		case ast.Rollup:
			more, err = crossSets(sets[len(sets)-1:], more)
		case ast.Cube:
			more, err = crossSets(sets, more)
		}
		if err != nil {
			return nil, err
		}
		if sets = append(sets, more...); len(sets) > maxGroupingSets {
			return nil, tooManySets()
		}
	}
	return sets, nil
}

// crossSets returns the union of each set of left with each set of right.
func crossSets(left, right []groupingSet) ([]groupingSet, error) {
	if len(left)*len(right) > maxGroupingSets {
		return nil, tooManySets()
	}
	var sets []groupingSet
	for _, l := range left {
		for _, r := range right {
			sets = append(sets, slices.Concat(l, r))
		}
	}
	return sets, nil
}

func tooManySets() error { return unsupported("more than %d grouping sets", maxGroupingSets) }

// setOf binds a key, or a list of keys in parentheses.
func (c clause) setOf(groups *aggregation, n ast.Expr) (groupingSet, error) {
	if row, ok := n.(*ast.Row); ok {
		var set groupingSet
		for _, item := range row.Items {
			keys, err := c.setOf(groups, item)
			if err != nil {
				return nil, err
			}
			set = append(set, keys...)
		}
		return set, nil
	}
	key, err := c.writtenKey(n)
	if err != nil {
		return nil, err
	}
	// DuckDB knows a key by its text, and the planner by its meaning. That shows
	// once a key can be NULL in some sets, so what could differ is refused.
	if len(expr.Columns(key)) == 0 {
		return nil, unsupported("a constant in a grouping set")
	}
	col, err := groups.checkedKey(key)
	if err != nil {
		return nil, err
	}
	i := slices.Index(groups.keyCols, col)
	if i == len(groups.written) {
		groups.written = append(groups.written, keySpelling{text: ast.Spelling(n), meaning: ast.Spelling(c.selected(n))})
	} else if groups.written[i].text != ast.Spelling(n) {
		return nil, twoSpellings(n)
	}
	return groupingSet{i}, nil
}

// keySpelling is a key as GROUP BY spells it, and with an ordinal or alias looked up.
type keySpelling struct{ text, meaning string }

func twoSpellings(n ast.Expr) error {
	return unsupported("%s as a second spelling of a key of grouping sets", ast.Format(n))
}

// selected returns the select item that a valid key names by position or alias, or else the key.
func (c clause) selected(key ast.Expr) ast.Expr {
	i := -1
	switch n := key.(type) {
	case *ast.Literal:
		if position, err := strconv.Atoi(n.Value); err == nil && n.Kind == ast.Number {
			i = position - 1
		}
	case *ast.Column:
		if len(c.from.find(n.Parts)) == 0 {
			i = c.alias(n)
		}
	}
	if i < 0 || c.aliases[i].expr == nil {
		return key
	}
	return c.aliases[i].expr
}

// keyFor is findKey for e, which was written as n. It refuses another spelling
// of a key if DuckDB might compute that from other keys, which other sets lack.
func (c clause) keyFor(groups *aggregation, n ast.Expr, e expr.Expr) (expr.Expr, error) {
	i, ok := groups.keys.at[e.String()]
	if _, plain := e.(*expr.Column); ok && !plain && groups.sets != nil && ast.Spelling(c.selected(n)) != groups.written[i].meaning {
		if others := slices.Delete(slices.Clone(groups.keys.exprs), i, i+1); slices.ContainsFunc(others, func(k expr.Expr) bool { return hasPart(e, k) }) {
			return nil, twoSpellings(n)
		}
	}
	return groups.findKey(e), nil
}

// hasPart reports whether part is e or stands within it.
func hasPart(e, part expr.Expr) bool {
	found, text := false, part.String()
	expr.Rewrite(e, func(e expr.Expr) expr.Expr {
		found = found || e.String() == text
		return nil
	})
	return found
}

// grouping binds a call of GROUPING.
func (c clause) grouping(groups *aggregation, n *ast.Call) (expr.Expr, error) {
	if len(n.Args) == 0 || len(n.Args) > maxGroupingArgs || n.Distinct || n.Filter != nil {
		return nil, unsupported("the call %s", ast.Format(n))
	}
	args, err := c.bindAll(n.Args)
	if err != nil {
		return nil, err
	}
	var call groupingCall
	for _, arg := range args {
		i, ok := groups.keys.at[arg.String()]
		if !ok {
			return nil, unsupported("GROUPING of an expression that is not in GROUP BY")
		}
		call.keys = append(call.keys, i)
	}
	if groups.sets == nil {
		return expr.Int(0, vector.Of(vector.BigInt)), nil
	}
	// Equal calls are one column, so that windows which order by them are one window.
	if i := slices.IndexFunc(groups.groupings, func(other groupingCall) bool { return slices.Equal(other.keys, call.keys) }); i >= 0 {
		return groups.groupings[i].result, nil
	}
	call.result = c.add(vector.Of(vector.BigInt), 0)
	groups.groupings = append(groups.groupings, call)
	return call.result, nil
}

// querySize is what a part of a query counts towards the binder's limits.
type querySize struct{ blocks, terms int }

// copyInput charges the query for lowering the input of groups once per set. The
// binder had counted the given blocks and terms before it came to that input.
func (b *binder) copyInput(groups *aggregation, blocks, terms int) error {
	groups.size = querySize{blocks: b.blocks - blocks + 1, terms: b.terms - terms}
	if groups.sets != nil && !b.charge(groups.size, len(groups.sets)-1) {
		return unsupported("%d grouping sets over so large a query", len(groups.sets))
	}
	return nil
}

// charge counts copies of a part of the query, and reports whether the limits allow them.
func (b *binder) charge(part querySize, copies int) bool {
	b.blocks += copies * part.blocks
	b.terms += copies * part.terms
	return b.blocks <= maxBlocks && b.terms <= maxTerms
}
