package sqlparse

import (
	"fmt"
	"strconv"
	"strings"

	tidb "github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/token"
)

// maxSteps bounds the work spent on a tree, and with it the depth of TiDB's recursion.
const maxSteps = 200_000

// lowering writes a query as MySQL for TiDB, and afterwards raises TiDB's tree.
//
// Its one device is the marker: a node of our tree, with holes for its
// children, that stands in the text as m7, or as m7(child, ...) if it has holes.
// TiDB parses the children, and raising puts them in the holes. None of the
// user's own text reaches TiDB, only markers, keywords and operators.
type lowering struct {
	markers []marker
	// windows holds the named windows of the SELECT being lowered.
	windows map[string]terms
	steps   int
	depth   int
	// why is the first reason found to give up. After it, results mean nothing.
	why string
}

type marker struct {
	node  ast.Node
	holes []hole
}

// hole is a child of a marker: its text, and how to store it once parsed.
type hole struct {
	text string
	fill func(tidb.ExprNode)
}

func (l *lowering) giveUp(why string) string {
	if l.why == "" {
		l.why = why
	}
	return ""
}

// unknown gives up because of the syntax that ts begins with.
func (l *lowering) unknown(ts terms) string {
	switch t := ts.at(0); {
	case len(ts) == 0:
		return l.giveUp("an incomplete clause")
	case t.IsReserved():
		return l.giveUp("this use of " + strings.ToUpper(t.Text))
	default:
		return l.giveUp(fmt.Sprintf("the syntax at %.40q", t.Text))
	}
}

// expectEnd gives up if anything is left of ts.
func (l *lowering) expectEnd(ts terms) {
	if len(ts) > 0 {
		l.unknown(ts)
	}
}

func (l *lowering) mark(node ast.Node, holes ...hole) string {
	name := "m" + strconv.Itoa(len(l.markers))
	l.markers = append(l.markers, marker{node, holes})
	if len(holes) == 0 {
		return name
	}
	texts := make([]string, len(holes))
	for i, h := range holes {
		texts[i] = h.text
	}
	return name + "(" + strings.Join(texts, ", ") + ")"
}

func (l *lowering) textHole(dest *ast.Expr, text string) hole {
	return hole{text, func(n tidb.ExprNode) { *dest = l.raiseExpr(n) }}
}

func (l *lowering) exprHole(dest *ast.Expr, ts terms) hole { return l.textHole(dest, l.expr(ts)) }

// listHoles makes *dest a list with a hole for each part, which lower lowers.
func (l *lowering) listHoles(dest *[]ast.Expr, parts []terms, lower func(terms) string) []hole {
	var holes []hole
	*dest = make([]ast.Expr, len(parts))
	for i, part := range parts {
		holes = append(holes, l.textHole(&(*dest)[i], lower(part)))
	}
	return holes
}

func (l *lowering) queryHole(dest **ast.Select, ts terms) hole {
	return hole{"(" + l.query(ts) + ")", func(n tidb.ExprNode) { *dest = l.raiseSelect(n) }}
}

// nonEmpty splits a list that must have an item.
func (l *lowering) nonEmpty(ts terms) []terms {
	if len(ts) == 0 {
		l.unknown(ts)
	}
	return ts.split()
}

