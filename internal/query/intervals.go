package query

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/duck"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/token"
)

// Intervals compare as if a month had 30 days, and DuckDB takes constants that compare
// equal for the same. So it computes only one of d + 3 months and d + 90 days, even with
// its optimizer off. Where a query has such a pair, the days are made not to be a constant.
// That costs speed, so other queries are left alone.

// length is the size of a constant interval.
type length struct {
	// days counts a month as 30. It is NaN if the query computes it.
	days     float64
	calendar bool // it has months
}

// passesFor reports whether DuckDB may take l, which has no months, for the months m.
func (l length) passesFor(m length) bool {
	switch {
	case l.calendar || !m.calendar:
		return false
	case math.IsNaN(l.days):
		return true
	case math.IsNaN(m.days):
		return l.days != 0 && math.Mod(l.days, 30) == 0
	}
	return math.Abs(l.days) == math.Abs(m.days)
}

// withIntervalsApart returns q in a form in which DuckDB confuses no intervals.
func withIntervalsApart(q *ast.Query) *ast.Query {
	var months []length
	mapIntervals(q.Terms, func(l length) bool {
		if l.calendar && !slices.ContainsFunc(months, func(m length) bool { return math.Float64bits(m.days) == math.Float64bits(l.days) }) {
			months = append(months, l)
		}
		return false
	})
	if len(months) == 0 {
		return q
	}
	apart := *q
	apart.Terms, _ = mapIntervals(q.Terms, func(l length) bool { return slices.ContainsFunc(months, l.passesFor) })
	return &apart
}

// mapIntervals asks of each constant interval, at any depth, whether to hide it. It copies what it changes.
func mapIntervals(terms []ast.Term, hide func(length) bool) (out []ast.Term, changed bool) {
	done := 0 // terms[:done] have their place in out
	replace := func(from, to int, with ...ast.Term) {
		out, done = append(append(out, terms[done:from]...), with...), to
	}
	hidden := func(value ...ast.Term) []ast.Term {
		pos := value[0].Pos
		return slices.Concat([]ast.Term{verbatim(duck.Unfoldable+"(", pos)}, value, []ast.Term{verbatim(")", pos)})
	}
	for i := 0; i < len(terms); i++ {
		t := terms[i]
		if l, end := intervalAt(terms, i); end > i {
			if isFactor(terms, i-1, i-2) || isFactor(terms, end, end+1) {
				l.days = math.NaN()
			}
			if hide(l) {
				value := terms[i:end]
				if end == i+1 && t.Kind == token.String {
					value = []ast.Term{verbatim("INTERVAL", t.Pos), t}
				}
				replace(i, end, hidden(value...)...)
			}
			i = end - 1
			continue
		}
		inner, differs := mapIntervals(t.Inner, hide)
		if name := ast.TermAt(terms, i-1); name.Call && name.Is("dateadd") && ast.TermAt(inner, 1).Is(",") {
			end := indexOf(inner, 2, ",")
			if l, ok := lengthOf(inner[2:end], inner[0].Value); ok && hide(l) {
				inner, differs = slices.Concat(inner[:2], hidden(inner[2:end]...), inner[end:]), true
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

// intervalAt returns the constant interval that starts at i, and its end, which is i if there is none.
func intervalAt(terms []ast.Term, i int) (l length, end int) {
	at := func(offset int) ast.Term { return ast.TermAt(terms, i+offset) }
	t, inner, ok := terms[i], at(1).Inner, false
	switch {
	case t.Is("interval") && isUnit(at(2)) && (at(1).Kind == token.String || at(1).Kind == token.Number || at(1).Is("(")):
		l, ok = lengthOf(terms[i+1:i+2], at(2).Text)
		end = i + 3
	case t.Is("interval"):
		l, ok = lengthOfText(at(1))
		end = i + 2
	case t.Is("cast") && len(inner) == 3 && inner[2].Is("interval"):
		l, ok = lengthOfText(inner[0])
		end = i + 2
	case t.Call && strings.HasPrefix(t.Lower(), "to_"):
		l, ok = lengthOf(inner, strings.TrimPrefix(t.Lower(), "to_"))
		end = i + 2
	case at(1).Is("::") && at(2).Is("interval"):
		l, ok = lengthOfText(t)
		end = i + 3
	case t.Kind == token.Number && strings.HasSuffix(t.Text, "' AS INTERVAL)"): // a parameter's value
		l, ok = lengthOfText(ast.Term{Token: token.Token{Kind: token.String, Value: t.Text}})
		end = i + 1
	case at(-1).Is("+", "-") && !at(1).Is("::"):
		l, ok = lengthOfText(t)
		end = i + 1
	}
	if !ok {
		return l, i
	}
	return l, end
}

// isUnit reports whether t names a unit in full. After an interval, a short name is an alias.
func isUnit(t ast.Term) bool {
	name, known := expr.DatePart(t.Text)
	return known && t.Is(name, name+"s", "centuries", "millennia")
}

// lengthOf returns the length of a constant amount of a unit.
func lengthOf(amount []ast.Term, unit string) (length, bool) {
	days, calendar := expr.UnitDays(unit)
	if days == 0 || len(amount) == 0 || !isConstant(amount) {
		return length{}, false
	}
	for len(amount) == 1 && amount[0].Is("(") {
		amount = amount[0].Inner
	}
	if len(amount) == 2 && amount[0].Is("+", "-") {
		amount = amount[1:]
	}
	n, err := strconv.ParseFloat(strings.Trim(ast.TermAt(amount, 0).Text, "'"), 64)
	if err != nil || len(amount) > 1 {
		n = math.NaN()
	}
	return length{n * days, calendar}, true
}

var amountAndUnit = regexp.MustCompile(`(-?\d+(?:\.\d+)?)\s*([A-Za-z]+)`)

// lengthOfText returns the length of a string such as '1 year 6 months'.
func lengthOfText(t ast.Term) (l length, ok bool) {
	if t.Kind != token.String {
		return l, false
	}
	for _, part := range amountAndUnit.FindAllStringSubmatch(t.Value, -1) {
		days, calendar := expr.UnitDays(part[2])
		if days == 0 {
			return l, false
		}
		n, _ := strconv.ParseFloat(part[1], 64) // too many digits give an infinity
		l, ok = length{l.days + n*days, l.calendar || calendar && n != 0}, true
	}
	return l, ok
}

// isFactor reports whether the terms at operator and operand scale their neighbor by a constant.
// Of a cast, only the type is seen.
func isFactor(terms []ast.Term, operator, operand int) bool {
	if !ast.TermAt(terms, operator).Is("*", "/") || operand < 0 || operand >= len(terms) {
		return false
	}
	if operand < operator && ast.TermAt(terms, operand-1).Is("::") {
		operand = max(operand-2, 0)
	}
	return isConstant(terms[operand : operand+1])
}

// isConstant reports whether terms name no column.
func isConstant(terms []ast.Term) bool {
	for i, t := range terms {
		if t.IsIdentifier() && !t.Call && !t.Is("cast") && !ast.TermAt(terms, i-1).Is("::", "as") || !isConstant(t.Inner) {
			return false
		}
	}
	return true
}
