package planner

import (
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/fault"
)

// windowing gathers the window functions of a block.
type windowing struct {
	// groups is that of the block, which an aggregate's arguments do not share.
	groups *aggregation
	// windows have no input until they are stacked.
	windows []*windowed
}

func isWindow(n *ast.Call) bool { return n.Over != nil }

// window binds a call that has OVER.
func (c clause) window(n *ast.Call) (expr.Expr, error) {
	name, gathered := strings.ToUpper(n.Name), c.windows
	switch {
	case gathered == nil:
		return nil, unsupported("the window function %s in %s", name, c.name)
	case gathered.groups != c.groups:
		return nil, c.errorAt(n.Pos, fault.Grouping, "the window function %s is not allowed inside an aggregate", name).
			WithHint("Compute it in a subquery in FROM.")
	}
	c.windows, c.name = nil, "another window function"
	w, err := c.over(n.Over)
	if err != nil {
		return nil, err
	}
	call, err := c.windowCall(n, w)
	if err != nil {
		return nil, err
	}
	if call.ignoresOrder() {
		w.order = nil
	} else if len(w.order) == 0 && len(w.partition) == 0 && call.TellsPeersApart() {
		// DuckDB then goes by the order in which it reads the rows.
		return nil, unsupported("the window function %s with neither PARTITION BY nor ORDER BY", name)
	}
	return gathered.add(w, call), nil
}

// over binds the partitioning and the order of a window.
func (c clause) over(over *ast.Window) (*windowed, error) {
	keys, err := c.bindAll(over.PartitionBy)
	if err != nil {
		return nil, err
	}
	w := &windowed{columns: &c.columns}
	for _, key := range keys {
		if !comparesByEncoding(key.Type()) {
			return nil, unsupported("PARTITION BY over the type %s", key.Type())
		}
		if _, constant := key.(*expr.Const); !constant {
			w.partition = append(w.partition, key)
		}
	}
	slices.SortFunc(w.partition, func(a, b expr.Expr) int { return strings.Compare(a.String(), b.String()) })
	w.partition = slices.CompactFunc(w.partition, sameExpr)
	for _, item := range over.OrderBy {
		e, err := c.bind(item.Expr)
		if err != nil {
			return nil, err
		}
		w.order = append(w.order, sortTerm{Expr: expr.Settle(e), desc: item.Desc, nullsFirst: item.NullsFirst})
	}
	return w, checkSortable(w.order)
}

func sameExpr(a, b expr.Expr) bool { return a.String() == b.String() }

// add returns the column that holds the result of call over w. Equal windows
// are computed together, and equal calls once.
func (g *windowing) add(w *windowed, call windowCall) *expr.Column {
	same := func(a, b sortTerm) bool { return sameExpr(a, b) && a.desc == b.desc && a.nullsFirst == b.nullsFirst }
	at := slices.IndexFunc(g.windows, func(other *windowed) bool {
		return slices.EqualFunc(w.partition, other.partition, sameExpr) && slices.EqualFunc(w.order, other.order, same)
	})
	if at < 0 {
		g.windows = append(g.windows, w)
	} else {
		w = g.windows[at]
	}
	for _, other := range w.calls {
		if other.String() == call.String() && slices.EqualFunc(other.args, call.args, sameExpr) {
			return other.result
		}
	}
	call.result = w.columns.add(call.Type, 0)
	w.calls = append(w.calls, call)
	return call.result
}

// stack returns input with the result of every call. An aggregate of whole
// partitions joins a sorted window of the same partitions, to share its state.
func (g *windowing) stack(input relation) relation {
	for _, w := range g.windows {
		sorted := slices.IndexFunc(g.windows, func(other *windowed) bool {
			return len(other.order) > 0 && slices.EqualFunc(w.partition, other.partition, sameExpr)
		})
		if len(w.order) == 0 && sorted >= 0 && !slices.ContainsFunc(w.calls, func(c windowCall) bool { return !c.ignoresOrder() }) {
			g.windows[sorted].calls = append(g.windows[sorted].calls, w.calls...)
		} else {
			w.input, input = input, w
		}
	}
	return input
}

// windowsFeedSubquery reports whether a subquery in the select list or in rest
// may read a window function's result. Subqueries are joined below the windows.
func windowsFeedSubquery(items []selectItem, rest []ast.Expr) bool {
	var aliases []string
	names := func(n ast.Node) bool {
		found := false
		ast.Walk(n, func(n ast.Node) bool {
			if col, ok := n.(*ast.Column); ok {
				found = found || slices.ContainsFunc(aliases, func(alias string) bool { return ast.SameName(alias, col.Parts[0].Name) })
			}
			return !found
		})
		return found
	}
	feeds := func(e ast.Expr) bool {
		found := false
		ast.Walk(e, func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.Quantified:
				found = found || calls(n.Left, isWindow) || names(n.Left)
			case *ast.Select:
				found = found || names(n)
				return false
			}
			return !found
		})
		return found
	}
	for _, item := range items {
		if feeds(item.expr) {
			return true
		}
		if calls(item.expr, isWindow) || names(item.expr) {
			aliases = append(aliases, item.name)
		}
	}
	return slices.ContainsFunc(rest, feeds)
}
