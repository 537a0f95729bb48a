package planner

import (
	"fmt"
	"slices"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/vector"
)

// groupedBlock is a SELECT block that has a GROUP BY or an aggregate, as it was bound.
type groupedBlock struct {
	core   *ast.Core
	from   scope
	groups *aggregation
}

// shadow returns the shadow of the outermost grouped block that has one, or nil.
//
// Lowering moves filters and prunes calls, so nothing is inferred from the view's
// text. The shadow's own SELECT is planned, and counts only if its aggregate has
// the fingerprint of one that root maintains.
func (b *binder) shadow(root plan.Node) *plan.Shadow {
	prints, maintained := plan.Fingerprints{}, map[string]*plan.Aggregate{}
	plan.Walk(root, func(n plan.Node) {
		if groups, ok := n.(*plan.Aggregate); ok {
			maintained[prints.Of(n)] = groups
		}
	})
	for _, block := range slices.Backward(b.grouped) {
		for _, core := range b.bareBlocks(block) {
			calls, groups := b.planBare(core)
			if groups != nil && maintained[prints.Of(groups)] != nil {
				s := newShadow(core, calls, maintained[prints.Of(groups)])
				s.Whole = underProjections(root) == s.Groups
				for col := range root.Types() {
					s.Shown = append(s.Shown, columnOf(s.Groups, root, col))
				}
				return s
			}
		}
	}
	return nil
}

// bareBlocks returns blocks that select just the keys and calls of block, and that
// may have its groups. With grouping sets, they are the groups of all the keys.
func (b *binder) bareBlocks(block groupedBlock) []*ast.Core {
	bare := &ast.Core{From: block.core.From, Where: block.core.Where}
	for _, key := range block.groups.keys.exprs {
		written := b.spellKey(block, key)
		if written == nil {
			return nil
		}
		bare.GroupBy, bare.Items = append(bare.GroupBy, written), append(bare.Items, ast.SelectItem{Expr: written})
	}
	for _, call := range block.groups.calls {
		if call.written == nil {
			return nil
		}
		bare.Items = append(bare.Items, ast.SelectItem{Expr: call.written})
	}
	if block.core.Having == nil {
		return []*ast.Core{bare}
	}
	// What HAVING asks of the keys alone is mostly tested before the rows are grouped.
	narrower := *bare
	for _, cond := range conjuncts(block.core.Having) {
		if _, err := (clause{binder: b, from: block.from}).bind(cond); err != nil {
			continue
		} else if narrower.Where != nil {
			cond = &ast.Op{Name: "and", Args: []ast.Expr{narrower.Where, cond}}
		}
		narrower.Where = cond
	}
	return []*ast.Core{bare, &narrower}
}

// spellKey returns an expression of the block that gives key without an alias or an ordinal, or nil.
func (b *binder) spellKey(block groupedBlock, key expr.Expr) ast.Expr {
	if len(expr.Columns(key)) == 0 {
		return nil
	}
	written := slices.Clone(block.core.GroupBy)
	for _, item := range block.core.Items {
		written = append(written, item.Expr)
	}
	for ; len(written) > 0; written = written[1:] {
		switch n := written[0].(type) {
		case *ast.Grouping:
			written = append(written, n.Items...)
		case *ast.Row:
			written = append(written, n.Items...)
		default:
			if e, err := (clause{binder: b, from: block.from}).bind(n); err == nil && expr.Settle(e).String() == key.String() {
				return n
			}
		}
	}
	return nil
}

// planBare plans one of the bareBlocks on its own, out of reach of any CTE or outer query.
// It returns the operator that has its accumulators, or nil, and that operator's calls as written.
func (b *binder) planBare(core *ast.Core) ([]*ast.Call, *plan.Aggregate) {
	alone := &binder{source: b.source, delegate: b.delegate, tables: b.tables, mentions: b.mentions}
	out, err := alone.core(core, nil)
	if err != nil || len(alone.grouped) == 0 {
		return nil, nil
	}
	block := alone.grouped[len(alone.grouped)-1]
	if block.core != core || len(block.groups.keyCols) != len(core.GroupBy) {
		return nil, nil
	}
	var calls []*ast.Call
	for _, call := range block.groups.calls {
		if !call.isHolistic() {
			calls = append(calls, call.written)
		}
	}
	root, _ := out.plan()
	groups := accumulating(root)
	if groups == nil || len(groups.Calls) != len(calls) {
		return nil, nil
	}
	return calls, groups
}

