package sqlparse

import (
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/token"
)

// expr lowers an expression.
//
// An operator that MySQL lacks or ranks differently borrows one of the right
// rank. From tight to loose, with m a marker that names the real operator:
//
//	x AT TIME ZONE z        x ^ m ^ z
//	x // y                  x * m * y
//	x || y                  x << y
//	x & y, x ->> y          x << m << y
//	p ESCAPE e              p & e
//	x LIKE p, x ~ p         x | m | p
//	x IS DISTINCT FROM y    x <=> m <=> y
//
// The borrowed operators are never passed on in their own meaning.
func (l *lowering) expr(ts terms) string {
	if len(ts) == 0 {
		return l.unknown(ts)
	}
	if l.steps += len(ts); l.steps > maxSteps {
		return l.giveUp("a query of this size")
	}
	var out []string
	steps := ts.steps()
	l.checkRanks(steps)
	for i, skip, afterOperand := 0, 0, false; i < len(steps) && l.why == ""; i++ {
		s, rest := steps[i], ts
		ts = ts[len(s.terms):]
		switch {
		case skip > 0:
			skip -= len(s.terms)
			if skip < 0 {
				l.unknown(rest)
			}
		case s.operand && afterOperand:
			l.misplaced(rest)
		case s.operand:
			out, afterOperand = append(out, l.operand(s.terms)), true
		default:
			text, length := l.operator(rest)
			out, skip, afterOperand = append(out, text), length-len(s.terms), false
		}
	}
	return strings.Join(out, " ")
}

// checkRanks gives up where operators that borrow one rank have several in
// DuckDB: the bitwise ones bind more tightly than ||, and -> more loosely than any.
func (l *lowering) checkRanks(steps []step) {
	var bitwise, textual bool
	for _, s := range steps {
		switch t := s.terms[0]; {
		case s.operand, t.Is("+", "-", "*", "/", "//", "%", "^", "**", "at"):
		case t.Is(bitwiseOperators...):
			bitwise = true
		case t.Is("||", "->>"):
			textual = true
		case t.Is("->") && len(steps) != 3:
			l.giveUp("the operator -> beside others without parentheses")
		default:
			bitwise, textual = false, false
		}
		if bitwise && textual {
			l.giveUp("a bitwise operator beside || or ->> without parentheses")
		}
	}
}

var bitwiseOperators = []string{"&", "|", "<<", ">>"}

// misplaced gives up at a term that is neither an operator nor a fresh operand.
func (l *lowering) misplaced(ts terms) string {
	switch t := ts.at(0); {
	case t.Is("[", "{", "array"):
		return l.giveUp("a list or a struct")
	case t.Kind == token.Symbol && !t.Is("(", ",", "."):
		return l.giveUp("the operator " + t.Text)
	}
	return l.unknown(ts)
}

// operator lowers the operator that ts begins with, and returns how many terms it took.
func (l *lowering) operator(ts terms) (text string, length int) {
	infix := func(borrowed, name string) string {
		return borrowed + " " + l.mark(&ast.Op{Name: name}) + " " + borrowed
	}
	t, next := ts[0], ts.at(1)
	switch {
	case t.Is("not") && next.Is("like", "ilike"):
		return infix("|", "not "+next.Lower()), 2
	case t.Is("like", "ilike", "~", "~*"):
		return infix("|", t.Lower()), 1
	case t.Is("!~", "!~*"):
		return infix("|", "not "+t.Text[1:]), 1
	case ts.has(0, "similar", "to"):
		return infix("|", "similar to"), 2
	case ts.has(0, "not", "similar", "to"):
		return infix("|", "not similar to"), 3
	case t.Is(bitwiseOperators...), t.Is("->", "->>"):
		return infix("<<", t.Text), 1
	case t.Is("//"):
		return infix("*", t.Text), 1
	case ts.has(0, "is", "distinct", "from"):
		return infix("<=>", "is distinct from"), 3
	case ts.has(0, "is", "not", "distinct", "from"):
		return infix("<=>", "not is distinct from"), 4
	case ts.has(0, "at", "time", "zone"):
		return infix("^", "timezone"), 3
	case t.Is("is") && next.Is("null", "true", "false"):
		return "is " + next.Lower(), 2
	case ts.has(0, "is", "not") && ts.at(2).Is("null", "true", "false"):
		return "is not " + ts[2].Lower(), 3
	case t.Is("in", "any", "some", "all") && isSubquery(next):
		return t.Lower() + " (" + l.query(next.Inner) + ")", 2
	case t.Is("in") && next.Is("("):
		var items []string
		for _, item := range l.nonEmpty(next.Inner) {
			items = append(items, l.expr(item))
		}
		return "in (" + strings.Join(items, ", ") + ")", 2
	case t.Is("+", "-", "*", "/", "%", "^", "=", "<>", "!=", "<", "<=", ">", ">=",
		"and", "or", "not", "between", "when", "then", "else"):
		return t.Lower(), 1
	}
	if text, ok := respelled[t.Lower()]; ok {
		return text, 1
	}
	return l.misplaced(ts), 1
}

