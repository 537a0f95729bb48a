package planner

import (
	"slices"
	"strconv"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/vector"
)

// sortTerm is a bound entry of an ORDER BY.
type sortTerm struct {
	expr.Expr
	desc, nullsFirst bool
}

// sortKeys adds the expressions of order to input, and sorts by their positions there.
func sortKeys(order []sortTerm, input *exprList) []vector.SortKey {
	var keys []vector.SortKey
	for _, term := range order {
		keys = append(keys, vector.SortKey{Col: input.add(term.Expr), Desc: term.desc, NullsFirst: term.nullsFirst})
	}
	return keys
}

func checkSortable(order []sortTerm) error {
	for _, term := range order {
		if !vector.Sortable(term.Type()) {
			return unsupported("ORDER BY over the type %s", term.Type())
		}
	}
	return nil
}

func orderCalls(items []ast.OrderItem, match func(*ast.Call) bool) bool {
	return slices.ContainsFunc(items, func(item ast.OrderItem) bool { return calls(item.Expr, match) })
}

// orderBy binds the ORDER BY of a block whose select list is bound as selected.
func (c clause) orderBy(items []ast.OrderItem, core *ast.Core, selected []expr.Expr) ([]sortTerm, error) {
	var order []sortTerm
	for _, item := range items {
		i, err := ordinal(item.Expr, len(selected))
		if err != nil {
			return nil, err
		}
		if name, ok := bareName(item.Expr); ok {
			if i, err = c.namedItem(name, core, selected); err != nil {
				return nil, err
			}
		}
		term := sortTerm{desc: item.Desc, nullsFirst: item.NullsFirst}
		if i >= 0 {
			term.Expr = selected[i]
		} else if term.Expr, err = c.bind(item.Expr); err != nil {
			return nil, err
		}
		term.Expr = expr.Settle(term.Expr)
		order = append(order, term)
	}
	return order, nil
}

func bareName(n ast.Expr) (string, bool) {
	if col, ok := n.(*ast.Column); ok && len(col.Parts) == 1 {
		return col.Parts[0].Name, true
	}
	return "", false
}

// ordinal returns the position, from 0, of the output column that a literal names.
// It is −1 for any other expression.
func ordinal(n ast.Expr, width int) (int, error) {
	number, ok := n.(*ast.Literal)
	if !ok {
		return -1, nil
	}
	position, err := strconv.Atoi(number.Value)
	if err != nil || number.Kind != ast.Number || position < 1 || position > width {
		return 0, unsupported("ORDER BY %s", ast.Format(n))
	}
	return position - 1, nil
}

// namedItem returns the select item that a bare name in ORDER BY means, or −1:
// the last with that alias, or else the column of that name.
func (c clause) namedItem(name string, core *ast.Core, selected []expr.Expr) (int, error) {
	found, several := -1, false
	for i, item := range slices.Backward(c.aliases) {
		if !ast.SameName(item.name, name) {
			continue
		}
		if slices.ContainsFunc(core.Items, func(w ast.SelectItem) bool { return w.Expr == item.expr && w.Alias.Name != "" }) {
			return i, nil
		}
		found, several = i, several || found >= 0 && !sameExpr(selected[found], selected[i])
	}
	if several {
		return 0, unsupported("ORDER BY %s, which names several columns", name)
	}
	return found, nil
}

// overSelected rewrites order to read the columns of a SELECT DISTINCT, which hold selected.
func overSelected(order []sortTerm, selected []expr.Expr, cols []*expr.Column) error {
	for i, term := range order {
		order[i].Expr = expr.Rewrite(term.Expr, func(part expr.Expr) expr.Expr {
			at := slices.IndexFunc(selected, func(e expr.Expr) bool { return sameExpr(e, part) })
			if _, constant := part.(*expr.Const); at < 0 || constant {
				return nil
			}
			return cols[at]
		})
		if !within(order[i].Expr, idsOf(cols)) {
			return unsupported("ORDER BY a value that SELECT DISTINCT leaves out")
		}
	}
	return nil
}

// orderByOutput binds the ORDER BY of a set operation. It can only name the
// output's columns: by position, by name, or as the first query spells them.
func orderByOutput(s *ast.Select, out *output) ([]sortTerm, error) {
	var order []sortTerm
	for _, item := range s.OrderBy {
		i, err := ordinal(item.Expr, len(out.cols))
		if err != nil {
			return nil, err
		}
		if name, ok := bareName(item.Expr); ok {
			i = slices.IndexFunc(out.names, func(n string) bool { return ast.SameName(n, name) })
		} else if first := ast.FirstItems(s.Body); i < 0 && len(first) == len(out.cols) {
			spelled := func(w ast.SelectItem) bool { return ast.Spelling(w.Expr) == ast.Spelling(item.Expr) }
			if i = slices.IndexFunc(first, spelled); slices.ContainsFunc(first[i+1:], spelled) {
				i = -1 // they may differ in the case of a map's key
			}
		}
		if i < 0 {
			return nil, unsupported("ORDER BY %s after a set operation", ast.Format(item.Expr))
		}
		order = append(order, sortTerm{Expr: out.cols[i], desc: item.Desc, nullsFirst: item.NullsFirst})
	}
	return order, nil
}
