package sqlparse

import (
	"slices"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/token"
)

// Neither this package nor DuckDB can be interrupted while it parses and binds,
// so what would take either too long is refused beforehand.
const (
	// maxStatementBytes is Redshift's limit too.
	maxStatementBytes = 16 << 20
	maxTokens         = 250_000
	maxNesting        = 200
	maxSelects        = 1_000
	maxJoined         = 100
	maxColumns        = 4_096
	// maxGroupingSets is PostgreSQL's limit too.
	maxGroupingSets = 4_096
	// maxExpanded bounds the tokens once all that DuckDB copies is written out.
	maxExpanded = 300_000
	// macroWeight stands for the body of a macro, and the work of expanding it.
	macroWeight = 40
	// mostCompared is the longest IN list that DuckDB writes out.
	mostCompared = 5
)

const (
	longListHint = "Put long lists of values in a table, and join it."
	stagesHint   = "Put parts of it in materialized views of their own."
)

// chainEnds separate the expressions whose operators count towards one depth.
var chainEnds = slices.Concat([]string{",", "and", "or", "when", "then", "else", "on"}, fromEnds)

// checkLength refuses a statement of script that is too long to look into.
func checkLength(script string, tokens []token.Token) error {
	var err *fault.Error
	switch {
	case tokens[len(tokens)-1].End()-tokens[0].Pos > maxStatementBytes:
		err = fault.New(fault.LimitExceeded, "the statement is longer than %d MiB", maxStatementBytes>>20)
	case len(tokens) > maxTokens:
		err = fault.New(fault.LimitExceeded, "the statement has more than %d words, values and symbols", maxTokens)
	default:
		return nil
	}
	return err.At(script, tokens[0].Pos).WithHint(longListHint)
}

// CheckLimits refuses a query of script that is past the limits, for a caller that will not
// give it to [ParseTokens]. It leaves other faults to whoever parses the query.
func CheckLimits(script string, tokens []token.Token) error {
	p := parser{Cursor: token.NewCursor(script, tokens), source: script}
	if p.checkLimits(p.nest("", token.Token{}, 0)); fault.CodeOf(p.Err()) == fault.LimitExceeded {
		return p.Err()
	}
	return nil
}

func (p *parser) checkLimits(ts terms) {
	(&scale{parser: p, inlined: map[string]int{}}).weigh(ts, nil)
}

// scale weighs a query in tokens, counting each copy that DuckDB would make.
type scale struct {
	*parser
	selects int
	// inlined has the weight of each WITH query that is NOT MATERIALIZED.
	inlined map[string]int
}

// aliases has the weights of a select list's items so far, by their names.
type aliases struct {
	weights map[string]int
	outer   *aliases
}

func (a *aliases) weight(key string) int {
	for ; a != nil; a = a.outer {
		if weight, ok := a.weights[key]; ok {
			return weight
		}
	}
	return 0
}

func (s *scale) limit(count, most int, at ast.Term, format, hint string) {
	if count > most && s.Err() == nil {
		s.Fail(at.Pos, fault.LimitExceeded, format, most).Hint = hint
	}
}

