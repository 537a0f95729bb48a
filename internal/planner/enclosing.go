package planner

import (
	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
)

// enclosing is a clause around the query that is being bound, or the tables
// before it in FROM. A name that the query lacks is looked for there, and stands
// for the outer column's own id until the query is decorrelated.
type enclosing struct {
	clause clause
	outer  *enclosing
	// mentions counts the names that were found in the clause or beyond it.
	mentions int
}

// enclose puts c's names in reach of the queries that are bound until leave is called.
func (c clause) enclose() (e *enclosing, leave func()) {
	e = &enclosing{clause: c, outer: c.enclosing}
	c.enclosing = e
	return e, func() { c.enclosing = e.outer }
}

// bind binds n as the enclosing clause would.
func (e *enclosing) bind(n ast.Expr) (expr.Expr, error) {
	c := e.clause
	if col, ok := n.(*ast.Column); !ok || c.alias(col) < 0 || len(c.from.find(col.Parts)) > 0 {
		c.aliases = nil
	} else if e.outer.knows(col) {
		return nil, unsupported("the name %s, both an alias and a column of outer queries", dotted(col.Parts))
	}
	inner := c.enclosing
	defer func() { c.enclosing = inner }()
	c.enclosing = e.outer
	e.mentions++
	return c.bind(n)
}

// knows reports whether e, which may be nil, or a clause around it has the name col.
func (e *enclosing) knows(col *ast.Column) bool {
	return e != nil && (e.clause.knows(col) || e.outer.knows(col))
}

// knows reports whether col is a column, an alias or a table of c, or a path into a column.
func (c clause) knows(col *ast.Column) bool {
	for end := 1; end <= len(col.Parts); end++ {
		if len(c.from.find(col.Parts[:end])) > 0 {
			return true
		}
	}
	return c.alias(col) >= 0 || c.from.hasTable(col.Parts)
}

// around returns the clauses that enclose the definition of w.
func (e *enclosing) around(w *cte) *enclosing {
	if e == nil {
		return nil
	}
	for seen := e.clause.ctes; seen != nil; seen = seen.outer {
		if seen == w {
			return e.outer.around(w)
		}
	}
	return e
}

// ownAggregate binds a call of an aggregate in a subquery. One that reads outer
// columns alone belongs to the outer query.
func (c clause) ownAggregate(n *ast.Call) (expr.Expr, error) {
	own := false
	ast.Walk(n, func(n ast.Node) bool {
		col, isColumn := n.(*ast.Column)
		own = own || isColumn && c.knows(col)
		_, isSubquery := n.(*ast.Select)
		return !isSubquery
	})
	switch {
	case own || !ast.Contains[*ast.Column](n):
		return c.groupAggregate(n)
	case c.groups == nil && !ast.Contains[*ast.Select](n):
		if c.enclosing.clause.groups == nil {
			return c.groupAggregate(n)
		}
		return c.enclosing.bind(n)
	}
	before := c.enclosing.mentions
	e, err := c.groupAggregate(n)
	if c.enclosing.mentions > before {
		return nil, unsupported("an aggregate of the outer query's columns alone")
	}
	return e, err
}
