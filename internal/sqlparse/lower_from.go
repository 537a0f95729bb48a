package sqlparse

import (
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/ast"
)

// from lowers a FROM clause. Every join becomes JOIN ... ON marker: MySQL has
// no FULL JOIN, and regroups joins that lack a condition.
func (l *lowering) from(ts terms) string {
	var out []string
	for _, part := range l.nonEmpty(ts) {
		first, rest := part.cut(joinStarts...)
		text := []string{l.table(first)}
		for len(rest) > 0 && l.why == "" {
			text = append(text, l.join(&rest))
		}
		out = append(out, strings.Join(text, " "))
	}
	return strings.Join(out, ", ")
}

// join consumes one join with its right side and condition.
func (l *lowering) join(ts *terms) string {
	j := &ast.Join{Kind: ast.Inner, Natural: ts.trim("natural")}
	for _, kind := range []ast.JoinKind{ast.Inner, ast.Cross, ast.Left, ast.Right, ast.Full} {
		if ts.trim(string(kind)) {
			j.Kind = kind
			_ = kind != ast.Inner && kind != ast.Cross && ts.trim("outer")
			break
		}
	}
	if !ts.trim("join") {
		return l.unknown(*ts)
	}
	var right terms
	right, *ts = ts.cut(joinStarts...)
	right, condition := right.cut("on", "using")
	var holes []hole
	switch {
	case j.Natural || j.Kind == ast.Cross:
		l.expectEnd(condition)
	case condition.trim("on"):
		holes = append(holes, l.exprHole(&j.On, condition))
	case len(condition) == 2 && condition.has(0, "using", "("):
		j.Using = l.names(condition[1].Inner)
	default:
		return l.giveUp("a join that its condition does not follow directly")
	}
	return "JOIN " + l.table(right) + " ON " + l.mark(j, holes...)
}

func (l *lowering) table(ts terms) string {
	lateral := isSubquery(ts.at(1)) && ts.trim("lateral")
	switch t := ts.at(0); {
	case isSubquery(t):
		return "(" + l.query(t.Inner) + ") AS " + l.mark(&ast.Derived{Alias: l.alias(ts[1:]), Lateral: lateral})
	case t.Is("(") && len(ts) == 1 && !slices.ContainsFunc(t.Inner, func(t ast.Term) bool { return t.Is(",") }):
		return "(" + l.from(t.Inner) + ")"
	case t.Is("("):
		return l.giveUp("an alias for a join")
	case t.Table != nil:
		return l.mark(&ast.TableRef{Name: *t.Table, Alias: l.alias(ts[1:])})
	case ts.isCall(0):
		return l.giveUp("the table function " + t.Lower())
	case t.IsIdentifier():
		return l.mark(&ast.TableRef{Name: ast.TableName{Name: t.Value, Pos: t.Pos}, Alias: l.alias(ts[1:])})
	}
	return l.unknown(ts)
}

// alias reads [[AS] name [(column, ...)]], which must be all of ts.
func (l *lowering) alias(ts terms) (alias ast.Alias) {
	if len(ts) == 0 {
		return alias
	}
	if ts.trim("as"); !ts.at(0).IsIdentifier() {
		l.unknown(ts)
		return alias
	}
	alias.Ident, ts = identOf(ts[0].Token), ts[1:]
	if ts.at(0).Is("(") {
		alias.Columns, ts = l.names(ts[0].Inner), ts[1:]
	}
	l.expectEnd(ts)
	return alias
}

func (l *lowering) names(ts terms) []ast.Ident {
	var names []ast.Ident
	for _, part := range l.nonEmpty(ts) {
		if len(part) != 1 || !part[0].IsIdentifier() {
			l.unknown(part)
		}
		names = append(names, identOf(part.at(0).Token))
	}
	return names
}
