package sqlparse

import (
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/token"
)

// similarFunction turns a pattern of Redshift's SIMILAR TO into the regular
// expression that DuckDB's takes.
const similarFunction = "similar_to_escape"

func callOf(name string, args terms, pos int) terms {
	t, list := word(name, pos), parens(args, pos)
	t.Call, list.Tight = true, true
	return terms{t, list}
}

func comma(pos int) ast.Term { return constant(token.Symbol, ",", pos) }

// standardizeSimilar passes the pattern and escape of each SIMILAR TO through similarFunction.
func (p *parser) standardizeSimilar(ts terms) terms {
	for i := 0; i+2 < len(ts); i++ {
		if !ts.has(i, "similar", "to") || ts.has(i+2, similarFunction, "(") {
			continue
		}
		start, pos := i+2, ts[i+2].Pos
		end := ts.textEnd(start)
		if end == start {
			continue
		}
		args := slices.Clone(ts[start:end])
		if last := ts.textEnd(end + 1); ts.has(end, "escape") && last > end+1 {
			args, end = slices.Concat(args, terms{comma(pos)}, ts[end+1:last]), last
		}
		if next := ts.at(end); next.Kind == token.String {
			// After the call, it would make a typed literal of the two.
			p.Fail(next.Pos, fault.Syntax, "syntax error: a string follows the pattern of SIMILAR TO").Hint = "Join them with ||, or write ESCAPE before it."
		}
		ts = slices.Replace(ts, start, end, callOf(similarFunction, args, pos)...)
	}
	return ts
}

// textEnd returns the end of the operands from i on that operators on text join.
func (ts terms) textEnd(i int) int {
	for end := i; ; i = end + 1 {
		if ts.atomEnd(i) == i {
			return end
		}
		for end = ts.atomEnd(i); ts.suffixEnd(end) > end; {
			end = ts.suffixEnd(end)
		}
		if !ts.at(end).Is("||", "->>") {
			return end
		}
	}
}

// isRatio reports whether RATIO_TO_REPORT(x) OVER w stands at i.
func (ts terms) isRatio(i int) bool {
	return ts.has(i, "ratio_to_report", "(", "over") && len(terms(ts[i+1].Inner).split()) == 1 &&
		(ts.at(i+3).Is("(") || ts.at(i+3).IsIdentifier())
}

// ratioAsScalar writes RATIO_TO_REPORT(x) OVER w as the scalar function of that
// name, which divides x by SUM(x) OVER w.
func (p *parser) ratioAsScalar(ts terms) terms {
	pos, x := ts[0].Pos, terms(ts[1].Inner)
	return callOf("ratio_to_report", slices.Concat(x, terms{comma(pos)}, callOf("sum", p.secondCopy(x, ts[0]), pos), ts[2:4]), pos)
}

// secondCopy copies an argument of a function that is written with it twice.
func (p *parser) secondCopy(arg terms, function ast.Term) terms {
	budget := mostDecodeTerms
	if copied := arg.clone(&budget); budget >= 0 {
		return copied
	}
	p.Fail(function.Pos, fault.LimitExceeded, "the argument of %s is too long", function.Text).Hint = "Compute it in a subquery or a WITH clause."
	return nil
}

// isWindowPercentile reports whether PERCENTILE_CONT or _DISC(f) WITHIN GROUP (ORDER BY x) OVER stands at i.
func (ts terms) isWindowPercentile(i int) bool {
	order := terms(ts.at(i + 4).Inner)
	return ts[i].Is("percentile_cont", "percentile_disc") && ts.has(i+1, "(", "within", "group", "(", "over") &&
		order.trim("order", "by") && len(order.split()) == 1
}

// percentileAsQuantile writes such a call, up to OVER, as the only one that
// DuckDB has for windows. A negative fraction there counts from the top.
func (p *parser) percentileAsQuantile(ts terms) terms {
	pos, fraction, x := ts[0].Pos, terms(ts[1].Inner), terms(ts[4].Inner[2:])
	_ = x.trimEnd("nulls", "first") || x.trimEnd("nulls", "last")
	if !x.trimEnd("asc") && x.trimEnd("desc") {
		symbol := func(text string) ast.Term { return constant(token.Symbol, text, pos) }
		fromTop := word("CASE", pos)
		fromTop.Close, fromTop.Inner = "END", terms{
			word("WHEN", pos), parens(p.secondCopy(fraction, ts[0]), pos), symbol("="), constant(token.Number, "0", pos),
			word("THEN", pos), constant(token.Number, "1", pos), word("ELSE", pos), symbol("-"), parens(fraction, pos),
		}
		fraction = terms{fromTop}
	}
	return callOf(strings.Replace(ts[0].Lower(), "percentile", "quantile", 1), slices.Concat(x, terms{comma(pos)}, fraction), pos)
}

// withSeparator gives LISTAGG its default separator: Redshift's is none, DuckDB's a comma.
func withSeparator(args terms, pos int) terms {
	values, order := args.cut("order")
	if len(values.split()) != 1 {
		return args
	}
	return slices.Concat(values, terms{comma(pos), constant(token.String, "", pos)}, order)
}
