package sqlparse

import (
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/token"
)

// terms is the content of one pair of brackets, or a stretch of it.
type terms []ast.Term

var (
	queryStarts   = []string{"select", "with", "values", "from", "table"}
	setOperators  = []string{"union", "intersect", "except"}
	tailKeywords  = []string{"order", "limit", "offset", "fetch", "for"}
	coreKeywords  = []string{"from", "into", "where", "group", "having", "window", "qualify"}
	closers       = map[string]string{"(": ")", "[": "]", "{": "}", "case": "end"}
	intervalUnits = []string{
		"millennium", "century", "decade", "year", "quarter", "month", "week", "day",
		"hour", "minute", "second", "millisecond", "microsecond",
	}
)

// nest consumes the tokens up to closer, which answers open, as terms.
func (p *parser) nest(closer string, open token.Token, depth int) terms {
	if depth > maxNesting {
		p.Fail(open.Pos, fault.LimitExceeded, "the query nests more than %d levels deep", maxNesting).
			Hint = "Move inner parts into WITH clauses."
	}
	var out terms
	for end := -1; !p.Done(); {
		t := ast.Term{Token: p.Next()}
		t.Tight, end = t.Pos == end, t.End()
		// Where a keyword is only a name, quoting it spares every later step the question.
		before := out.at(len(out) - 1)
		keyword := t.IsReserved() && !t.Is("not") || ast.IsBareFunction(t.Lower())
		if t.Kind == token.Word && (before.Is(".") && !p.Peek().Is("(") || before.Is("as") && keyword) {
			t.Kind, t.Text = token.Quoted, token.QuoteName(t.Value)
		}
		switch {
		case t.Is(closer):
			return out
		case t.Is(")", "]", "}") && closer != "":
			_ = p.Fail(t.Pos, fault.Syntax, "syntax error at %q: expected %s", t.Text, strings.ToUpper(closer))
		case t.Is(")", "]", "}"):
			_ = p.Fail(t.Pos, fault.Syntax, "syntax error at %q: there is nothing for it to close", t.Text)
		case t.Is("(", "[", "{", "case"):
			t.Close = strings.ToUpper(closers[t.Lower()])
			t.Inner = p.nest(t.Close, t.Token, depth+1)
		}
		out = append(out, t)
	}
	if closer != "" {
		p.Fail(open.Pos, fault.Syntax, "syntax error: this %s is never closed", open.Text).Hint = "Add the missing " + closer + "."
	}
	return out
}

func word(text string, pos int) ast.Term {
	return ast.Term{Token: token.Token{Kind: token.Word, Text: text, Value: text, Pos: pos}}
}

func constant(kind token.Kind, value string, pos int) ast.Term {
	t := word(value, pos)
	if t.Kind = kind; kind == token.Quoted {
		t.Text = token.QuoteName(value)
	}
	return t
}

func parens(inner terms, pos int) ast.Term {
	t := constant(token.Symbol, "(", pos)
	t.Inner, t.Close = inner, ")"
	return t
}

// at returns term i, or a term that is nothing if there is none.
func (ts terms) at(i int) ast.Term {
	if i < 0 || i >= len(ts) {
		return ast.Term{}
	}
	return ts[i]
}

// has reports whether the sequence of keywords or symbols stands at i.
func (ts terms) has(i int, sequence ...string) bool {
	for j, text := range sequence {
		if !ts.at(i + j).Is(text) {
			return false
		}
	}
	return true
}

// trim removes the sequence from the front if it is there.
func (ts *terms) trim(sequence ...string) bool {
	found := ts.has(0, sequence...)
	if found {
		*ts = (*ts)[len(sequence):]
	}
	return found
}

// trimEnd removes the sequence from the back if it is there.
func (ts *terms) trimEnd(sequence ...string) bool {
	start := len(*ts) - len(sequence)
	found := ts.has(start, sequence...)
	if found {
		*ts = (*ts)[:start]
	}
	return found
}

// find returns the index of the first of the keywords from start on, or
// len(ts). It passes over those that are part of a longer phrase.
func (ts terms) find(start int, keywords ...string) int {
	for i := start; i < len(ts); i++ {
		if ts[i].Is(keywords...) && !ts.has(i-1, "within", "group") &&
			!ts.has(i-2, "is", "distinct", "from") && !ts.has(i-3, "is", "not", "distinct", "from") &&
			(!ts[i].Is("left", "right") || !ts.at(i+1).Is("(")) {
			return i
		}
	}
	return len(ts)
}

// cut divides ts before the first of the keywords.
func (ts terms) cut(keywords ...string) (before, rest terms) {
	i := ts.find(0, keywords...)
	return ts[:i], ts[i:]
}

// split divides ts at commas. No terms make no parts.
func (ts terms) split() []terms {
	var parts []terms
	for start := 0; len(ts) > 0 && start <= len(ts); {
		end := ts.find(start, ",")
		parts, start = append(parts, ts[start:end]), end+1
	}
	return parts
}

