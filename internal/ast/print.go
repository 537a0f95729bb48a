package ast

import (
	"strings"

	"github.com/mvd/mvd/internal/token"
)

// Format returns a tree as SQL of the same meaning, with parentheses around
// every operand that is itself an operation.
func Format(n Node) string {
	var p printer
	n.print(&p)
	return p.String()
}

// Spelling returns [Format] in a form that ignores the case of names, but not of strings.
func Spelling(n Node) string {
	text := []byte(Format(n))
	var quote byte
	for i, c := range text {
		switch {
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case c == quote:
			quote = 0
		case quote != '\'' && 'A' <= c && c <= 'Z':
			text[i] += 'a' - 'A'
		}
	}
	return string(text)
}

// FormatName returns name as it must be written in a statement: quoted only if need be.
func FormatName(name string) string {
	if tokens, err := token.Scan(name); err == nil && len(tokens) == 1 &&
		tokens[0].Kind == token.Word && tokens[0].Text == name && !tokens[0].IsReserved() && !callsFunction(tokens[0]) {
		return name
	}
	return token.QuoteName(name)
}

// callsFunction reports whether the word, unless quoted, is a call.
func callsFunction(word token.Token) bool { return IsBareFunction(word.Lower()) || word.Is("sysdate") }

type printer struct{ strings.Builder }

func (p *printer) text(parts ...string) {
	for _, part := range parts {
		p.WriteString(part)
	}
}

// clause prints n after its keyword, unless n is nil.
func (p *printer) clause(keyword string, n Node) {
	if n != nil {
		p.text(keyword)
		n.print(p)
	}
}

func (p *printer) enclosed(n Node) {
	p.clause("(", n)
	p.text(")")
}

func (p *printer) operand(e Expr) {
	switch e.(type) {
	case *Op, *Quantified:
		p.enclosed(e)
	default:
		e.print(p)
	}
}

// list prints items between open and end with commas, or nothing if there are none.
func list[T any](p *printer, open string, items []T, end string, item func(T)) {
	for _, it := range items {
		p.text(open)
		item(it)
		open = ", "
	}
	if len(items) > 0 {
		p.text(end)
	}
}

func (p *printer) exprs(open string, items []Expr, end string) {
	list(p, open, items, end, func(e Expr) { e.print(p) })
}

func (p *printer) names(open string, names []Ident, end string) {
	list(p, open, names, end, func(name Ident) { p.text(FormatName(name.Name)) })
}

func (p *printer) order(open string, items []OrderItem, end string) {
	list(p, open, items, end, func(item OrderItem) {
		item.Expr.print(p)
		p.when(item.Desc, " DESC")
		p.when(item.NullsFirst && !item.Desc, " NULLS FIRST")
		p.when(!item.NullsFirst && item.Desc, " NULLS LAST")
	})
}

func (p *printer) when(condition bool, text string) {
	if condition {
		p.text(text)
	}
}

func (p *printer) alias(a Alias) {
	p.when(a.Name != "", " AS "+FormatName(a.Name))
	p.names("(", a.Columns, ")")
}

func (s *Select) print(p *printer) {
	list(p, "WITH ", s.With, " ", func(cte *CTE) {
		p.text(FormatName(cte.Name.Name))
		p.names("(", cte.Columns, ")")
		p.text(" AS ")
		p.enclosed(cte.Select)
	})
	if _, nested := s.Body.(*Select); nested {
		p.enclosed(s.Body)
	} else {
		s.Body.print(p)
	}
	p.order(" ORDER BY ", s.OrderBy, "")
	p.clause(" LIMIT ", s.Limit)
	p.clause(" OFFSET ", s.Offset)
}

func (c *Core) print(p *printer) {
	p.text("SELECT")
	p.when(c.Distinct, " DISTINCT")
	list(p, " ", c.Items, "", func(item SelectItem) {
		item.Expr.print(p)
		p.alias(Alias{Ident: item.Alias})
	})
	p.clause(" FROM ", c.From)
	p.clause(" WHERE ", c.Where)
	p.exprs(" GROUP BY ", c.GroupBy, "")
	p.when(c.GroupByAll, " GROUP BY ALL")
	p.clause(" HAVING ", c.Having)
	p.clause(" QUALIFY ", c.Qualify)
}

func (v *Values) print(p *printer) {
	list(p, "VALUES ", v.Rows, "", func(row []Expr) { p.exprs("(", row, ")") })
}

func (s *SetOp) print(p *printer) {
	p.enclosed(s.Left)
	p.text(" ", string(s.Kind), " ")
	p.when(s.All, "ALL ")
	p.enclosed(s.Right)
}

func (t *TableRef) print(p *printer) {
	p.when(t.Name.Catalog != "", FormatName(t.Name.Catalog)+".")
	p.when(t.Name.Schema != "", FormatName(t.Name.Schema)+".")
	p.text(FormatName(t.Name.Name), t.Name.Ref.String())
	p.alias(t.Alias)
}

