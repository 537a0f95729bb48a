package rewrite

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/ast"
)

// shapePrinter writes the parts of a block as SQL, in one spelling.
type shapePrinter struct {
	sources []*source
	aliases []string
	canon   *canon
	// leaders has the column that stands for each class.
	leaders map[string]*term
	// unfit is set once the block proves to be one that no view can hold.
	unfit bool
}

func newShapePrinter(sources []*source, joins []*term) *shapePrinter {
	p := &shapePrinter{sources: sources, leaders: map[string]*term{}}
	p.aliases = ast.Renamed(mapped(sources, func(s *source) string { return strings.ToLower(s.table.Name) }), nil)
	p.canon = newCanon(sources, classesOf(joins, newCanon(sources, nil)))
	for _, cond := range joins {
		if equatesColumns(cond) {
			p.leaders[p.canon.column(cond.args[0])], p.leaders[p.canon.column(cond.args[1])] = cond.args[0], cond.args[1]
		}
	}
	return p
}

func (p *shapePrinter) column(t *term) ast.Expr {
	return path(p.aliases[slices.Index(p.sources, t.source)], t.source.columns[t.index])
}

// expr writes a term of the joined rows.
func (p *shapePrinter) expr(t *term) ast.Expr {
	switch {
	case t.kind == column:
		return p.column(cmp.Or(p.leaders[p.canon.term(t)], t))
	case t.part != "":
		return call("date_part", text(t.part), p.expr(t.args[len(t.args)-1]))
	case len(t.args) == 2 && flipped[t.operator()] != "" && !t.args[0].has(hasColumn) && t.args[1].has(hasColumn):
		return op(flipped[t.operator()], p.expr(t.args[1]), p.expr(t.args[0]))
	default:
		return withOperands(t.node, mapped(t.args, p.expr))
	}
}

// on writes the conditions of a join.
func (p *shapePrinter) on(conds []*term) ast.Expr {
	written := mapped(conds, func(t *term) ast.Expr {
		p.unfit = p.unfit || t.has(hasClock|hasSubquery)
		return spell(t, p.column)
	})
	return cmp.Or[ast.Expr](connect("and", written), &ast.Literal{Kind: ast.Bool, Value: "true"})
}

// from writes the joins of r, and returns those of its conditions that they leave over.
func (p *shapePrinter) from(r region) (from ast.Table, rest []*term) {
	type input struct {
		table   ast.Table
		sources []*source
		// on is set for the right side of a left join.
		on   []*term
		left bool
	}
	var inputs []input
	for _, s := range r.sources {
		ref := &ast.TableRef{Name: s.table}
		if name := p.aliases[slices.Index(p.sources, s)]; !ast.SameName(name, s.table.Name) {
			ref.Alias.Name = name
		}
		inputs = append(inputs, input{table: ref, sources: []*source{s}})
	}
	for _, full := range r.fulls {
		left, leftRest := p.from(full.sides[0])
		right, rightRest := p.from(full.sides[1])
		p.unfit = p.unfit || len(leftRest)+len(rightRest) > 0
		inputs = append(inputs, input{table: &ast.Join{Kind: ast.Full, Left: left, Right: right, On: p.on(full.on)},
			sources: region{fulls: []fullJoin{full}}.allSources()})
	}
	for _, left := range r.lefts {
		table, on := p.from(left)
		inputs = append(inputs, input{table, left.allSources(), on, true})
	}

	// Each step takes an input that a condition ties to those before it, if there is one.
	from, rest = inputs[0].table, slices.Clone(r.conds)
	joined := inputs[0].sources
	for inputs = inputs[1:]; len(inputs) > 0; {
		ready := func(in input) func(*term) bool {
			return func(t *term) bool {
				return every(t.sources(), func(s *source) bool { return slices.Contains(joined, s) || slices.Contains(in.sources, s) })
			}
		}
		at := max(0, slices.IndexFunc(inputs, func(in input) bool {
			return in.left && every(in.on, ready(in)) || !in.left && slices.ContainsFunc(rest, ready(in))
		}))
		in := inputs[at]
		join := &ast.Join{Kind: ast.Left, Left: from, Right: in.table}
		if !in.left {
			in.on = slices.DeleteFunc(slices.Clone(rest), func(t *term) bool { return !ready(in)(t) })
			join.Kind, rest = ast.Inner, slices.DeleteFunc(rest, ready(in))
		}
		if in.left || len(in.on) > 0 {
			join.On = p.on(in.on)
		} else {
			join.Kind = ast.Cross
		}
		from, joined, inputs = join, slices.Concat(joined, in.sources), slices.Delete(inputs, at, at+1)
	}
	return from, rest
}