// query lowers a whole query to SELECT marker(ctes, body, order, limit). Keeping
// the clauses out of MySQL's hands avoids its own rules for which operand of a
// set operation they belong to.
func (l *lowering) query(ts terms) string {
	outer := l.windows
	defer func() { l.windows = outer }()
	s := &ast.Select{}
	var holes []hole
	for more := ts.trim("with"); more && l.why == ""; more = ts.trim(",") {
		holes = append(holes, l.cte(s, &ts))
	}
	body, tail := ts.cut(tailKeywords...)
	if len(body) == 1 && len(tail) > 0 && hasTail(body) {
		// PostgreSQL merges the two sets of clauses instead of nesting them.
		return l.giveUp("ORDER BY or LIMIT both inside and outside parentheses")
	}
	l.windows = nil
	holes = append(holes, hole{"(" + l.body(body) + ")", func(n tidb.ExprNode) { s.Body = l.raiseBody(n) }})
	for seen := map[*ast.Expr]bool{}; len(tail) > 0 && l.why == ""; {
		end := tail.find(1, tailKeywords...)
		whole, clause, dest := tail, tail[:end], &s.Limit
		tail = tail[end:]
		switch {
		case len(seen) == 0 && s.OrderBy == nil && clause.trim("order", "by"):
			holes = append(holes, l.orderHoles(&s.OrderBy, clause)...)
			continue
		case clause.trim("limit"):
		case clause.trim("offset"):
			dest = &s.Offset
			_ = clause.trimEnd("rows") || clause.trimEnd("row")
		case (clause.trim("fetch", "first") || clause.trim("fetch", "next")) &&
			(clause.trimEnd("rows", "only") || clause.trimEnd("row", "only")):
			if len(clause) == 0 {
				clause = terms{constant(token.Number, "1", whole[0].Pos)}
			}
		default:
			return l.unknown(whole)
		}
		if seen[dest] {
			return l.unknown(whole)
		}
		if seen[dest] = true; len(clause) != 1 || !whole.has(0, "limit", "all") {
			holes = append(holes, l.exprHole(dest, clause))
		}
	}
	return "SELECT " + l.mark(s, holes...)
}

// hasTail reports whether a query, under any parentheses, has ORDER BY or a limit.
func hasTail(ts terms) bool {
	if len(ts) == 1 {
		return hasTail(ts[0].Inner)
	}
	return ts.find(0, tailKeywords...) < len(ts)
}

// cte consumes one query of a WITH clause.
func (l *lowering) cte(s *ast.Select, ts *terms) hole {
	if ts.has(0, "recursive") {
		l.giveUp("WITH RECURSIVE")
	}
	head, rest := ts.cut("as")
	cte := &ast.CTE{}
	alias := l.alias(head)
	cte.Name, cte.Columns = alias.Ident, alias.Columns
	rest.trim("as")
	_ = rest.trim("materialized") || rest.trim("not", "materialized")
	s.With, *ts = append(s.With, cte), rest[min(1, len(rest)):]
	return l.queryHole(&cte.Select, rest.at(0).Inner)
}

// body lowers SELECT blocks and the set operators between them.
func (l *lowering) body(ts terms) string {
	var out []string
	for l.why == "" {
		operand, rest := ts.cut(setOperators...)
		if len(operand) == 1 && isSubquery(operand[0]) {
			out = append(out, l.query(operand[0].Inner))
		} else {
			out = append(out, l.core(operand))
		}
		if len(rest) == 0 {
			break
		}
		out, ts = append(out, rest[0].Lower()), rest[1:]
		if !ts.trim("distinct") && ts.trim("all") {
			out = append(out, "all")
		}
		if ts.has(0, "by") {
			l.giveUp("UNION BY NAME")
		}
	}
	return strings.Join(out, " ")
}

