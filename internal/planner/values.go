package planner

import (
	"strconv"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
)

// values binds a VALUES list as a union with a branch for each row, since its
// items may read the clock or an outer query.
func (b *binder) values(list *ast.Values, ctes *cte) (*output, error) {
	if b.blocks += len(list.Rows); b.blocks > maxBlocks {
		return nil, unsupported("a VALUES list of %d rows", len(list.Rows))
	}
	union := &unionAll{}
	for range list.Rows {
		union.branches = append(union.branches, &projection{input: oneRow{}})
	}
	out := &output{relation: union}
	for i := range list.Rows[0] {
		var written []ast.Expr
		for _, row := range list.Rows {
			written = append(written, row[i])
		}
		items, err := clause{binder: b, name: "VALUES", ctes: ctes}.bindAll(written)
		if err != nil {
			return nil, err
		}
		// A column takes its type as COALESCE does: literals bend to the other items.
		common, err := typed(expr.Call("coalesce", items...))
		if err != nil {
			return nil, err
		}
		col := b.add(common.Type(), 0)
		for at, item := range items {
			if item, err = typed(expr.Cast(item, col.T, false)); err != nil {
				return nil, err
			}
			union.branches[at].define(col, expr.Settle(item))
		}
		out.cols, out.names = append(out.cols, col), append(out.names, "col"+strconv.Itoa(i))
	}
	return out, nil
}
