package param

import (
	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/token"
	"github.com/mvd/mvd/internal/vector"
)

// simplifier rewrites the uses of a parameter from which PostgreSQL infers a type
// and DuckDB does not. The result is only bound, and never run:
//
//	x = ANY($1)               x = ($1), and $1 is noted as an array
//	x * $1, $1 - x            coalesce(x, $1)
//	-$1                       $1
//	$1 * INTERVAL '1 day'     $1::DOUBLE * INTERVAL '1 day'
type simplifier struct {
	types  []vector.Type
	arrays map[int]bool
}

func (s simplifier) unknown(t ast.Term) bool {
	n := Index(t.Token)
	return n >= 0 && s.types[n].Kind == vector.Null
}

func (s simplifier) simplify(terms []ast.Term) (out []ast.Term) {
	for i := 0; i < len(terms); i++ {
		t, next, before := terms[i], ast.TermAt(terms, i+1), ast.TermAt(out, len(out)-1)
		t.Inner = s.simplify(t.Inner)
		switch bare := s.unknown(t) && !next.Is("::"); {
		case t.Is("any", "some", "all") && before.Kind == token.Symbol && len(next.Inner) == 1 && s.unknown(next.Inner[0]):
			s.arrays[Index(next.Inner[0].Token)] = true
			continue
		case bare && next.Is("*") && ast.TermAt(terms, i+2).Is("interval"):
			out, t = append(out, t), raw("::DOUBLE", t.Pos)
		case bare && isArithmetic(before):
			out = out[:len(out)-1]
			if start := operandStart(out); start < len(out) {
				out = append(out[:start:start], coalesce(out[start:], t)...)
				continue
			}
			if ast.TermAt(out, len(out)-1).Kind == token.String || ast.TermAt(out, len(out)-1).Kind == token.Param {
				out = append(out, before)
			}
		case bare && isArithmetic(next):
			if end := operandEnd(terms, i+2); end > i+2 {
				out, i = append(out, coalesce(s.simplify(terms[i+2:end]), t)...), end-1
				continue
			}
		}
		out = append(out, t)
	}
	return out
}

func isArithmetic(t ast.Term) bool { return t.Is("+", "-", "*", "/", "%") }

func isAtom(t ast.Term) bool {
	return t.IsIdentifier() && !t.Is("interval") || t.Kind == token.Number || t.Is("(", "case", "cast")
}

// joined reports whether the term at i continues the operand before it.
func joined(terms []ast.Term, i int) bool {
	t, before := ast.TermAt(terms, i), ast.TermAt(terms, i-1)
	return t.Is(".", "::") || before.Is(".", "::") || t.Is("(") && (before.Call || before.Is("cast"))
}

// operandStart returns where the name, number, call or parentheses that terms end with begin.
func operandStart(terms []ast.Term) int {
	start := len(terms) - 1
	if !isAtom(ast.TermAt(terms, start)) {
		return len(terms)
	}
	for start > 0 && joined(terms, start) {
		start--
	}
	return start
}

// operandEnd returns the end of such an operand at i.
func operandEnd(terms []ast.Term, i int) int {
	if !isAtom(ast.TermAt(terms, i)) {
		return i
	}
	for i++; i < len(terms) && joined(terms, i); {
		i++
	}
	return i
}

func raw(text string, pos int) ast.Term {
	return ast.Term{Token: token.Token{Kind: token.Number, Text: text, Pos: pos}}
}

func coalesce(operand []ast.Term, parameter ast.Term) []ast.Term {
	group := ast.Term{Token: token.Token{Kind: token.Symbol, Text: "(", Pos: parameter.Pos}, Close: ")"}
	group.Inner = append(append(group.Inner, operand...), raw(",", parameter.Pos), parameter)
	name := raw("coalesce", parameter.Pos)
	name.Call = true
	return []ast.Term{name, group}
}