var respelled = map[string]string{"||": "<<", "escape": "&", "==": "=", "**": "^", "isnull": "is null", "notnull": "is not null"}

// operand lowers an atom and the casts, subscripts and members that follow it.
func (l *lowering) operand(ts terms) string {
	i := ts.atomEnd(0)
	text := l.atom(ts[:i])
	for suffixes := 0; i < len(ts); suffixes++ {
		if suffixes > maxNesting {
			return l.giveUp("a query of this size")
		}
		end := ts.suffixEnd(i)
		switch part := (&ast.Part{At: ast.At{Pos: ts[0].Pos}}); {
		case ts[i].Is("::"):
			text = l.cast(ts[0].Pos, text, ts[i+1:end], false)
		case ts[i].Is("."):
			part.Member = identOf(ts[i+1].Token)
			text = l.mark(part, l.textHole(&part.Of, text))
		case terms(ts[i].Inner).find(0, ":") < len(ts[i].Inner):
			return l.giveUp("a slice")
		default:
			text = l.mark(part, l.textHole(&part.Of, text), l.exprHole(&part.Index, ts[i].Inner))
		}
		i = end
	}
	return text
}

func (l *lowering) cast(pos int, value string, typ terms, try bool) string {
	if len(typ) == 0 || typ.typeEnd(0) != len(typ) {
		return l.unknown(typ)
	}
	c := &ast.Cast{At: ast.At{Pos: pos}, Try: try}
	for _, t := range typ {
		if t.IsReserved() && !t.Is("with") || t.Kind == token.Word && ast.IsBareFunction(t.Lower()) {
			return l.unknown(terms{t})
		}
		if t.Kind == token.Word {
			c.Type += " " + strings.ToUpper(t.Text)
			continue
		}
		if t.Is("[") && len(t.Inner) == 0 {
			c.Type += "[]"
			continue
		}
		plain, size := t.Is("("), ""
		for i, part := range t.Inner {
			plain = plain && (i%2 == 0 && part.Kind == token.Number || i%2 == 1 && part.Is(","))
			size += part.Value
		}
		if !plain {
			return l.giveUp("a cast to a nested or quoted type")
		}
		c.Type += "(" + size + ")"
	}
	c.Type = strings.TrimSpace(c.Type)
	return l.mark(c, l.textHole(&c.Expr, value))
}

func (l *lowering) atom(ts terms) string {
	t := ts[0]
	at, inner := ast.At{Pos: t.Pos}, terms(t.Inner)
	switch {
	case ts.isInterval(0):
		interval := &ast.Interval{At: at, Unit: intervalUnit(ts.at(2))}
		if interval.Unit == "" && ts[1].Kind != token.String {
			return l.giveUp("an INTERVAL without a unit")
		}
		return l.mark(interval, l.exprHole(&interval.Value, ts[1:2]))
	case ts.isTypedLiteral(0):
		return l.cast(t.Pos, l.atom(ts[len(ts)-1:]), ts[:len(ts)-1], false)
	case ts.isCall(0):
		return l.call(ts)
	case isColumn(ts):
		return l.mark(&ast.Column{At: at, Parts: ts.path()})
	case t.IsIdentifier():
		return l.mark(&ast.Call{At: at, Name: t.Lower()})
	case t.Kind == token.String:
		return l.mark(&ast.Literal{At: at, Kind: ast.String, Value: t.Value})
	case t.Kind == token.Number:
		return l.mark(&ast.Literal{At: at, Kind: ast.Number, Value: t.Value})
	case t.Is("true", "false"):
		return l.mark(&ast.Literal{At: at, Kind: ast.Bool, Value: t.Lower()})
	case t.Is("null"):
		return l.mark(&ast.Literal{At: at, Kind: ast.Null})
	case t.Is("case"):
		return "case " + l.expr(inner) + " end"
	case isSubquery(t):
		s := &ast.Subquery{At: at}
		return l.mark(s, l.queryHole(&s.Select, inner))
	case t.Is("(") && inner.find(0, ",") < len(inner):
		row := &ast.Row{At: at}
		return l.mark(row, l.listHoles(&row.Items, inner.split(), l.expr)...)
	case t.Is("("):
		return "(" + l.expr(inner) + ")"
	case t.Is("[") && inner.find(0, "for") == len(inner):
		list := &ast.Call{At: at, Name: "list_value"}
		return l.mark(list, l.listHoles(&list.Args, inner.split(), l.expr)...)
	case t.Kind == token.Param:
		return l.giveUp("a parameter")
	}
	return l.misplaced(ts)
}
