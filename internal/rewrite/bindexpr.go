package rewrite

import (
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/vector"
)

// clause is the place where an expression stands, which settles what its names mean.
type clause struct {
	*binder
	setting
	from scope
	// items are the select items in reach, and written all of them.
	items   []item
	written []ast.SelectItem
	// having is the block, if this is its HAVING and no aggregate's argument.
	having *block
	byAll  bool
}

// enclosing is a clause as its subquery sees it.
type enclosing struct {
	clause
	// mentions counts the subquery's names that lead here or further out.
	mentions int
}

func (c clause) conditions(e ast.Expr) []*term {
	t := c.bind(e)
	if t.has(hasAggregate | hasWindow) {
		c.fail("filters rows by an aggregate or a window function")
	}
	return slices.DeleteFunc(t.split("and"), (*term).isTrue)
}

func (c clause) bind(e ast.Expr) *term {
	if c.spend(1); c.failed() {
		return c.fail("")
	}
	switch n := e.(type) {
	case *ast.Column:
		return c.name(n)
	case *ast.Call:
		return c.call(n)
	case *ast.Subquery:
		return c.subquery(n, n.Select)
	case *ast.Exists:
		return c.subquery(n, n.Select)
	case *ast.Quantified:
		return c.subquery(n, n.Select)
	case *ast.Star, *ast.Grouping:
		return c.fail("has %s inside an expression", ast.Format(n))
	case *ast.Case:
		if last, ok := n.Else.(*ast.Literal); ok && last.Kind == ast.Null {
			e = &ast.Case{At: n.At, Operand: n.Operand, Whens: n.Whens}
		}
	}
	return c.apply(scalar, e)
}

// apply binds the operands of e, and makes a term of them.
func (c clause) apply(k kind, e ast.Expr) *term {
	var args []*term
	size, viaAlias := 0, false
	mapOperands(e, func(operand ast.Expr) ast.Expr {
		arg := c.bind(operand)
		args, size = append(args, arg), size+arg.size
		name, isName := operand.(*ast.Column)
		viaAlias = viaAlias || arg.viaAlias || isName && c.alias(name.Parts[0].Name) == arg && len(c.from.find(name.Parts)) == 0
		return operand
	})
	if c.spend(size / 32); size > maxTermSize || c.failed() {
		return c.fail("is too large to compare")
	}
	t := newTerm(k, e, args...)
	t.viaAlias = viaAlias
	return t
}

// alias returns the last select item in reach that has the alias, or nil.
func (c clause) alias(name string) *term {
	for _, it := range slices.Backward(c.items) {
		if it.aliased && ast.SameName(it.name, name) {
			return it.term
		}
	}
	return nil
}

func (c clause) name(n *ast.Column) *term {
	var alias *term
	if len(n.Parts) == 1 {
		alias = c.alias(n.Parts[0].Name)
	}
	// The longest beginning that names a column does, and the rest is a path into it.
	for end := len(n.Parts); end > 0; end-- {
		found := c.from.find(n.Parts[:end])
		if len(found) == 0 {
			continue
		}
		t := found[0].value(n.Parts[:end-1])
		if len(found) > 1 || end < len(n.Parts) && t.kindOfValue() != vector.Struct && t.kindOfValue() != vector.Variant {
			return c.fail("has the name %s, which is not one column", ast.Format(n))
		}
		for _, member := range n.Parts[end:] {
			t = newTerm(scalar, &ast.Part{Of: hole, Member: member}, t)
		}
		if alias != nil && c.having != nil {
			return c.inHaving(t, alias)
		}
		return t
	}
	if alias != nil && !c.from.hasTable(n.Parts[0]) {
		return alias
	}
	return c.outerName(n)
}

// outerName binds a name that is none of the block's columns.
func (c clause) outerName(n *ast.Column) *term {
	// Hidden columns, whole rows and later aliases are the block's own too.
	first := n.Parts[0].Name
	own := strings.HasPrefix(first, "_") || ast.SameName(first, "rowid") || slices.ContainsFunc(n.Parts, c.from.hasTable) || c.hasAlias(first)
	switch {
	case !own && c.outer != nil && !c.outer.hasAlias(first):
		c.outer.mentions++
		return c.outer.name(n)
	case !own && c.open:
		return &term{kind: free, traits: hasFree, node: n, size: 1}
	default:
		return c.fail("reads %s, which is not a plain column of its tables", ast.Format(n))
	}
}

func (c clause) hasAlias(name string) bool {
	return slices.ContainsFunc(c.written, func(it ast.SelectItem) bool { return ast.SameName(it.Alias.Name, name) })
}

func (c clause) call(n *ast.Call) *term {
	switch name := strings.ToUpper(n.Name); {
	case n.Over != nil:
		return c.apply(window, n)
	case n.Name == "grouping" || n.Name == "grouping_id":
		return c.apply(groupingCall, n)
	case isAggregate(n.Name):
		return c.aggregate(n)
	case expr.IsClock(n.Name):
		c.readsClock = true
	case expr.IsVolatile(n.Name):
		return c.fail("calls %s, whose value does not follow from its arguments", name)
	case !pureScalars[n.Name] || n.Star || n.Distinct || n.Filter != nil || len(n.OrderBy) > 0:
		return c.fail("calls %s, which is not known to give the same value every time", name)
	}
	return c.apply(scalar, n)
}

func (c clause) aggregate(written *ast.Call) *term {
	n := *written
	fn := expr.AggregateNamed(n.Name)
	if rollsUp(fn) && len(n.OrderBy) == 0 && (n.Star && fn == expr.Count || len(n.Args) == 1) {
		n.Distinct = n.Distinct && fn != expr.Min && fn != expr.Max
		// These skip NULLs, so a row that fails the FILTER need only become one.
		if n.Filter != nil {
			value := number(1)
			if !n.Star {
				value = n.Args[0]
			}
			n.Args, n.Star, n.Filter = []ast.Expr{&ast.Case{Whens: []ast.When{{Cond: n.Filter, Then: value}}}}, false, nil
		}
	}
	// An aggregate of outer columns would belong to the outer query.
	c.outer, c.open, c.having = nil, false, nil
	t := c.apply(aggregate, &n)
	if slices.ContainsFunc(t.args, func(arg *term) bool { return arg.has(hasAggregate | hasWindow) }) {
		return c.fail("has an aggregate inside another")
	}
	if t.plainAggregate() == expr.Count && len(t.args) == 1 && t.args[0].constant() != nil && !t.args[0].constant().IsNull() {
		return countAll
	}
	return t
}

var countAll = newTerm(aggregate, &ast.Call{Name: "count", Star: true})

func (c clause) subquery(n ast.Expr, s *ast.Select) *term {
	here := &enclosing{clause: c}
	here.open = false
	inner := c.query(s, setting{ctes: c.ctes, outer: here})
	t := c.apply(subquery, n)
	if c.failed() {
		return t
	}
	t.inner = &nested{inner, c.ctes, here.mentions > 0}
	if t.inner.correlated {
		t.traits |= hasColumn
	}
	if t.typed = expr.Col(0, boolean); t.head() == "select" {
		t.typed = variable(inner.outputs[0].typed)
	}
	return t
}
