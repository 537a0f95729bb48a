package planner

import (
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/vector"
)

// clause is the place where an expression stands, which settles what its names mean.
type clause struct {
	*binder
	name string // for messages
	from scope
	// aliases are the select items in reach. A column of the same name wins.
	aliases []selectItem
	// groups is set after GROUP BY, where only keys and aggregates are in reach.
	groups *aggregation
	// having is the block whose HAVING this is, outside the items that its aliases stand for.
	having *ast.Core
	// ctes are the WITH queries that a subquery can read.
	ctes *cte
	// host is set in the clauses that may have subqueries.
	host *host
	// keyed is the host of GROUP BY, once that is bound.
	keyed *host
	// windows is set in the clauses that may have window functions.
	windows *windowing
}

func (c clause) conditions(n ast.Expr) ([]condition, error) {
	e, err := c.bind(n)
	if err != nil {
		return nil, err
	}
	if e, err = typed(expr.Condition(e)); err != nil {
		return nil, err
	}
	return conditionsOf(e), nil
}

// item binds select item i, which sees the aliases before it.
func (c clause) item(i int) (expr.Expr, error) {
	item := c.aliases[i]
	c.aliases, c.having = c.aliases[:i], nil
	switch {
	case item.expr != nil:
		return c.bind(item.expr)
	case c.groups == nil:
		return item.column, nil
	}
	if key := c.groups.findKey(item.column); key != nil {
		return key, nil
	}
	return nil, c.ungrouped(item.pos, item.name)
}

// alias returns the position of the last select item of a name, or −1.
func (c clause) alias(col *ast.Column) int {
	for i, item := range slices.Backward(c.aliases) {
		if len(col.Parts) == 1 && item.expr != nil && ast.SameName(item.name, col.Parts[0].Name) {
			return i
		}
	}
	return -1
}

func (c clause) bind(n ast.Expr) (expr.Expr, error) {
	if c.terms++; c.terms > maxTerms {
		return nil, unsupported("expressions of more than %d terms", maxTerms)
	}
	if c.groups != nil && c.couldBeKey(n) && !c.prefersAlias(n) {
		if e, err := c.asKey(n); e != nil || err != nil {
			return e, err
		}
	}
	switch n := n.(type) {
	case *ast.Literal:
		return literal(n)
	case *ast.Column:
		return c.column(n)
	case *ast.Part:
		return c.part(n)
	case *ast.Op:
		return c.apply(n.Name, n.Args)
	case *ast.Call:
		return c.call(n)
	case *ast.Case:
		return c.caseWhen(n)
	case *ast.Cast:
		return c.cast(n)
	case *ast.Interval:
		return c.interval(n)
	case *ast.Subquery:
		return c.subquery("a scalar subquery", n, func(c clause) (expr.Expr, error) { return c.scalar(n.Select) })
	case *ast.Exists:
		return c.subquery("an EXISTS subquery", n, func(c clause) (expr.Expr, error) { return c.exists(n.Select) })
	case *ast.Quantified:
		return c.subquery("a subquery under IN, ANY or ALL", n, func(c clause) (expr.Expr, error) { return c.quantified(n) })
	case *ast.Grouping:
		return nil, unsupported("%s", n.Kind)
	default:
		return nil, unsupported("the expression %s", ast.Format(n))
	}
}

func (c clause) bindAll(nodes []ast.Expr) ([]expr.Expr, error) {
	exprs := make([]expr.Expr, len(nodes))
	for i, n := range nodes {
		if n == nil {
			continue
		}
		var err error
		if exprs[i], err = c.bind(n); err != nil {
			return nil, err
		}
	}
	return exprs, nil
}

func literal(n *ast.Literal) (expr.Expr, error) {
	switch n.Kind {
	case ast.Bool:
		return expr.Bool(n.Value == "true"), nil
	case ast.Number:
		return typed(expr.Number(n.Value))
	case ast.String:
		return expr.String(n.Value), nil
	default:
		return expr.Null(vector.Of(vector.Null)), nil
	}
}