// core lowers one SELECT block to SELECT marker(items, conditions, groups) FROM ...
func (l *lowering) core(ts terms) string {
	c := &ast.Core{}
	switch {
	case ts.trim("values"):
		return l.values(l.nonEmpty(ts))
	case ts.has(0, "from"):
		return l.giveUp("a query that starts with FROM")
	case !ts.trim("select"):
		return l.unknown(ts)
	case ts.has(0, "distinct", "on"):
		return l.giveUp("DISTINCT ON")
	}
	c.Distinct = !ts.trim("all") && ts.trim("distinct")
	list, ts := ts.cut(coreKeywords...)
	clauses := map[string]terms{}
	for _, keyword := range coreKeywords {
		if ts.trim(keyword) {
			clauses[keyword], ts = ts.cut(coreKeywords...)
		}
	}
	l.expectEnd(ts)
	l.nameWindows(clauses["window"])

	var holes []hole
	items := l.nonEmpty(list)
	c.Items = make([]ast.SelectItem, len(items))
	for i, item := range items {
		item, c.Items[i].Alias = cutAlias(item)
		holes = append(holes, l.textHole(&c.Items[i].Expr, l.selectItem(item)))
	}
	from := ""
	if clause, ok := clauses["from"]; ok {
		from = " FROM " + l.from(clause)
	}
	for i, keyword := range []string{"where", "having", "qualify"} {
		if clause, ok := clauses[keyword]; ok {
			holes = append(holes, l.exprHole([]*ast.Expr{&c.Where, &c.Having, &c.Qualify}[i], clause))
		}
	}
	if clause, ok := clauses["group"]; ok {
		if !clause.trim("by") {
			return l.unknown(clause)
		}
		if c.GroupByAll = len(clause) == 1 && clause[0].Is("all"); !c.GroupByAll {
			holes = append(holes, l.listHoles(&c.GroupBy, l.nonEmpty(clause), l.groupItem)...)
		}
	}
	return "SELECT " + l.mark(c, holes...) + from
}

func (l *lowering) values(rows []terms) string {
	v := &ast.Values{Rows: make([][]ast.Expr, len(rows))}
	var holes []hole
	for i, row := range rows {
		if len(row) != 1 || !row[0].Is("(") || isSubquery(row[0]) {
			return l.unknown(row)
		}
		holes = append(holes, l.listHoles(&v.Rows[i], l.nonEmpty(row[0].Inner), l.expr)...)
		if len(v.Rows[i]) != len(v.Rows[0]) {
			return l.giveUp("VALUES with rows of different lengths")
		}
	}
	return "SELECT " + l.mark(v, holes...)
}

func (l *lowering) selectItem(ts terms) string {
	star := &ast.Star{At: ast.At{Pos: ts.at(0).Pos}}
	rest := ts
	if end := ts.pathEnd(0); ts.at(0).IsIdentifier() && ts.has(end, ".", "*") {
		star.Qualifier, rest = ts[:end].path(), ts[end+1:]
	}
	if !rest.trim("*") {
		return l.expr(ts)
	}
	l.expectEnd(rest)
	return l.mark(star)
}

func (l *lowering) groupItem(ts terms) string {
	g := &ast.Grouping{At: ast.At{Pos: ts.at(0).Pos}}
	lower := l.expr
	switch {
	case len(ts) == 1 && ts[0].Is("(") && len(ts[0].Inner) == 0:
		return l.mark(&ast.Row{At: g.At})
	case len(ts) == 2 && ts.has(0, "rollup", "("):
		g.Kind = ast.Rollup
	case len(ts) == 2 && ts.has(0, "cube", "("):
		g.Kind = ast.Cube
	case len(ts) == 3 && ts.has(0, "grouping", "sets", "("):
		g.Kind, lower = ast.GroupingSets, l.groupItem
	default:
		return l.expr(ts)
	}
	return l.mark(g, l.listHoles(&g.Items, l.nonEmpty(ts[len(ts)-1].Inner), lower)...)
}

func (l *lowering) orderHoles(dest *[]ast.OrderItem, ts terms) []hole {
	var holes []hole
	parts := l.nonEmpty(ts)
	*dest = make([]ast.OrderItem, len(parts))
	for i, part := range parts {
		item := &(*dest)[i]
		first := part.trimEnd("nulls", "first")
		last := !first && part.trimEnd("nulls", "last")
		item.Desc = !part.trimEnd("asc") && part.trimEnd("desc")
		item.NullsFirst = first || item.Desc && !last
		holes = append(holes, l.exprHole(&item.Expr, part))
	}
	return holes
}

var joinStarts = []string{"join", "inner", "left", "right", "full", "cross", "natural", "asof", "semi", "anti", "positional"}
