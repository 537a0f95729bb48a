package planner

import (
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/fault"
)

// scope lists the columns that a FROM clause offers, in the order of *.
type scope []scopeColumn

type scopeColumn struct {
	table ast.TableName
	name  string
	// qualified is what table.name stands for, and bare what name alone does. They
	// differ only under USING, which leaves bare nil for the second of a pair.
	qualified, bare expr.Expr
	// hidden keeps the column out of * and NATURAL.
	hidden bool
}

// belongsTo reports whether qualifier, which is not empty, names c's table.
func (c *scopeColumn) belongsTo(qualifier []ast.Ident) bool {
	path := []string{c.table.Catalog, c.table.Schema, c.table.Name}
	return len(qualifier) <= len(path) && slices.EqualFunc(qualifier, path[len(path)-len(qualifier):],
		func(written ast.Ident, name string) bool { return ast.SameName(written.Name, name) })
}

// value returns what c stands for under a qualifier, or nil if it is not in reach.
func (c *scopeColumn) value(qualifier []ast.Ident) expr.Expr {
	switch {
	case len(qualifier) == 0:
		return c.bare
	case c.belongsTo(qualifier):
		return c.qualified
	default:
		return nil
	}
}

func (s scope) hasTable(name []ast.Ident) bool {
	return slices.ContainsFunc(s, func(c scopeColumn) bool { return c.belongsTo(name) })
}

// find returns the columns that a name of one or more parts could mean.
func (s scope) find(parts []ast.Ident) []*scopeColumn {
	qualifier, name := parts[:len(parts)-1], parts[len(parts)-1]
	var found []*scopeColumn
	for i := range s {
		if c := &s[i]; ast.SameName(c.name, name.Name) && c.value(qualifier) != nil {
			found = append(found, c)
		}
	}
	return found
}

// one returns the column that a name means. The extra names are only suggestions.
func (b *binder) one(s scope, parts []ast.Ident, extra ...string) (*scopeColumn, error) {
	qualifier, name := parts[:len(parts)-1], parts[len(parts)-1]
	found := s.find(parts)
	if len(found) == 1 {
		return found[0], nil
	}
	if len(found) > 1 {
		return nil, b.errorAt(parts[0].Pos, fault.AmbiguousColumn, "column %q is ambiguous", dotted(parts)).
			WithHint("Name its table, as in %s or %s.", found[0].path(), found[1].path())
	}
	var candidates []string
	for i := range s {
		if s[i].value(qualifier) != nil && !s[i].hidden {
			candidates = append(candidates, s[i].name)
		}
	}
	if len(qualifier) > 0 && len(candidates) == 0 {
		return nil, b.unknownTable(s, qualifier)
	}
	return nil, suggest(b.errorAt(name.Pos, fault.UndefinedColumn, "column %q does not exist", dotted(parts)),
		name.Name, slices.Concat(candidates, extra), listing("columns", candidates))
}

func (c *scopeColumn) path() string {
	if c.table.Name == "" {
		return ast.FormatName(c.name)
	}
	return ast.FormatName(c.table.Name) + "." + ast.FormatName(c.name)
}

func (b *binder) unknownTable(s scope, qualifier []ast.Ident) error {
	var tables []string
	for _, c := range s {
		if c.table.Name != "" && !slices.Contains(tables, c.table.Name) {
			tables = append(tables, c.table.Name)
		}
	}
	return suggest(b.errorAt(qualifier[0].Pos, fault.UndefinedColumn, "there is no table %q in FROM", dotted(qualifier)),
		qualifier[len(qualifier)-1].Name, tables, listing("tables", tables))
}

// listing is the hint for a name that is near none of those in scope.
func listing(what string, names []string) string {
	const most = 12
	switch {
	case len(names) == 0:
		return "Name a table in FROM."
	case len(names) > most:
		names = append(slices.Clone(names[:most]), "and more")
	}
	return "The " + what + " here are: " + strings.Join(names, ", ") + "."
}

func (b *binder) expandStar(star *ast.Star, s scope) ([]selectItem, error) {
	var items []selectItem
	for i := range s {
		if e := s[i].value(star.Qualifier); e != nil && !s[i].hidden {
			items = append(items, selectItem{name: s[i].name, pos: star.Pos, column: e})
		}
	}
	switch {
	case len(items) > 0:
		return items, nil
	case len(star.Qualifier) == 0:
		return nil, unsupported("* without a table")
	case len(s.find(star.Qualifier)) > 0:
		return nil, unsupported("the expansion %s.*", dotted(star.Qualifier))
	default:
		return nil, b.unknownTable(s, star.Qualifier)
	}
}

func dotted(parts []ast.Ident) string {
	names := make([]string, len(parts))
	for i, p := range parts {
		names[i] = p.Name
	}
	return strings.Join(names, ".")
}