// accumulating returns the part of a lowered aggregation that has accumulators, or nil.
func accumulating(n plan.Node) *plan.Aggregate {
	switch n := underProjections(n).(type) {
	case *plan.Aggregate:
		return n
	case *plan.Join:
		if groups := accumulating(n.Left); groups != nil {
			return groups
		}
		return accumulating(n.Right)
	default:
		return nil
	}
}

func underProjections(n plan.Node) plan.Node {
	if p, ok := n.(*plan.Project); ok {
		return underProjections(p.Input)
	}
	return n
}

// columnOf returns the column of groups that a column of n passes on, or −1.
func columnOf(groups *plan.Aggregate, n plan.Node, col int) int {
	switch n := n.(type) {
	case *plan.Filter:
		return columnOf(groups, n.Input, col)
	case *plan.Project:
		if c, ok := n.Exprs[col].(*expr.Column); ok {
			return columnOf(groups, n.Input, c.Index)
		}
	case *plan.Aggregate:
		if n == groups {
			return col
		}
	}
	return -1
}

// newShadow selects from bare's groups all that their accumulators can tell.
func newShadow(bare *ast.Core, calls []*ast.Call, groups *plan.Aggregate) *plan.Shadow {
	core := &ast.Core{From: bare.From, Where: bare.Where, GroupBy: bare.GroupBy}
	s := &plan.Shadow{Select: &ast.Select{Body: core}, Groups: groups}
	column := func(kind string, e ast.Expr, t vector.Type) {
		name := fmt.Sprintf("%s_%d", kind, len(s.Columns)+1)
		core.Items = append(core.Items, ast.SelectItem{Expr: e, Alias: ast.Ident{Name: name}})
		s.Columns = append(s.Columns, vector.Field{Name: name, Type: t.InDuckDB()})
	}
	selected := map[string]bool{}
	read := func(call *ast.Call, r plan.Reading) {
		if text := ast.Format(call); !selected[text] {
			selected[text], s.Readings = true, append(s.Readings, r)
			column(string(r.Func), call, r.Type)
		}
	}
	input, bigint := groups.Input.Types(), vector.Of(vector.BigInt)
	for i, key := range core.GroupBy {
		column("key", key, input[groups.Keys[i]])
	}
	read(&ast.Call{Name: "count", Star: true}, plan.Reading{Func: expr.CountStar, Type: bigint})
	for i, call := range groups.Calls {
		sibling := func(fn expr.Aggregate) *ast.Call {
			return &ast.Call{Name: string(fn), Args: calls[i].Args, Distinct: call.Distinct, Filter: calls[i].Filter}
		}
		// The sum of wide values may be out of range where their average is not.
		if call.Func == expr.Avg && input[call.Args[0]].Layout() != vector.WideLayout {
			_, _, sum, _ := expr.BindAggregate(string(expr.Sum), []expr.Expr{expr.Col(0, input[call.Args[0]])}) // it takes what AVG takes
			read(sibling(expr.Sum), plan.Reading{Func: expr.Sum, Call: i, Type: sum})
		} else {
			read(calls[i], plan.Reading{Func: call.Func, Call: i, Type: call.Type})
		}
		// A variance takes its values as floats, of which fewer may be distinct.
		summed := call.Func == expr.Sum || call.Func == expr.Avg
		if len(call.Args) == 1 && call.Func != expr.Count && (summed || !call.Distinct) {
			read(sibling(expr.Count), plan.Reading{Func: expr.Count, Call: i, Type: bigint})
		}
	}
	return s
}
