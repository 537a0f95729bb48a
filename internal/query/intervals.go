package query

import (
	"math"
	"slices"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/token"
)

// Intervals compare as if a month had 30 days, and DuckDB takes constants that compare
// equal for the same. So it computes only one of d + 3 months and d + 90 days, even with
// its optimizer off. Where a query has such a pair, the days are written in another shape:
// as d + 0 seconds + 90 days, or failing that as a subquery, which some places refuse.

// withIntervalsApart returns q in a form in which DuckDB confuses no intervals.
func withIntervalsApart(q *ast.Query) *ast.Query {
	var months []length
	reshapeIntervals(q.Terms, func(l length) bool {
		if l.calendar && !slices.ContainsFunc(months, func(m length) bool { return math.Float64bits(m.days) == math.Float64bits(l.days) }) {
			months = append(months, l)
		}
		return false
	})
	if len(months) == 0 {
		return q
	}
	apart := *q
	apart.Terms, _ = reshapeIntervals(q.Terms, func(l length) bool { return slices.ContainsFunc(months, l.passesFor) })
	return &apart
}

// reshapeIntervals asks of each constant interval, at any depth, whether to reshape it. It copies what it changes.
func reshapeIntervals(terms []ast.Term, reshape func(length) bool) (out []ast.Term, changed bool) {
	done := 0 // terms[:done] have their place in out
	replace := func(from, to int, with ...ast.Term) {
		out, done = append(append(out, terms[done:from]...), with...), to
	}
	for i := 0; i < len(terms); i++ {
		t := terms[i]
		if l, end := intervalAt(terms, i); end > i {
			l.days *= factor(terms, i-1, i-2) * factor(terms, end, end+1)
			switch {
			case !reshape(l):
			case isAdded(terms, i, end):
				replace(i, i, verbatim("INTERVAL '0 seconds' "+terms[i-1].Text+" ", t.Pos))
			default:
				replace(i, end, around("(SELECT ", terms[i:end], ")")...)
			}
			i = end - 1
			continue
		}
		inner, differs := reshapeIntervals(t.Inner, reshape)
		if name := ast.TermAt(terms, i-1); name.Call && name.Is("dateadd") && ast.TermAt(inner, 1).Is(",") {
			end := indexOf(inner, 2, ",")
			if l, ok := lengthOf(inner[2:end], inner[0].Value); ok && end+1 < len(inner) && reshape(l) {
				inner, differs = slices.Concat(inner[:end+1], around("dateadd('second', 0, ", inner[end+1:], ")")), true
			}
		}
		if differs {
			t.Inner = inner
			replace(i, i+1, t)
		}
	}
	if done == 0 {
		return terms, false
	}
	return append(out, terms[done:]...), true
}

func around(before string, terms []ast.Term, after string) []ast.Term {
	pos := terms[0].Pos
	return slices.Concat([]ast.Term{verbatim(before, pos)}, terms, []ast.Term{verbatim(after, pos)})
}

// isAdded reports whether terms[from:to] are all of what is added to, or taken from, an operand.
func isAdded(terms []ast.Term, from, to int) bool {
	left := ast.TermAt(terms, from-2)
	operand := left.Close != "" || left.IsIdentifier() || ast.IsBareFunction(left.Lower()) || left.Kind == token.String || left.Kind == token.Number
	return operand && ast.TermAt(terms, from-1).Is("+", "-") && !ast.TermAt(terms, to).Is("*", "/", "::")
}

// factor returns the constant by which the terms at operator and operand scale their neighbor:
// 1 if they do not, and NaN if the query computes it.
func factor(terms []ast.Term, operator, operand int) float64 {
	if !ast.TermAt(terms, operator).Is("*", "/") || operand < 0 || operand >= len(terms) {
		return 1
	}
	beyond := operand + operand - operator
	if operand < operator && ast.TermAt(terms, beyond).Is("::") { // operand is the type of a cast
		operand, beyond = max(operand-2, 0), beyond-2
	}
	switch value := terms[operand : operand+1]; {
	case !isConstant(value):
		return 1
	case terms[operator].Is("/") || ast.TermAt(terms, beyond).Is("*", "/"):
		return math.NaN()
	default:
		return numberOf(value)
	}
}
