package planner

import (
	"slices"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/vector"
)

// maxFullJoins bounds the full joins in a plan. Each reads its inputs twice,
// and so doubles those inside them: this allows a chain of six.
const maxFullJoins = 64

// fullJoin returns a left join, and with it the right rows that match nothing.
// The columns keep their ids, so the scopes of both sides stay valid.
func (b *binder) fullJoin(left, right relation, on []condition) (relation, error) {
	settleTies(left)
	settleTies(right)
	// A NULL in a left column may be data. Only a NULL in this one is padding.
	marked := b.passOn(left)
	matched := b.add(vector.Of(vector.Bool), 0)
	marked.define(matched, expr.Bool(true))
	unmatched, err := typed(expr.Call("is null", matched))
	if err != nil {
		return nil, err
	}

	fromLeft := b.passOn(&join{columns: &b.columns, kind: plan.Left, left: left, right: right, on: on})
	fromRight := &projection{input: &filter{
		relation: &join{columns: &b.columns, kind: plan.Left, left: right, right: marked, on: on},
		conds:    conditionsOf(unmatched),
	}}
	padded := left.outputs()
	for _, c := range fromLeft.cols {
		if slices.Contains(padded, c.Index) {
			fromRight.define(c, expr.Null(c.T))
		} else {
			fromRight.define(c, c)
		}
	}
	return &unionAll{branches: []*projection{fromLeft, fromRight}}, nil
}

// passOn returns a projection that has the columns of r, under the same ids.
func (c *columns) passOn(r relation) *projection {
	p := &projection{input: r}
	for _, id := range r.outputs() {
		col := expr.Col(id, c.info[id].typ)
		p.cols, p.exprs = append(p.cols, col), append(p.exprs, col)
	}
	return p
}

// merged reports whether c's bare name stands for both sides of a FULL JOIN ... USING.
func (c scopeColumn) merged() bool {
	_, plain := c.bare.(*expr.Column)
	return c.bare != nil && !plain
}

// checkMerge refuses a chain of USING joins, one of them full, in which it
// matters which table a name's value is taken from. DuckDB takes the first that
// is not NULL among all of them, in a type that suits them all.
func checkMerge(name string, s scope) error {
	var types []vector.Type
	for _, c := range s {
		if ast.SameName(c.name, name) {
			types = append(types, c.qualified.Type())
		}
	}
	if len(types) > 2 && slices.ContainsFunc(types, func(t vector.Type) bool {
		return !t.Equal(types[0]) || t.Layout() == vector.FloatLayout || !comparesByEncoding(t)
	}) {
		return unsupported("a chain of FULL JOIN and USING (%s) over floats, intervals or different types", name)
	}
	return nil
}
