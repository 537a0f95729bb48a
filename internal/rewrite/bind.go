package rewrite

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/mvd/mvd/internal/ast"
)

// A WITH query or an alias is bound afresh at each mention, so a short query
// can stand for a huge one. Past these limits it is left as it is.
const (
	maxWork     = 100_000
	maxTermSize = 20_000
	blockCost   = 20
)

// binder turns a tree into blocks. After its first failure, its results mean nothing.
type binder struct {
	tables Tables
	// work counts the terms made for one query, by all its binders.
	work *int
	// failure says, after "it" or "the query", why there is no normal form.
	failure    string
	readsClock bool
}

// setting is what a block sees around it.
type setting struct {
	ctes *cte
	// outer is the clause that the block is a subquery in, if that is being bound too.
	outer *enclosing
	// open lets a name that the block lacks stand for a column of some query around it.
	open bool
}

func (b *binder) failed() bool { return b.failure != "" }

// fail returns a term to go on with.
func (b *binder) fail(format string, args ...any) *term {
	if !b.failed() {
		b.failure = fmt.Sprintf(format, args...)
	}
	return newTerm(scalar, hole)
}

func (b *binder) spend(work int) {
	if *b.work += work; *b.work > maxWork {
		b.fail("is too large to compare")
	}
}

func (b *binder) query(s *ast.Select, around setting) *block {
	if b.spend(blockCost); b.failed() {
		return &block{}
	}
	around.ctes = around.ctes.extended(s.With)
	var q *block
	switch body := s.Body.(type) {
	case *ast.Core:
		q = b.core(body, s.OrderBy, around)
	case *ast.Select:
		if len(s.OrderBy) > 0 || s.Limit != nil || s.Offset != nil {
			b.fail("sorts or limits a query in parentheses")
		}
		return b.query(body, around)
	default:
		src, columns := b.combined(body, around.ctes)
		q = &block{sources: []*source{src}, from: region{sources: []*source{src}}, ctes: around.ctes}
		c := clause{binder: b}
		for i := range columns {
			columns[i].origin = &columns[i]
			c.items = append(c.items, item{output: output{src.columns[i], &columns[i]}})
			q.outputs = append(q.outputs, c.items[i].output)
		}
		q.order = c.orderBy(s.OrderBy)
	}
	q.limit, q.offset = b.rowCount(s.Limit), b.rowCount(s.Offset)
	return q
}

// rowCount binds a LIMIT or an OFFSET, which may be nil.
func (b *binder) rowCount(e ast.Expr) *term {
	if e == nil {
		return nil
	}
	t := clause{binder: b}.bind(e)
	if t.traits != 0 {
		b.fail("has a LIMIT or OFFSET that is no constant")
	}
	return t
}

func (b *binder) core(core *ast.Core, orderBy []ast.OrderItem, around setting) *block {
	q := &block{ctes: around.ctes, distinct: core.Distinct}
	c := clause{binder: b, setting: around, written: core.Items}
	if q.from, c.from = b.from(core.From, around.ctes, false); b.failed() {
		return q
	}
	q.sources = q.from.allSources()
	for _, written := range core.Items {
		c.items = append(c.items, c.selectItem(written)...)
	}
	q.outputs = mapped(c.items, func(it item) output { return it.output })
	if core.Where != nil {
		q.from.conds = append(slices.Clip(q.from.conds), c.conditions(core.Where)...)
	}
	if core.Qualify != nil {
		q.qualify = c.bind(core.Qualify)
	}
	q.order = c.orderBy(orderBy)
	if !b.failed() {
		c.group(q, core)
	}
	if q.qualify != nil && !q.has(hasWindow) {
		b.fail("has QUALIFY without a window function")
	}
	if q.distinct && !every(q.order, func(k sortKey) bool { return q.position(k.term) >= 0 }) {
		b.fail("sorts by a value that its DISTINCT leaves out")
	}
	return q
}

// position returns the place of t among the outputs, or -1.
func (b *block) position(t *term) int {
	return slices.IndexFunc(b.outputs, func(o output) bool { return same(o.term, t) })
}

// item is an entry of a select list, with stars expanded.
type item struct {
	output
	aliased bool
}

func (c clause) selectItem(written ast.SelectItem) (items []item) {
	if star, ok := written.Expr.(*ast.Star); ok {
		for i := range c.from {
			if t := c.from[i].value(star.Qualifier); t != nil {
				items = append(items, item{output: output{c.from[i].name, t}})
			}
		}
		if len(items) == 0 {
			c.fail("has %s, which is not the columns of a table", ast.Format(star))
		}
		return items
	}
	name := written.Alias.Name
	if col, ok := written.Expr.(*ast.Column); ok && name == "" {
		// A column keeps the case that its table gives it.
		if name = col.Parts[len(col.Parts)-1].Name; len(c.from.find(col.Parts)) == 1 {
			name = c.from.find(col.Parts)[0].name
		}
	}
	return []item{{output{name, c.bind(written.Expr)}, written.Alias.Name != ""}}
}

// ordinal returns the select item that a literal numbers, or nil if e is no literal.
func (c clause) ordinal(e ast.Expr) *term {
	literal, ok := e.(*ast.Literal)
	if !ok {
		return nil
	}
	n, err := strconv.Atoi(literal.Value)
	if err != nil || literal.Kind != ast.Number || n < 1 || n > len(c.items) {
		return c.fail("groups or sorts by %s, which is no position in its select list", ast.Format(e))
	}
	return c.items[n-1].term
}

func (c clause) orderBy(items []ast.OrderItem) []sortKey {
	return mapped(items, func(it ast.OrderItem) sortKey {
		t := c.ordinal(it.Expr)
		if col, ok := it.Expr.(*ast.Column); ok && len(col.Parts) == 1 {
			t = c.sortedItem(col.Parts[0].Name)
		}
		if t == nil {
			t = c.bind(it.Expr)
		}
		return sortKey{t, it.Desc, it.NullsFirst}
	})
}

// sortedItem returns the item that a bare name in ORDER BY means, or nil: the
// last with that alias, or else the column of that name.
func (c clause) sortedItem(name string) (found *term) {
	if t := c.alias(name); t != nil {
		return t
	}
	for _, it := range c.items {
		if ast.SameName(it.name, name) {
			if found != nil && !same(found, it.term) {
				return c.fail("sorts by %s, which names several columns", name)
			}
			found = it.term
		}
	}
	return found
}
