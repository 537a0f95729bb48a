package planner

import (
	"slices"

	"github.com/mvd/mvd/internal/expr"
)

// parts returns the inputs of r, and the expressions that r itself evaluates.
func parts(r relation) (inputs []relation, exprs []expr.Expr) {
	switch r := r.(type) {
	case *filter:
		return []relation{r.relation}, expressionsOf(r.conds)
	case *projection:
		return []relation{r.input}, r.exprs
	case alike:
		return []relation{r.projection}, nil
	case *cluster:
		return []relation{r.relation}, nil
	case *joinGroup:
		return r.items, expressionsOf(r.conds)
	case *join:
		return []relation{r.left, r.right}, expressionsOf(r.on)
	case *lookup:
		return []relation{r.input, r.facts}, expressionsOf(r.on)
	case *unionAll:
		for _, branch := range r.branches {
			inputs = append(inputs, branch)
		}
		return inputs, nil
	case *aggregation:
		exprs = slices.Clone(r.keys.exprs)
		for _, call := range r.calls {
			exprs = append(exprs, call.args...)
		}
		return []relation{r.input}, exprs
	case *topN:
		return []relation{r.input}, termsOf(r.order)
	case *windowed:
		exprs = slices.Concat(r.partition, termsOf(r.order))
		for _, call := range r.calls {
			exprs = append(exprs, call.args...)
		}
		return []relation{r.input}, exprs
	case *repetition:
		return []relation{r.input}, []expr.Expr{r.copies}
	default:
		return nil, nil
	}
}

func termsOf(order []sortTerm) []expr.Expr {
	exprs := make([]expr.Expr, len(order))
	for i, term := range order {
		exprs[i] = term.Expr
	}
	return exprs
}

// walk calls visit once for r and for each relation under it.
func walk(r relation, visit func(r relation, exprs []expr.Expr)) {
	seen := map[relation]bool{}
	for pending := []relation{r}; len(pending) > 0; pending = pending[1:] {
		if r := pending[0]; !seen[r] {
			inputs, exprs := parts(r)
			seen[r], pending = true, append(pending, inputs...)
			visit(r, exprs)
		}
	}
}

// mentioned returns those of ids that some expression under r reads, sorted.
func mentioned(r relation, ids []int) []int {
	var all []expr.Expr
	walk(r, func(_ relation, exprs []expr.Expr) { all = append(all, exprs...) })
	return among(ids, all...)
}

// among returns those of ids that exprs read, sorted.
func among(ids []int, exprs ...expr.Expr) []int {
	return slices.DeleteFunc(reads(exprs...), func(id int) bool { return !slices.Contains(ids, id) })
}

// largestTable returns the rows of the largest table under r. The larger it is,
// the more often r is likely to change.
func largestTable(r relation) (rows float64) {
	walk(r, func(r relation, _ []expr.Expr) {
		if s, ok := r.(*scan); ok {
			rows = max(rows, s.rows())
		}
	})
	return rows
}

// settleTies prepares r for being lowered more than once. Each reader wants other
// columns, yet all must see a window's ties fall the same way.
func settleTies(r relation) {
	walk(r, func(under relation, _ []expr.Expr) {
		w, ok := under.(*windowed)
		if ok && w.settling == nil && slices.ContainsFunc(w.calls, func(c windowCall) bool { return c.TellsPeersApart() }) {
			// What lies under the window reads none of its rows, and a FULL JOIN there mentions every column.
			below := map[relation]bool{}
			walk(w.input, func(r relation, _ []expr.Expr) { below[r] = true })
			var above []expr.Expr
			walk(r, func(r relation, exprs []expr.Expr) {
				if !below[r] {
					above = append(above, exprs...)
				}
			})
			w.settling = among(w.input.outputs(), above...)
		}
	})
}

// maxRelations bounds the relations that lowering a decorrelated query visits.
// A domain repeats the outer query, and so doubles it at each level of nesting.
const maxRelations = 20_000

// chargeFor counts r, as a tree, towards maxRelations.
func (b *binder) chargeFor(r relation) error {
	if b.relations++; b.relations > maxRelations {
		return unsupported("too much correlation")
	}
	inputs, _ := parts(r)
	for _, in := range inputs {
		if err := b.chargeFor(in); err != nil {
			return err
		}
	}
	return nil
}

func (c *columns) column(id int) *expr.Column { return expr.Col(id, c.info[id].typ) }
