package query

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/token"
)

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
	return math.Abs(math.Abs(l.days)-math.Abs(m.days)) < 1e-9
}

// intervalAt returns the constant interval that starts at i, and its end, which is i if there is none.
func intervalAt(terms []ast.Term, i int) (l length, end int) {
	at := func(offset int) ast.Term { return ast.TermAt(terms, i+offset) }
	t, inner, ok := terms[i], at(1).Inner, false
	switch {
	case t.Is("interval") && !at(-1).Is("::", "as") && isValue(at(1)):
		if end = i + 2; isUnit(at(2)) {
			l, ok = lengthOf(terms[i+1:end], at(2).Text)
			end++
		} else {
			l, ok = lengthOfCast(terms[i+1 : end])
		}
	case t.Is("cast", "try_cast") && len(inner) > 2 && inner[len(inner)-1].Is("interval"):
		l, ok = lengthOfCast(inner[:len(inner)-2])
		end = i + 2
	case t.Call && strings.HasPrefix(t.Lower(), "to_"):
		l, ok = lengthOf(inner, strings.TrimPrefix(t.Lower(), "to_"))
		end = i + 2
	case !isValue(t) || at(-1).Call || at(-1).Is("cast", "try_cast"):
	case at(1).Is("::"):
		if end = i + 3; at(2).Is("text", "varchar") && at(3).Is("::") {
			end += 2
		}
		if ast.TermAt(terms, end-1).Is("interval") {
			l, ok = lengthOfCast(terms[i : i+1])
		}
	case strings.HasSuffix(t.Text, "' AS INTERVAL)"), isAdded(terms, i, i+1):
		l, ok = lengthOfText(textOf(terms[i : i+1]))
		end = i + 1
	}
	if !ok {
		return l, i
	}
	return l, end
}

func isValue(t ast.Term) bool { return t.Kind == token.String || t.Kind == token.Number || t.Is("(") }

// isUnit reports whether t names a unit in full. After an interval, a short name is an alias.
func isUnit(t ast.Term) bool {
	name, known := expr.DatePart(t.Text)
	return known && t.Is(name, name+"s", "centuries", "millennia")
}

// lengthOf returns the length of a constant amount of a unit.
func lengthOf(amount []ast.Term, unit string) (length, bool) {
	days, calendar := expr.UnitDays(unit)
	return length{numberOf(amount) * days, calendar}, days != 0 && len(amount) > 0 && isConstant(amount)
}

// lengthOfCast returns the length of a constant that is cast to an interval.
func lengthOfCast(value []ast.Term) (length, bool) {
	if l, ok := lengthOfText(textOf(value)); ok {
		return l, true
	}
	l, found := length{days: math.NaN()}, false
	ast.WalkTerms(value, func(rest []ast.Term) {
		text := textOf(rest[:1])
		found = found || strings.Contains(text, ":")
		for _, word := range letters.FindAllString(text, -1) {
			days, calendar := expr.UnitDays(word)
			l.calendar, found = l.calendar || calendar, found || days != 0
		}
	})
	return l, found && isConstant(value)
}

var (
	letters       = regexp.MustCompile(`[A-Za-z]+`)
	amountAndUnit = regexp.MustCompile(`^\s*(-?\d+(?:\.\d+)?)\s*([A-Za-z]+)\s*`)
	// parameter matches the text that stands for a parameter's value, in a term of the kind Number.
	parameter = regexp.MustCompile(`^(?:CAST\()?'([^']*)'(?: AS [^']*)?$`)
)

// lengthOfText returns the length of a text such as "1 year 6 months".
func lengthOfText(text string) (l length, ok bool) {
	for ; text != ""; ok = true {
		part := amountAndUnit.FindStringSubmatch(text)
		if part == nil {
			return l, false
		}
		days, calendar := expr.UnitDays(part[2])
		if days == 0 {
			return l, false
		}
		n, _ := strconv.ParseFloat(part[1], 64) // too many digits give an infinity
		l, text = length{l.days + n*days, l.calendar || calendar && n != 0}, text[len(part[0]):]
	}
	return l, ok
}

// textOf returns the value of a lone string, number or parameter, or else "".
func textOf(terms []ast.Term) string {
	for len(terms) == 1 && terms[0].Is("(") {
		terms = terms[0].Inner
	}
	switch {
	case len(terms) != 1:
	case terms[0].Kind == token.String:
		return terms[0].Value
	case terms[0].Kind == token.Number:
		return parameter.ReplaceAllString(terms[0].Text, "$1")
	}
	return ""
}

// numberOf returns the size of a lone number, or else NaN.
func numberOf(terms []ast.Term) float64 {
	if len(terms) == 2 && terms[0].Is("+", "-") {
		terms = terms[1:]
	}
	n, err := strconv.ParseFloat(textOf(terms), 64)
	if err != nil {
		return math.NaN()
	}
	return n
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