// isQuery reports whether ts is a query rather than an expression or a join.
func (ts terms) isQuery() bool {
	if ts.at(0).Is("(") {
		return (len(ts) == 1 || ts[1].Is(setOperators...) || ts[1].Is(tailKeywords...)) && isSubquery(ts[0])
	}
	if ts.at(0).Is("values") {
		return ts.at(1).Is("(")
	}
	return ts.at(0).Is(queryStarts...)
}

func isSubquery(t ast.Term) bool { return t.Is("(") && terms(t.Inner).isQuery() }

// pathEnd returns the end of the dotted name that starts at i.
func (ts terms) pathEnd(i int) int {
	for i++; ts.at(i).Is(".") && ts.at(i+1).IsName(); {
		i += 2
	}
	return i
}

// path returns the parts of ts, which is a dotted name.
func (ts terms) path() []ast.Ident {
	var parts []ast.Ident
	for i := 0; i < len(ts); i += 2 {
		parts = append(parts, identOf(ts[i].Token))
	}
	return parts
}

// typeEnd returns the end of the type name that starts at i.
func (ts terms) typeEnd(i int) int {
	name := ts.at(i)
	if !name.IsName() {
		return i
	}
	i++
	if name.Is("double") && ts.has(i, "precision") || name.Is("character", "char", "nchar", "bit") && ts.has(i, "varying") ||
		name.Is("interval") && intervalUnit(ts.at(i)) != "" {
		i++
	}
	if ts.at(i).Is("(") {
		i++
	}
	if ts.at(i).Is("with", "without") && ts.has(i+1, "time", "zone") {
		i += 3
	}
	for ts.at(i).Is("[") {
		i++
	}
	return i
}

// intervalUnit returns the singular of the unit that t names, or "".
func intervalUnit(t ast.Term) string {
	unit := strings.TrimSuffix(t.Lower(), "s")
	switch {
	case t.Is("centuries"):
		return "century"
	case t.Is("millennia"):
		return "millennium"
	case t.Kind == token.Word && slices.Contains(intervalUnits, unit):
		return unit
	}
	return ""
}

// isCall reports whether a function's name and arguments stand at i.
func (ts terms) isCall(i int) bool {
	return (ts.at(i).IsIdentifier() || ts.at(i).Is("cast", "left", "right")) && ts.at(i+1).Is("(")
}

// isTypedLiteral reports whether something like DATE '..' stands at i.
func (ts terms) isTypedLiteral(i int) bool {
	return ts.at(i).Kind == token.Word && ts.at(i).IsIdentifier() && ts.at(ts.typeEnd(i)).Kind == token.String
}

// isInterval reports whether INTERVAL and its amount stand at i.
func (ts terms) isInterval(i int) bool {
	amount := ts.at(i + 1)
	return ts.at(i).Is("interval") && (amount.Kind == token.String || amount.Kind == token.Number || amount.Is("("))
}

// atomEnd returns the end of the name, constant, call or group that starts at
// i, or i if none does.
func (ts terms) atomEnd(i int) int {
	switch t := ts.at(i); {
	case ts.isInterval(i) && intervalUnit(ts.at(i+2)) != "":
		return i + 3
	case ts.isInterval(i):
		return i + 2
	case ts.isTypedLiteral(i):
		return ts.typeEnd(i) + 1
	case ts.isCall(i):
		i += 2
		if ts.has(i, "within", "group", "(") {
			i += 3
		}
		if ts.has(i, "filter", "(") {
			i += 2
		}
		if ts.has(i, "over", "(") || ts.has(i, "over") && ts.at(i+1).IsIdentifier() {
			i += 2
		}
		return i
	case t.IsIdentifier():
		return ts.pathEnd(i)
	case t.Close != "", t.Is("null", "true", "false"), t.Kind != token.Word && t.Kind != token.Symbol && t.Kind != token.EOF:
		return i + 1
	}
	return i
}

// suffixEnd returns the end of the cast, subscript or member that starts at i,
// or i if none does.
func (ts terms) suffixEnd(i int) int {
	switch t := ts.at(i); {
	case t.Is("::"):
		return ts.typeEnd(i + 1)
	case t.Is("[") && !ts.at(i-1).Is("array"):
		return i + 1
	case t.Is(".") && ts.at(i+1).Kind == token.Quoted:
		return i + 2
	}
	return i
}

// step is an operand with its suffixes, or else an operator or keyword.
type step struct {
	terms
	operand bool
}

// steps divides an expression into operands and what stands between them.
func (ts terms) steps() []step {
	var steps []step
	for i, afterOperand := 0, false; i < len(ts); {
		end, operand := ts.atomEnd(i), false
		switch {
		case ts.has(i, "at", "time", "zone"):
			end = i + 3
		case end == i, afterOperand && ts[i].Is("escape") && i+1 < len(ts):
			end = i + 1
		default:
			for operand = true; ts.suffixEnd(end) > end; {
				end = ts.suffixEnd(end)
			}
		}
		steps = append(steps, step{ts[i:end], operand})
		i, afterOperand = end, operand
	}
	return steps
}
