package query

import (
	"slices"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
)

// withSettledAggregates returns q with the rule by which views settle ties within
// an aggregate, where DuckDB goes by the order in which it meets the rows: MIN_BY
// and MAX_BY take the least value, and an ordered STRING_AGG puts the least text first.
func withSettledAggregates(q *ast.Query) *ast.Query {
	settled := *q
	settled.Terms = settleAggregates(q.Terms)
	return &settled
}

func settleAggregates(terms []ast.Term) []ast.Term {
	terms = slices.Clone(terms)
	for i := range terms {
		terms[i].Inner = settleAggregates(terms[i].Inner)
		name := ast.TermAt(terms, i-1)
		windowed := ast.TermAt(terms, i+1).Is("over") || ast.TermAt(terms, i+1).Is("filter") && ast.TermAt(terms, i+3).Is("over")
		if name.Call && !ast.TermAt(terms, i-2).Is(".") && len(terms[i].Inner) > 0 {
			terms[i].Inner = settleArguments(name, terms[i].Inner, windowed)
		}
	}
	return terms
}

func settleArguments(name ast.Term, written []ast.Term, windowed bool) []ast.Term {
	sql := func(text string) []ast.Term { return []ast.Term{verbatim(text, name.Pos)} }
	args := written
	if args[0].Is("distinct", "all") {
		args = args[1:]
	}
	value, ordered := args[:indexOf(args, 0, ",", "order")], indexOf(args, 0, "order") < len(args)
	switch fn := expr.AggregateNamed(name.Lower()); {
	case (fn == expr.MinBy || fn == expr.MaxBy) && !ordered && !windowed:
		// DISTINCT would forbid the ORDER BY, and so would a bare constant in it.
		if twoArguments := indexOf(args, len(value)+1, ",") == len(args); twoArguments {
			return slices.Concat(args, sql("ORDER BY ROW("), value, sql(")"))
		}
	case fn == expr.StringAgg && ordered && !written[0].Is("distinct"):
		return slices.Concat(args, sql(", CAST("), value, sql("AS VARCHAR)"))
	}
	return written
}