// weigh returns the weight of ts, in which the given aliases can be seen.
func (s *scale) weigh(ts terms, seen *aliases) (weight int) {
	operators, suffixes := 0, 0
	before := 0 // the weight up to the start of the present expression
	for i := 0; i < len(ts) && s.Err() == nil; i++ {
		t := ts[i]
		weight++
		switch {
		case t.Is("select"):
			s.selects++
			s.limit(s.selects, maxSelects, t, "the query has more than %d SELECTs", stagesHint+" For rows of constants, use VALUES.")
			if start, end := ts.selectList(i); start <= end {
				weight += s.weigh(ts[i+1:start], seen) + s.weighItems(ts[start:end].split(), seen)
				i = end - 1
			}
		case t.Is("from") && !ts.at(i-1).Is("distinct"):
			s.limit(countJoined(ts[i+1:ts.find(i+1, fromEnds...)]), maxJoined, t, "a FROM clause joins more than %d tables", stagesHint)
		case t.Is("group") && ts.has(i+1, "by"):
			s.limit(countSets(ts[i+2:ts.find(i+2, fromEnds...)]), maxGroupingSets, t,
				"GROUP BY makes more than %d grouping sets", "List those that you need with GROUPING SETS.")
		case t.Is("between"):
			// Two copies count as three, because DuckDB takes quadratic time over these.
			weight += 2 * (weight - before)
		case t.Is("in") && !isSubquery(ts.at(i+1)):
			// A short list becomes a comparison with each value.
			if values := terms(ts.at(i + 1).Inner); len(values) > 1 {
				weight += (weight - before) * (min(len(values.split()), mostCompared) - 1)
			}
		case t.Close != "":
			inner := s.weighGroup(ts, i, seen)
			if weight += inner; ts.has(i-3, "as", "not", "materialized") {
				name := i - 4
				if ts.at(name).Is("(") {
					name--
				}
				s.inlined[ts.at(name).Lower()] = inner
			}
		case t.IsName() && (seen != nil || len(s.inlined) > 0) && !ts.at(i-1).Is(".", "as") && !ts.at(i+1).Is(".", "("):
			weight += seen.weight(t.Lower()) + s.inlined[t.Lower()]
		}
		switch {
		case t.Is("[", "."):
			suffixes++
		case t.Is("not"), t.Kind == token.Symbol && t.Close == "" && !t.Is(","):
			operators, suffixes = operators+1, 0
		case t.Is(chainEnds...):
			operators, suffixes, before = 0, 0, weight
		case !ts.at(i - 1).Is("."):
			suffixes = 0
		}
		s.limit(suffixes, maxNesting, t, "a type or a path nests more than %d levels deep", "Store the value in a flatter form.")
		s.limit(operators, maxDepth, t, "an expression chains more than %d operators", "Group its parts with parentheses.")
		s.limit(weight, maxExpanded, t, "the query comes to more than %d words, values and symbols when what it repeats is written out",
			"Compute what it repeats in a subquery, or in a WITH clause without NOT MATERIALIZED.")
	}
	return min(weight, maxExpanded+1)
}

// weighItems weighs a select list, where an alias stands for a copy of its item.
func (s *scale) weighItems(items []terms, outer *aliases) (weight int) {
	seen := outer
	for i, item := range items {
		s.limit(i+1, maxColumns, item.at(0), "a SELECT lists more than %d columns", "Select fewer, or gather some in a struct.")
		own := s.weigh(item, seen)
		weight = min(weight+own, maxExpanded+1)
		_, alias := cutAlias(item)
		if item.at(1).Is(":") {
			alias = identOf(item[0].Token)
		}
		if alias.Name != "" && i < len(items)-1 {
			if seen == outer {
				seen = &aliases{map[string]int{}, outer}
			}
			seen.weights[alias.Key()] = own
		}
	}
	return weight
}

// weighGroup weighs the content of the group at i, with the copies of its first operand.
func (s *scale) weighGroup(ts terms, i int, seen *aliases) int {
	inner, operandEnd, copies, extra := terms(ts[i].Inner), 0, 1, 0
	switch {
	case ts[i].Is("case"):
		operandEnd = inner.find(0, "when")
		for when := inner.find(operandEnd+1, "when"); when < len(inner); when = inner.find(when+1, "when") {
			copies++
		}
	case ts.at(i - 1).Is("nullif"):
		operandEnd, copies, extra = inner.find(0, ","), 2, macroWeight
	case ts.at(i-1).Is("dateadd", "trunc"), ts.at(i-1).Is("regexp_replace") && len(inner.split()) == 4:
		// DuckDB binds the arguments of these macros once more, to choose among their forms.
		operandEnd, copies, extra = len(inner), 2, macroWeight
	}
	return extra + min(copies, maxExpanded)*s.weigh(inner[:operandEnd], seen) + s.weigh(inner[operandEnd:], seen)
}

// countJoined counts the tables of a FROM clause.
func countJoined(from terms) int {
	count := 1
	for i, t := range from {
		if t.Is(",", "join") {
			count++
		} else if t.Is("(") && !isSubquery(t) && (i == 0 || from[i-1].Is(",", "join")) {
			count += countJoined(t.Inner) - 1
		}
	}
	return count
}

// countSets counts the grouping sets of a GROUP BY list, up to one past the limit.
func countSets(list terms) int {
	count := 1
	for _, item := range list.split() {
		parts, sets := terms(item.at(len(item)-1).Inner).split(), 1
		switch {
		case item.has(0, "rollup", "("):
			sets = len(parts) + 1
		case item.has(0, "cube", "("):
			sets = 1 << min(len(parts), 30)
		case item.has(0, "grouping", "sets", "("):
			sets = 0
			for _, part := range parts {
				sets += countSets(part)
			}
		}
		count = min(count*sets, maxGroupingSets+1)
	}
	return count
}
