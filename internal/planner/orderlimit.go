package planner

import (
	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/vector"
)

// maxCount bounds limits and offsets, so that their sums cannot overflow.
const maxCount = 1 << 60

// topN is an ORDER BY with a LIMIT or an OFFSET.
type topN struct {
	input relation
	// cols are kept even if unused. Their values settle ties, which must fall the
	// same way wherever the query reads these rows.
	cols   []*expr.Column
	order  []sortTerm
	offset int64
	// limit is negative for no limit.
	limit int64
}

func (t *topN) outputs() []int { return t.input.outputs() }

func (t *topN) rows() float64 {
	if t.limit < 0 {
		return t.input.rows()
	}
	return min(t.input.rows(), float64(t.limit))
}

func (t *topN) lower(want []expr.Expr, conds []condition) plan.Node {
	var input exprList
	for _, c := range t.cols {
		input.add(c)
	}
	n := &plan.TopN{Order: sortKeys(t.order, &input), Offset: t.offset, Limit: t.limit}
	n.Input = t.input.lower(input.exprs, nil)
	return finish(n, placeIDs(n, input.ids()), want, conds)
}

// ids returns the id of each expression that is a column, and −1 for the others.
func (l *exprList) ids() []int {
	ids := make([]int, len(l.exprs))
	for i, e := range l.exprs {
		ids[i] = -1
		if c, ok := e.(*expr.Column); ok {
			ids[i] = c.Index
		}
	}
	return ids
}

func errOrderOutside() error { return unsupported("ORDER BY or LIMIT outside a query's parentheses") }

// limited binds a query that has a LIMIT or an OFFSET. Its WITH is in ctes already.
func (b *binder) limited(s *ast.Select, ctes *cte) (*output, error) {
	var out *output
	var order []sortTerm
	var err error
	switch body := s.Body.(type) {
	case *ast.Select:
		if body.Limit != nil || body.Offset != nil || len(body.OrderBy) > 0 {
			return nil, errOrderOutside()
		}
		return b.query(&ast.Select{With: body.With, Body: body.Body, OrderBy: s.OrderBy, Limit: s.Limit, Offset: s.Offset}, ctes)
	case *ast.Core:
		if b.blocks++; b.blocks > maxBlocks {
			return nil, unsupported("more than %d nested queries", maxBlocks)
		}
		out, order, err = b.block(body, s.OrderBy, ctes)
	default:
		if out, err = b.body(body, ctes); err == nil {
			order, err = orderByOutput(s, out)
		}
	}
	if err != nil {
		return nil, err
	}
	if len(order) == 0 && readsSorted(s.Body, ctes) {
		return nil, unsupported("a LIMIT that relies on the order of a subquery")
	}
	if err := checkSortable(order); err != nil {
		return nil, err
	}

	top := &topN{input: out.relation, cols: out.cols, order: order}
	if top.limit, err = b.count("LIMIT", s.Limit, -1); err != nil {
		return nil, err
	}
	if top.offset, err = b.count("OFFSET", s.Offset, 0); err != nil {
		return nil, err
	}
	if top.limit < 0 && top.offset == 0 {
		return out, nil
	}
	return &output{relation: top, cols: out.cols, names: out.names}, nil
}

// readsSorted reports whether n takes its rows from a query with an ORDER BY.
// DuckDB then keeps that order where SQL promises none, and users rely on it.
func readsSorted(n ast.Node, ctes *cte) bool {
	switch n := n.(type) {
	case *ast.Select:
		for _, w := range n.With {
			ctes = &cte{CTE: w, outer: ctes}
		}
		return len(n.OrderBy) > 0 || readsSorted(n.Body, ctes)
	case *ast.Core:
		return !isGrouped(n) && readsSorted(n.From, ctes)
	case *ast.SetOp:
		return n.All && (readsSorted(n.Left, ctes) || readsSorted(n.Right, ctes))
	case *ast.Join:
		return readsSorted(n.Left, ctes) || readsSorted(n.Right, ctes)
	case *ast.Derived:
		return readsSorted(n.Select, ctes)
	case *ast.TableRef:
		for w := ctes; w != nil && n.Name.Schema == ""; w = w.outer {
			if ast.SameName(w.Name.Name, n.Name.Name) {
				return readsSorted(w.Select, w.outer)
			}
		}
	}
	return false
}

// count binds a constant number of rows. If n is nil or NULL, that is absent.
func (b *binder) count(what string, n ast.Expr, absent int64) (int64, error) {
	if null, ok := n.(*ast.Literal); n == nil || ok && null.Kind == ast.Null {
		return absent, nil
	}
	count, ok := b.integer(n)
	if !ok || count < 0 {
		return 0, unsupported("%s %s", what, ast.Format(n))
	}
	return count, nil
}

// integer returns the value of n, if it is a constant integer within ±maxCount.
func (b *binder) integer(n ast.Expr) (int64, bool) {
	e, err := clause{binder: b}.bind(n)
	if err != nil {
		return 0, false
	}
	return integerOf(e)
}

func integerOf(e expr.Expr) (int64, bool) {
	c, ok := e.(*expr.Const)
	if !ok || c.IsNull() || !c.Type().IsInteger() || c.Type().Layout() != vector.IntLayout {
		return 0, false
	}
	n := c.Value.Ints[0]
	return n, -maxCount <= n && n <= maxCount
}
