package rewrite

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/vector"
)

// canon writes normal forms: texts that are equal only for terms of the same
// type and value, and for blocks of the same rows.
type canon struct {
	labels  map[*source]string
	classes classes
	forms   map[*term]string
	// depth counts the subqueries that are being written.
	depth int
	// inSets is set while the block that is being written has grouping sets.
	inSets bool
}

// newCanon labels each source by its position.
func newCanon(sources []*source, equal classes) *canon {
	c := &canon{labels: map[*source]string{}, classes: equal, forms: map[*term]string{}}
	c.label(sources)
	return c
}

func (c *canon) label(sources []*source) {
	for i, s := range sources {
		c.labels[s] = strings.Repeat("#", c.depth+1) + strconv.Itoa(i) + "."
	}
}

// column names a column whatever others equal it. A table's goes by its name,
// since a view may know the table with fewer columns, or in another order.
func (c *canon) column(t *term) string {
	if t.source.isTable() {
		return c.labels[t.source] + strconv.Quote(t.source.columns[t.index])
	}
	return c.labels[t.source] + strconv.Itoa(t.index)
}

func (c *canon) term(t *term) string {
	form, ok := c.forms[t]
	if !ok {
		form = c.write(t)
		c.forms[t] = form
	}
	return form
}

func applied(head string, args ...string) string { return head + "(" + strings.Join(args, ", ") + ")" }

// unordered applies head to a set.
func unordered(head string, args []string) string {
	slices.Sort(args)
	return applied(head, slices.Compact(args)...)
}

func (c *canon) write(t *term) string {
	switch {
	case t.kind == column:
		return c.classes.leader(c.column(t))
	case t.kind == groupKey && c.inSets:
		return applied("key", c.setKey(t.args[0]))
	case t.kind == groupKey:
		return c.term(t.args[0])
	case t.kind == subquery:
		return applied(t.head(), append(mapped(t.args, c.term), c.block(t.inner.block))...)
	case t.kind == aggregate && t.plainAggregate() != "":
		return applied(string(t.plainAggregate()), mapped(t.args, c.term)...)
	case t.isLiteral():
		return t.head()
	case t.constant() != nil:
		return t.typed.String()
	case t.test != nil:
		return applied("test", c.term(t.test.operand), t.test.set.String(), strconv.Itoa(int(t.test.onNull)))
	case t.operator() != "":
		return c.operation(t)
	case t.part != "":
		return applied("part "+t.part, c.term(t.args[len(t.args)-1]))
	}
	if p, ok := periodOf(t); ok && p.base != t {
		if own, _ := periodOf(p.base); own.unit == p.unit && p.base.kindOfValue() == t.kindOfValue() {
			return c.term(p.base)
		}
		return applied("start of "+unitNames[p.unit], c.term(p.base), t.valueType().String())
	}
	args := mapped(t.args, c.term)
	switch n := t.node.(type) {
	case *ast.Cast:
		if to, err := expr.ParseType(n.Type); err == nil && !n.Try {
			if t.args[0].traits != 0 && to.Equal(t.args[0].valueType()) {
				return args[0]
			}
			return applied("cast "+to.String(), args...)
		}
	case *ast.Part:
		if n.Index == nil && t.typed != nil && t.args[0].kindOfValue() == vector.Struct {
			for _, f := range t.args[0].valueType().Fields {
				if ast.SameName(f.Name, n.Member.Name) {
					return applied("member "+strconv.Quote(f.Name), args...)
				}
			}
		}
	case *ast.Call:
		if t.kind == scalar {
			return applied("call "+t.function(), args...)
		}
	}
	return applied(t.head(), args...)
}

// setKey writes a key of grouping sets, for which no equal column can stand.
func (c *canon) setKey(key *term) string {
	plain := *c
	plain.classes, plain.forms = nil, map[*term]string{}
	return plain.term(key)
}

func (c *canon) operation(t *term) string {
	name := t.operator()
	if name == "and" || name == "or" {
		return unordered(name, mapped(t.split(name), c.term))
	}
	args := mapped(t.args, c.term)
	switch name {
	case ">", ">=":
		return applied(flipped[name], args[1], args[0])
	case "=", "<>", "is distinct from":
		slices.Sort(args)
	case "+", "*":
		if every(t.args, func(arg *term) bool { return arg.valueType().IsNumeric() }) {
			slices.Sort(args)
		}
	}
	return applied(name, args...)
}

// optional writes a term that may be nil.
func (c *canon) optional(t *term) string {
	if t == nil {
		return ""
	}
	return c.term(t)
}

// joins writes r without its own conditions.
func (c *canon) joins(r region) string {
	parts := mapped(r.sources, func(s *source) string { return c.labels[s] })
	for _, left := range r.lefts {
		parts = append(parts, applied("left", c.region(left)))
	}
	for _, full := range r.fulls {
		parts = append(parts, unordered("full", append(mapped(full.sides[:], c.region), unordered("on", mapped(full.on, c.term)))))
	}
	return unordered("join", parts)
}

func (c *canon) region(r region) string {
	return c.joins(r) + unordered(" where", mapped(r.conds, c.term))
}

// groups writes the GROUP BY of b.
func (c *canon) groups(b *block) string {
	switch {
	case !b.grouped:
		return ""
	case b.sets == nil:
		return unordered("keys", mapped(b.keys, c.term))
	default:
		return applied("sets", mapped(b.groupBy(mapped(b.keys, func(key *term) ast.Expr { return text(c.setKey(key)) })),
			func(e ast.Expr) string { return ast.Format(e) })...)
	}
}

// groupBy returns the GROUP BY of b over other keys.
func (b *block) groupBy(keys []ast.Expr) []ast.Expr {
	if b.sets == nil {
		return keys
	}
	var fill func(e ast.Expr) ast.Expr
	fill = func(e ast.Expr) ast.Expr {
		if position, ok := e.(*ast.Literal); ok {
			at, _ := strconv.Atoi(position.Value)
			return keys[at]
		}
		return mapOperands(e, fill)
	}
	return mapped(b.sets, fill)
}

func (c *canon) order(keys []sortKey) string {
	return applied("order", mapped(keys, func(k sortKey) string { return fmt.Sprint(c.term(k.term), k.desc, k.nullsFirst) })...)
}

// block writes the whole of b but for the names of its columns.
func (c *canon) block(b *block) string {
	defer func(inSets bool) { c.depth, c.inSets = c.depth-1, inSets }(c.inSets)
	c.depth, c.inSets = c.depth+1, b.sets != nil
	c.label(b.sources)
	return applied("select",
		applied("from", mapped(b.sources, func(s *source) string { return strconv.Itoa(len(s.id)) + ":" + s.id })...),
		c.region(b.from), c.groups(b), unordered("having", mapped(b.having, c.term)),
		applied(strconv.FormatBool(b.distinct), mapped(b.outputs, func(o output) string { return c.term(o.term) })...),
		c.optional(b.qualify), c.order(b.order), c.optional(b.limit), c.optional(b.offset))
}
