package rewrite

import (
	"slices"

	"github.com/mvd/mvd/internal/ast"
)

// scope lists the columns that a FROM clause offers, in the order of *.
type scope []scopeColumn

type scopeColumn struct {
	table *ast.TableName
	name  string
	// qualified is what table.name means, and bare what name alone does, which
	// USING may change or take away.
	qualified, bare *term
}

// cte is a WITH query in reach. Those in outer are the ones that it sees.
type cte struct {
	*ast.CTE
	outer *cte
}

func (w *cte) extended(with []*ast.CTE) *cte {
	for _, next := range with {
		w = &cte{next, w}
	}
	return w
}

// find returns the WITH query that a name in FROM means, or nil.
func (w *cte) find(name ast.TableName) *cte {
	for ; w != nil && name.Schema == ""; w = w.outer {
		if ast.SameName(w.Name.Name, name.Name) {
			return w
		}
	}
	return nil
}

// value returns what c means under a qualifier, or nil if it is out of reach.
func (c *scopeColumn) value(qualifier []ast.Ident) *term {
	if len(qualifier) == 0 {
		return c.bare
	}
	names := []string{ast.Database, c.table.Schema, c.table.Name}
	if len(qualifier) > len(names) || !slices.EqualFunc(qualifier, names[len(names)-len(qualifier):],
		func(written ast.Ident, name string) bool { return ast.SameName(written.Name, name) }) {
		return nil
	}
	return c.qualified
}

// find returns the columns that a name could mean.
func (s scope) find(parts []ast.Ident) (found []*scopeColumn) {
	last := len(parts) - 1
	for i := range s {
		if c := &s[i]; ast.SameName(c.name, parts[last].Name) && c.value(parts[:last]) != nil {
			found = append(found, c)
		}
	}
	return found
}

func (s scope) hasTable(name ast.Ident) bool {
	return slices.ContainsFunc(s, func(c scopeColumn) bool { return ast.SameName(c.table.Name, name.Name) })
}