func (c clause) column(n *ast.Column) (expr.Expr, error) {
	exists := len(c.from.find(n.Parts)) > 0
	// After GROUP BY, a column that is not a key is out of reach, and an alias may stand in.
	if i := c.alias(n); i >= 0 && (!exists || c.groups != nil) {
		return c.item(i)
	}
	if !exists {
		// The longest beginning that names a column does, and the rest is a path into it.
		for end := len(n.Parts) - 1; end > 0; end-- {
			head := &ast.Column{At: n.At, Parts: n.Parts[:end]}
			if found := c.from.find(head.Parts); len(found) > 0 && found[0].qualified.Type().Kind >= vector.Struct {
				return c.part(&ast.Part{At: n.At, Of: &ast.Column{At: n.At, Parts: n.Parts[:len(n.Parts)-1]}, Member: n.Parts[len(n.Parts)-1]})
			} else if i := c.alias(head); len(found) == 0 && i >= 0 && !c.from.hasTable(head.Parts) {
				return nil, unsupported("a field of the alias %s", dotted(head.Parts))
			}
		}
		if c.from.hasTable(n.Parts) {
			return nil, unsupported("the whole row %s as a value", dotted(n.Parts))
		}
		if !c.knows(n) && c.enclosing.knows(n) {
			return c.enclosing.bind(n)
		}
	}
	var aliases []string
	for _, item := range c.aliases {
		if _, isColumn := item.expr.(*ast.Column); !isColumn {
			aliases = append(aliases, item.name)
		}
	}
	found, err := c.one(c.from, n.Parts, aliases...)
	switch {
	case err != nil:
		return nil, err
	case c.groups != nil:
		return nil, c.ungrouped(n.Pos, dotted(n.Parts))
	default:
		return found.value(n.Parts[:len(n.Parts)-1]), nil
	}
}

// part binds a member of a struct, or a subscript of a struct, list or map.
func (c clause) part(n *ast.Part) (expr.Expr, error) {
	whole, err := c.bind(n.Of)
	if err != nil {
		return nil, err
	}
	var index expr.Expr = expr.String(n.Member.Name)
	if n.Index != nil {
		if index, err = c.bind(n.Index); err != nil {
			return nil, err
		}
	}
	switch kind := whole.Type().Kind; {
	case kind == vector.Struct:
		return typed(expr.Call("struct_extract", whole, index))
	case kind == vector.Map, kind == vector.List && n.Index != nil:
		return typed(expr.Call("array_extract", whole, index))
	default:
		return nil, unsupported("a part of a value of the type %s", whole.Type())
	}
}

func (c clause) call(n *ast.Call) (expr.Expr, error) {
	name := strings.ToUpper(n.Name)
	switch {
	case n.Over != nil:
		return c.window(n)
	case isAggregate(n) && c.enclosing != nil:
		return c.ownAggregate(n)
	case isAggregate(n):
		return c.groupAggregate(n)
	case n.Distinct || n.Star || n.Filter != nil || len(n.OrderBy) > 0 || n.IgnoreNulls:
		return nil, unsupported("the aggregate %s", name)
	default:
		return c.apply(n.Name, n.Args)
	}
}

func (c clause) groupAggregate(n *ast.Call) (expr.Expr, error) {
	if c.groups == nil {
		return nil, c.errorAt(n.Pos, fault.Grouping, "the aggregate %s is not allowed in %s", strings.ToUpper(n.Name), c.name).
			WithHint("Test an aggregate in HAVING, or compute it in a subquery in FROM.")
	}
	known := len(c.groups.calls)
	e, err := c.aggregate(n)
	if len(c.groups.calls) == known+1 {
		c.groups.calls[known].written = n
	}
	return e, err
}

func (c clause) caseWhen(n *ast.Case) (expr.Expr, error) {
	parts := []ast.Expr{n.Operand, n.Else}
	for _, w := range n.Whens {
		parts = append(parts, w.Cond, w.Then)
	}
	bound, err := c.bindAll(parts)
	if err != nil {
		return nil, err
	}
	var whens []expr.When
	for pair := range slices.Chunk(bound[2:], 2) {
		whens = append(whens, expr.When{Cond: pair[0], Then: pair[1]})
	}
	return typed(expr.Case(bound[0], whens, bound[1]))
}
