package sqlparse

import (
	"slices"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/token"
)

// mostDecodeTerms bounds the copies of DECODE's first argument, which multiply
// when that argument is a DECODE too.
const mostDecodeTerms = 100_000

// isDecode reports whether Redshift's DECODE stands at i. DuckDB's has fewer
// arguments, and a table of that name may list its columns.
func (ts terms) isDecode(i int) bool {
	return ts.has(i, "decode", "(") && len(terms(ts[i+1].Inner).split()) >= 3 &&
		!ts.at(i-1).Is(".", "as") && !ts.has(i+2, "as", "(")
}

// decodeAsCase writes DECODE as a CASE, since a macro cannot take any number of arguments.
func (p *parser) decodeAsCase(pos int, args []terms) ast.Term {
	result := word("CASE", pos)
	result.Close = "END"
	if slices.ContainsFunc(args, func(arg terms) bool { return len(arg) == 0 }) {
		p.Fail(pos, fault.Syntax, "syntax error: DECODE has an empty argument").Hint = "Remove the extra comma."
		return result
	}
	budget, rest := mostDecodeTerms, args[1:]
	for ; len(rest) >= 2; rest = rest[2:] {
		result.Inner = append(result.Inner, word("WHEN", pos), parens(args[0].clone(&budget), pos))
		for _, keyword := range []string{"IS", "NOT", "DISTINCT", "FROM"} {
			result.Inner = append(result.Inner, word(keyword, pos))
		}
		result.Inner = append(result.Inner, parens(rest[0], pos), word("THEN", pos), parens(rest[1], pos))
		if budget < 0 {
			p.Fail(pos, fault.LimitExceeded, "DECODE's first argument is too long for so many comparisons").
				Hint = "Compute it in a subquery or a WITH clause."
			return constant(token.Word, "NULL", pos)
		}
	}
	if len(rest) == 1 {
		result.Inner = append(result.Inner, word("ELSE", pos), parens(rest[0], pos))
	}
	return result
}

// clone copies ts at every depth, as later steps change terms in place, and
// takes their number from budget.
func (ts terms) clone(budget *int) terms {
	*budget -= len(ts)
	copied := slices.Clone(ts)
	for i, t := range copied {
		copied[i].Inner = terms(t.Inner).clone(budget)
		if t.Table != nil {
			table := *t.Table
			copied[i].Table = &table
		}
	}
	return copied
}