func (d *Derived) print(p *printer) {
	p.when(d.Lateral, "LATERAL ")
	p.enclosed(d.Select)
	p.alias(d.Alias)
}

func (j *Join) print(p *printer) {
	j.Left.print(p)
	p.when(j.Natural, " NATURAL")
	p.text(" ", string(j.Kind), " JOIN ")
	if _, nested := j.Right.(*Join); nested {
		p.enclosed(j.Right)
	} else {
		j.Right.print(p)
	}
	p.clause(" ON ", j.On)
	p.names(" USING (", j.Using, ")")
}

func (c *Column) print(p *printer) {
	for i, part := range c.Parts {
		p.when(i > 0, ".")
		p.text(FormatName(part.Name))
	}
}

func (e *Part) print(p *printer) {
	if _, bracketed := e.Of.(*Subquery); bracketed {
		e.Of.print(p)
	} else {
		p.enclosed(e.Of)
	}
	if e.Index == nil {
		p.text(".", FormatName(e.Member.Name))
		return
	}
	p.clause("[", e.Index)
	p.text("]")
}

func (s *Star) print(p *printer) {
	for _, part := range s.Qualifier {
		p.text(FormatName(part.Name), ".")
	}
	p.text("*")
}

func (l *Literal) print(p *printer) {
	switch l.Kind {
	case Null:
		p.text("NULL")
	case String:
		p.text(token.QuoteString(l.Value))
	default:
		p.text(l.Value)
	}
}

func (i *Interval) print(p *printer) {
	if i.Unit == "" {
		p.clause("INTERVAL ", i.Value)
		return
	}
	p.clause("INTERVAL (", i.Value)
	p.text(") ", strings.ToUpper(i.Unit))
}

func (o *Op) print(p *printer) {
	name := strings.ToUpper(o.Name)
	if len(o.Args) == 1 && o.Name != "is null" {
		p.text(name, " ")
		p.operand(o.Args[0])
		return
	}
	p.operand(o.Args[0])
	p.text(" ", name)
	if o.Name == "in" {
		p.exprs(" (", o.Args[1:], ")")
		return
	}
	for i, arg := range o.Args[1:] {
		p.text(" ")
		p.when(i > 0 && o.Name == "between", "AND ")
		p.when(i > 0 && o.Name != "between", "ESCAPE ")
		p.operand(arg)
	}
}

func (c *Call) print(p *printer) {
	if IsBareFunction(c.Name) && len(c.Args) == 0 {
		p.text(bareFunctions[c.Name], "()")
		return
	}
	p.text(c.Name, "(")
	p.when(c.Star, "*")
	p.when(c.Distinct, "DISTINCT ")
	p.exprs("", c.Args, "")
	p.when(c.WithinGroup, ") WITHIN GROUP (")
	p.when(!c.WithinGroup && len(c.OrderBy) > 0, " ")
	p.order("ORDER BY ", c.OrderBy, "")
	p.when(c.IgnoreNulls, " IGNORE NULLS")
	p.clause(") FILTER (WHERE ", c.Filter)
	if c.Over != nil {
		p.text(") OVER (")
		c.Over.print(p)
	}
	p.text(")")
}

func (w *Window) print(p *printer) {
	p.exprs("PARTITION BY ", w.PartitionBy, "")
	p.when(len(w.PartitionBy) > 0 && len(w.OrderBy) > 0, " ")
	p.order("ORDER BY ", w.OrderBy, "")
	if w.Frame == nil {
		return
	}
	p.text(" ", w.Frame.Unit, " BETWEEN")
	for i, bound := range []Bound{w.Frame.Start, w.Frame.End} {
		p.when(i > 0, " AND")
		p.clause(" ", bound.Offset)
		p.text(" ", string(bound.Kind))
	}
}

func (c *Cast) print(p *printer) {
	p.when(c.Try, "TRY_")
	p.clause("CAST(", c.Expr)
	p.text(" AS ", c.Type, ")")
}

func (c *Case) print(p *printer) {
	p.text("CASE")
	p.clause(" ", c.Operand)
	for _, when := range c.Whens {
		p.clause(" WHEN ", when.Cond)
		p.clause(" THEN ", when.Then)
	}
	p.clause(" ELSE ", c.Else)
	p.text(" END")
}

func (s *Subquery) print(p *printer) { p.enclosed(s.Select) }

func (e *Exists) print(p *printer) {
	p.text("EXISTS ")
	p.enclosed(e.Select)
}

func (q *Quantified) print(p *printer) {
	p.operand(q.Left)
	p.text(" ", q.Op)
	p.when(q.All, " ALL ")
	p.when(!q.All, " ANY ")
	p.enclosed(q.Select)
}

func (r *Row) print(p *printer) {
	p.text("(")
	p.exprs("", r.Items, "")
	p.text(")")
}

func (g *Grouping) print(p *printer) { p.exprs(string(g.Kind)+" (", g.Items, ")") }
