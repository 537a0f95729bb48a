package sqlparse

import (
	"slices"

	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/pgtypes"
	"github.com/mvd/mvd/internal/token"
)

// standardize replaces what only Redshift writes by what DuckDB reads, at every
// depth, and marks function calls.
func (p *parser) standardize(ts terms) terms {
	out := make(terms, 0, len(ts))
	for i := range ts {
		ts[i].Inner = p.standardize(ts[i].Inner)
	}
	for i := 0; i < len(ts); i++ {
		t, next := ts[i], ts.at(i+1)
		switch {
		case ts.isRef(i):
			i = p.attachRef(out, ts, i) - 1
		case t.Is("minus") && (next.Is("select", "all", "distinct") || isSubquery(next)):
			out = append(out, word("EXCEPT", t.Pos))
		case t.Is("sysdate") && !next.Is("(", ".") && !ts.at(i-1).Is("as"):
			name := word("getdate", t.Pos)
			name.Call = true
			out = append(out, name, parens(nil, t.Pos))
		case t.Is("approximate") && next.Is("count", "percentile_disc") && ts.isCall(i+1):
			// The exact answer is a good approximation.
		case t.Is("varchar", "varying") && next.Is("(") && len(next.Inner) == 1 && next.Inner[0].Is("max"):
			out = append(out, t)
			i++
		case ts.isArrayMembership(i):
			out = append(out, p.membershipAsIn(ts[i:])...)
			i += 2
		case ts.isDecode(i):
			out = append(out, p.decodeAsCase(t.Pos, terms(next.Inner).split()))
			i++
		case ts.isWindowPercentile(i):
			out = append(out, p.percentileAsQuantile(ts[i:])...)
			i += 4
		case ts.isRatio(i):
			out = append(out, p.ratioAsScalar(ts[i:])...)
			i += 3
		case ts.isCall(i) && !ts.isInterval(i):
			// A type with a size, or an alias with columns, only looks like a call.
			before := ts.at(i - 1)
			t.Call = !before.Is("::", "as") && !t.Is("cast", "try_cast", "exists", "over", "filter", "values")
			p.standardizeUnit(t.Token, next.Inner)
			if t.Is("trim") && terms(next.Inner).has(0, "from") {
				// Otherwise the arguments would look like a query that starts with FROM.
				next.Inner = next.Inner[1:]
			}
			var moved int
			next.Inner, moved = standardizeSuffix(t.Token, next.Inner, ts[i+2:])
			out = append(out, t, next)
			i += 1 + moved
		default:
			out = append(out, t)
		}
	}
	return p.standardizeTop(p.standardizeSimilar(out))
}

// isArrayMembership reports whether = ANY('{..}') or <> ALL('{..}') stands at i,
// as written by drivers that put the values of parameters into the text.
func (ts terms) isArrayMembership(i int) bool {
	operator, quantifier, array := ts[i], ts.at(i+1), ts.at(i+2)
	return (operator.Is("=") && quantifier.Is("any", "some") || operator.Is("<>", "!=") && quantifier.Is("all")) &&
		array.Is("(") && len(array.Inner) == 1 && array.Inner[0].Kind == token.String
}

// membershipAsIn spells such a test with IN, where strings take the type of the other side.
func (p *parser) membershipAsIn(ts terms) terms {
	array, pos := ts[2].Inner[0], ts[0].Pos
	elements, err := pgtypes.Elements(array.Value)
	if err != nil {
		p.Fail(array.Pos, err.Code, "%v", err).Hint = err.Hint
	}
	var list terms
	for i, e := range elements {
		if i > 0 {
			list = append(list, constant(token.Symbol, ",", array.Pos))
		}
		if e.Valid {
			list = append(list, constant(token.String, e.String, array.Pos))
		} else {
			list = append(list, word("NULL", array.Pos))
		}
	}
	if list == nil {
		list = terms{word("SELECT", pos), word("NULL", pos), word("WHERE", pos), word("FALSE", pos)}
	}
	if ts[0].Is("=") {
		return terms{word("IN", pos), parens(list, pos)}
	}
	return terms{word("NOT", pos), word("IN", pos), parens(list, pos)}
}

// standardizeUnit makes a date function's bare or abbreviated unit a string of its full name.
func (p *parser) standardizeUnit(function token.Token, args terms) {
	if !function.Is("dateadd", "datediff", "date_diff", "date_part", "datepart", "pgdate_part", "date_trunc", "extract") ||
		!args.at(1).Is(",", "from") {
		return
	}
	// date_trunc takes no bare unit, so a word there is a column.
	unit := args[0]
	if unit.Kind != token.String && (unit.Kind != token.Word || function.Is("date_trunc")) {
		return
	}
	if name, known := expr.DatePart(unit.Lower()); known {
		args[0] = constant(token.String, name, unit.Pos)
	} else if unit.Kind == token.Word && function.Is("dateadd", "datediff") {
		p.Fail(unit.Pos, fault.InvalidParameter, "%q is not a unit of time", unit.Text).
			Hint = "The first argument is a unit such as year, month, day, hour, minute or second."
	}
}

// standardizeSuffix moves into a call's arguments what Redshift writes after
// them and DuckDB inside, and returns how many terms of after it took.
func standardizeSuffix(function token.Token, args, after terms) (_ terms, moved int) {
	switch {
	case after.at(0).Is("ignore", "respect") && after.has(1, "nulls") && after.at(2).Is("over", "filter"):
		return slices.Concat(args, after[:2]), 2
	case function.Is("listagg", "string_agg") && after.has(0, "within", "group", "("):
		return slices.Concat(withSeparator(args, function.Pos), after[2].Inner), 3
	case function.Is("listagg") && !after.has(0, "as", "("):
		return withSeparator(args, function.Pos), 0
	}
	return args, 0
}

// standardizeTop turns SELECT TOP n into LIMIT n.
func (p *parser) standardizeTop(ts terms) terms {
	for start := ts.find(0, "select"); start < len(ts); start = ts.find(start+1, "select") {
		top := start + 1
		if ts.at(top).Is("distinct", "all") {
			top++
		}
		if !ts.at(top).Is("top") || ts.at(top+1).Kind != token.Number {
			continue
		}
		pos := ts[top].Pos
		limit := terms{word("LIMIT", pos), constant(token.Number, ts[top+1].Value, pos)}
		ts = slices.Delete(ts, top, top+2)
		if ts.find(0, setOperators...) < len(ts) {
			end := ts.find(start, slices.Concat(setOperators, tailKeywords)...)
			ts = slices.Replace(ts, start, end, parens(slices.Concat(ts[start:end], limit), pos))
			continue
		}
		if ts.find(start, "limit", "fetch") < len(ts) {
			p.Fail(pos, fault.Syntax, "a query cannot have both TOP and LIMIT").Hint = "Keep one of them."
		}
		ts = append(ts, limit...)
	}
	return ts
}
