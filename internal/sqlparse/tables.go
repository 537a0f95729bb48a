package sqlparse

import (
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
)

var fromEnds = slices.Concat(coreKeywords, tailKeywords, setOperators, []string{"select"})

// resolveQuery gathers each table's name in a query into one term. ctes holds
// the keys of the WITH queries in scope. If named is set, the query's column
// names can be seen from outside, and unnamed columns get theirs.
func (p *parser) resolveQuery(ts terms, ctes []string, named bool) terms {
	var out terms
	if ts.at(0).Is("with") {
		var end int
		end, ctes = p.resolveWith(ts, ctes)
		out, ts = slices.Clone(ts[:end]), ts[end:]
	}
	if t := ts.at(0); t.Is("insert", "update", "delete", "merge") {
		p.refuseWrite(t.Token, strings.ToUpper(t.Text))
	}
	for i := 0; i < len(ts); i++ {
		t := ts[i]
		switch {
		case t.Is("into"):
			p.refuseWrite(t.Token, "SELECT INTO")
		case t.Is("table"):
			out = append(out, word("SELECT", t.Pos), word("*", t.Pos))
			t = word("FROM", t.Pos)
			fallthrough
		case t.Is("from") && ts.find(i, "from") == i:
			end := ts.find(i+1, fromEnds...)
			out = append(append(out, t), p.resolveFrom(ts[i+1:end], ctes)...)
			i = end - 1
		case isSubquery(t) && (i == 0 || ts[i-1].Is(setOperators...) || ts.at(i-2).Is(setOperators...)):
			t.Inner = p.resolveQuery(t.Inner, ctes, named)
			out = append(out, t)
		default:
			out = append(out, p.resolveExpr(t, ctes))
		}
	}
	if named {
		return nameColumns(out)
	}
	return out
}

// resolveWith resolves the WITH clause that ts begins with, in place, and
// returns its end and the names then in scope.
func (p *parser) resolveWith(ts terms, ctes []string) (end int, scope []string) {
	scope = slices.Clone(ctes)
	recursive := ts.has(1, "recursive")
	for end = 1; ; end++ {
		if recursive && end == 1 {
			end++
		}
		name, body := ts.at(end), ts.find(end, "as")+1
		for ts.at(body).Is("not", "materialized") {
			body++
		}
		if !name.IsName() || !ts.at(body).Is("(") {
			p.Fail(ts[min(end, len(ts)-1)].Pos, fault.Syntax, "syntax error in the WITH clause").
				Hint = "Write WITH name AS (SELECT ...), and commas only between such queries."
			return len(ts), scope
		}
		inner := scope
		scope = append(scope, ast.FoldName(name.Value))
		if recursive {
			inner = scope
		}
		ts[end].Call = false
		ts[body].Inner = p.resolveQuery(ts[body].Inner, inner, true)
		if end = body + 1; !ts.at(end).Is(",") {
			return end, scope
		}
	}
}

// resolveExpr resolves the subqueries in a term of an expression.
func (p *parser) resolveExpr(t ast.Term, ctes []string) ast.Term {
	if isSubquery(t) {
		t.Inner = p.resolveQuery(t.Inner, ctes, false)
		return t
	}
	for i := range t.Inner {
		t.Inner[i] = p.resolveExpr(t.Inner[i], ctes)
	}
	return t
}

// resolveFrom resolves a FROM clause, or a join in parentheses.
func (p *parser) resolveFrom(ts terms, ctes []string) terms {
	var out terms
	for i := 0; i < len(ts); i++ {
		t := ts[i]
		prefixed := ts.at(i - 1).Is(":") // DuckDB's "alias: table"
		end := ts.pathEnd(i)
		switch startsTable := i == 0 || prefixed || ts[i-1].Is(",", "join", "lateral"); {
		case !startsTable:
			t.Call = t.Call && !ts[i-1].IsIdentifier() && !ts[i-1].Is("(")
			t = p.resolveExpr(t, ctes)
		case isSubquery(t):
			t.Inner = p.resolveQuery(t.Inner, ctes, true)
		case t.Is("("):
			t.Inner = p.resolveFrom(t.Inner, ctes)
		case !t.IsIdentifier(), ts.at(end).Is("(", ":"), end == i+1 && slices.Contains(ctes, ast.FoldName(t.Value)):
		default:
			t = p.tableTerm(ts[i:end])
			t.Aliased = prefixed || ts.at(end).Is("as") || ts.at(end).IsIdentifier()
			if end < len(ts) && !ts[end].Is(",") {
				ts[end].Tight = false
			}
			i = end - 1
		}
		out = append(out, t)
	}
	return out
}

// tableTerm gathers a dotted name into one term.
func (p *parser) tableTerm(path terms) ast.Term {
	t, parts := path[0], path.path()
	t.Table, t.Tight = &ast.TableName{Pos: t.Pos}, false
	if pending := path[len(path)-1].Table; pending != nil {
		t.Table.Ref = pending.Ref
	}
	if len(parts) > 3 {
		p.Fail(t.Pos, fault.Syntax, "a table's name has at most three parts").Hint = "Write schema.table."
		return t
	}
	fields := []*string{&t.Table.Catalog, &t.Table.Schema, &t.Table.Name}[3-len(parts):]
	for i, part := range parts {
		*fields[i] = part.Name
	}
	for _, rest := range path[1:] {
		t.Text += rest.Text
	}
	return t
}
