package planner

import (
	"cmp"
	"slices"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/vector"
)

// join is a join of two relations whose sides are settled.
type join struct {
	columns     *columns
	kind        plan.JoinKind
	left, right relation
	// on is the ON clause of a left join. An inner join has no conditions of its
	// own: they reach it from above, like any filter.
	on []condition
	// inMemory says that the join order counts on the right side being a dimension.
	inMemory bool
}

func (j *join) outputs() []int { return slices.Concat(j.left.outputs(), j.right.outputs()) }

func (j *join) rows() float64 {
	if j.inMemory {
		return j.left.rows()
	}
	return max(j.left.rows(), j.right.rows())
}

// keyPair equates an expression of each side of a join.
type keyPair struct {
	left, right expr.Expr
	nullMatches bool
}

func (k keyPair) same(other keyPair) bool {
	return k.nullMatches == other.nullMatches && byColumns(k.left, other.left) == 0 && byColumns(k.right, other.right) == 0
}

// asKey returns c as a key between the columns left and right, if it is one.
func asKey(c expr.Expr, left, right []int) (keyPair, bool) {
	l, r, nullMatches, ok := expr.Equality(c)
	if !ok || !l.Type().Equal(r.Type()) || !comparesByEncoding(l.Type()) {
		return keyPair{}, false
	}
	if !readsOnly(l, left) {
		l, r = r, l
	}
	return keyPair{left: l, right: r, nullMatches: nullMatches}, readsOnly(l, left) && readsOnly(r, right)
}

// keysBetween returns the keys among conds, without repeats, in an order that
// does not depend on how the query was written.
func keysBetween(conds []condition, left, right []int) []keyPair {
	var keys []keyPair
	for _, c := range conds {
		if key, ok := asKey(c.Expr, left, right); ok {
			keys = append(keys, key)
		}
	}
	slices.SortStableFunc(keys, func(a, b keyPair) int { return cmp.Or(byColumns(a.right, b.right), byColumns(a.left, b.left)) })
	return slices.CompactFunc(keys, keyPair.same)
}

// byColumns orders expressions by the columns that they read. Ids follow the
// order of a table's fields, so different queries agree on it.
func byColumns(a, b expr.Expr) int {
	return cmp.Or(slices.Compare(expr.Columns(a), expr.Columns(b)), cmp.Compare(a.String(), b.String()))
}

// comparesByEncoding reports whether values of t are equal in SQL exactly when
// their encodings as keys are. It is not so for '1 day' and '24 hours', nor for
// the two zeros of a float inside a nested value.
func comparesByEncoding(t vector.Type) bool {
	switch t.Kind {
	case vector.Interval, vector.Opaque:
		return false
	default:
		return !slices.ContainsFunc(t.Fields, func(f vector.Field) bool {
			return f.Type.Layout() == vector.FloatLayout || !comparesByEncoding(f.Type)
		})
	}
}

// side is one input of a join that is being lowered.
type side struct {
	ids   []int
	conds []condition
	want  exprList
}

func (j *join) lower(want []expr.Expr, conds []condition) plan.Node {
	if inner := j.asInner(conds); inner != nil {
		return inner.lower(want, conds)
	}
	if sunk := j.sinkBelowDimensions(conds); sunk != nil {
		return sunk.lower(want, conds)
	}
	left, right := &side{ids: j.left.outputs()}, &side{ids: j.right.outputs()}
	matching, above := j.distribute(conds, left, right)

	n := &plan.Join{Kind: j.kind}
	keys := keysBetween(matching, left.ids, right.ids)
	if !j.inMemory {
		n.Strategy = j.columns.strategy(j.right, keys)
	}
	// Beside a serial number, other keys would only keep the index from being an array.
	serial := j.columns.denseKey(j.right, keys)
	if serial != nil && len(keys) > 1 && n.Strategy == plan.Dimension && j.right.rows() >= smallRows {
		keys = []keyPair{*serial}
	}
	for _, k := range keys {
		n.Keys = append(n.Keys, plan.JoinKey{Left: left.want.add(k.left), Right: right.want.add(k.right), NullMatches: k.nullMatches})
	}
	var residual []expr.Expr
	for _, c := range pinnedLast(matching) {
		key, isKey := asKey(c.Expr, left.ids, right.ids)
		if !isKey || !slices.ContainsFunc(keys, key.same) {
			residual = append(residual, c.Expr)
		}
	}
	if len(residual) > 0 {
		residual = []expr.Expr{expr.And(residual...)}
	}

	// An operand is a column or a part of an expression that one side supplies.
	// A stored side supplies plain columns, so that views can share it.
	isOperand := func(e expr.Expr) bool {
		_, isColumn := e.(*expr.Column)
		return isColumn || n.Strategy == plan.Dimension && j.computesOnDimension(e)
	}
	var operands []expr.Expr
	for _, e := range slices.Concat(want, residual, expressionsOf(above)) {
		expr.Rewrite(e, func(part expr.Expr) expr.Expr {
			if !isOperand(part) {
				return nil
			}
			operands = append(operands, part)
			return part
		})
	}
	slices.SortFunc(operands, byColumns)
	for _, e := range operands {
		if within(e, left.ids) {
			left.want.add(e)
		} else {
			right.want.add(e)
		}
	}
	place := func(e expr.Expr) expr.Expr {
		return expr.Rewrite(e, func(part expr.Expr) expr.Expr {
			switch {
			case !isOperand(part):
				return nil
			case within(part, left.ids):
				return expr.Col(left.want.add(part), part.Type())
			default:
				return expr.Col(len(left.want.exprs)+right.want.add(part), part.Type())
			}
		})
	}

	n.Left = j.left.lower(left.want.exprs, left.conds)
	n.Right = j.right.lower(right.want.exprs, right.conds)
	if len(residual) > 0 {
		n.Cond = place(residual[0])
	}
	return finish(n, place, want, above)
}

// distribute gives each side the conditions that it can apply alone. Of the
// rest, some decide which rows match, and the others filter the join's output.
func (j *join) distribute(conds []condition, left, right *side) (matching, above []condition) {
	for _, c := range conds {
		switch {
		case !c.pinned && within(c.Expr, left.ids):
			left.conds = append(left.conds, c)
		case c.pinned || j.kind != plan.Inner:
			above = append(above, c)
		case within(c.Expr, right.ids):
			right.conds = append(right.conds, c)
		default:
			matching = append(matching, c)
		}
	}
	for _, c := range j.on {
		if !c.pinned && within(c.Expr, right.ids) {
			right.conds = append(right.conds, c)
		} else {
			matching = append(matching, c)
		}
	}
	return matching, above
}

func unpinned(conds []condition) []condition {
	return slices.DeleteFunc(slices.Clone(conds), func(c condition) bool { return c.pinned })
}

func pinnedLast(conds []condition) []condition {
	pinned := slices.DeleteFunc(slices.Clone(conds), func(c condition) bool { return !c.pinned })
	return append(unpinned(conds), pinned...)
}

// computesOnDimension reports whether e reads one dimension of this join, or of
// those to its left, and may be computed once per row of that dimension. That
// takes in rows that match nothing, so e must be unable to fail; and padding
// would turn its value into NULL, so the join must be inner.
func (j *join) computesOnDimension(e expr.Expr) bool {
	if expr.CanFail(e) {
		return false
	}
	for at, ok := j, true; ok; at, ok = at.left.(*join) {
		if at.kind == plan.Inner && at.inMemory && readsOnly(e, at.right.outputs()) {
			return true
		}
	}
	return false
}
