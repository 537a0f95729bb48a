package sqlparse

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/token"
)

const anonymous = "?column?"

var (
	listEnds = slices.Concat(coreKeywords, tailKeywords, setOperators)
	// typeNames holds the types that PostgreSQL knows by another name.
	typeNames = map[string]string{
		"smallint": "int2", "int": "int4", "integer": "int4", "bigint": "int8", "real": "float4", "float": "float8",
		"double": "float8", "decimal": "numeric", "boolean": "bool", "char": "bpchar", "character": "bpchar",
	}
)

// selectList returns the bounds of the list that follows the SELECT at i.
func (ts terms) selectList(i int) (start, end int) {
	start = i + 1
	if ts.has(start, "distinct", "on", "(") {
		start += 3
	} else if ts.at(start).Is("distinct", "all") {
		start++
	}
	return start, ts.find(start, listEnds...)
}

// nameColumns gives each unnamed expression in a query's select lists an alias:
// the name that PostgreSQL would give it, with a number if that name is taken.
func nameColumns(ts terms) terms {
	var out terms
	for {
		i := ts.find(0, "select")
		if i == len(ts) {
			return append(out, ts...)
		}
		start, end := ts.selectList(i)
		out = append(out, ts[:start]...)
		items, taken, repeats := ts[start:end].split(), map[string]bool{}, map[string]int{}
		for _, item := range items {
			if name, given := givenName(item); given {
				taken[name.Key()] = true
			}
		}
		for _, item := range items {
			out = append(out, item...)
			if _, given := givenName(item); !given {
				base, _ := derivedName(item)
				name := ast.Ident{Name: base}
				for taken[name.Key()] {
					repeats[base]++
					name.Name = base + "_" + strconv.Itoa(repeats[base])
				}
				taken[name.Key()] = true
				out = append(out, word("AS", item[0].Pos), constant(token.Quoted, name.Name, item[0].Pos))
			}
			if start += len(item) + 1; start <= end {
				out = append(out, ts[start-1])
			}
		}
		ts = ts[end:]
	}
}

// cutAlias divides an item of a select list into its expression and its alias.
func cutAlias(item terms) (terms, ast.Ident) {
	last := item.at(len(item) - 1)
	if len(item) > 2 && item[len(item)-2].Is("as") && (last.IsName() || last.Kind == token.String) {
		return item[:len(item)-2], identOf(last.Token)
	}
	if steps := item.steps(); len(steps) > 1 && last.IsIdentifier() && len(steps[len(steps)-1].terms) == 1 {
		if before := steps[len(steps)-2]; before.operand || before.terms[0].Is("isnull", "notnull") {
			return item[:len(item)-1], identOf(last.Token)
		}
	}
	return item, ast.Ident{}
}

// givenName reports whether an item must be left without a new alias, and the
// name it has, if just one. Malformed items are left as they are too, so that
// DuckDB's complaint is about what the user wrote.
func givenName(item terms) (_ ast.Ident, given bool) {
	if _, alias := cutAlias(item); alias.Name != "" {
		return alias, true
	}
	if len(item) == 0 || item.at(1).Is(":") {
		return identOf(item.at(0).Token), true
	}
	if isColumn(item) {
		return identOf(item[len(item)-1].Token), true
	}
	steps := item.steps()
	last := steps[len(steps)-1]
	given = item[0].Is("*") || item.find(0, "as") < len(item) || !last.operand && !last.terms[0].Is("isnull", "notnull")
	for i := range item {
		given = given || item.has(i, ".", "*")
	}
	ast.WalkTerms(item, func(rest []ast.Term) { given = given || rest[0].Call && rest[0].Is("columns") })
	return ast.Ident{}, given
}

// differInForeignCase reports whether two names in a query, such as é and É, have
// the same key and yet are different to DuckDB, which folds only ASCII letters.
func differInForeignCase(ts terms) (found bool) {
	seen := map[string]string{}
	ast.WalkTerms(ts, func(rest []ast.Term) {
		if t := rest[0]; t.IsName() {
			foreign := strings.Map(func(r rune) rune { return max(r, unicode.MaxASCII) }, t.Value)
			found = found || cmp.Or(seen[t.Lower()], foreign) != foreign
			seen[t.Lower()] = foreign
		}
	})
	return found
}

func isColumn(ts terms) bool {
	return ts.at(0).IsIdentifier() && ts.pathEnd(0) == len(ts) &&
		(len(ts) > 1 || ts[0].Kind == token.Quoted || !ast.IsBareFunction(ts[0].Lower()))
}

// derivedName returns PostgreSQL's name for an expression. A name that is not
// firm gives way to the type of a cast around it.
func derivedName(ts terms) (name string, firm bool) {
	steps := ts.steps()
	if len(steps) == 3 && steps[1].has(0, "at") {
		return "timezone", true
	}
	if len(steps) != 1 || !steps[0].operand {
		return anonymous, false
	}
	first, end := ts[0], ts.atomEnd(0)
	inner := terms(first.Inner)
	castTo := func(value, typ terms) (string, bool) {
		if name, firm := derivedName(value); firm || len(typ) == 0 {
			return name, firm
		}
		if typ.has(1, "varying") {
			return "varchar", false
		}
		return cmp.Or(typeNames[typ[0].Lower()], typ[0].Lower()), false
	}
	switch {
	case end < len(ts):
		// The last member gives the name, and subscripts leave it alone.
		name, firm = derivedName(ts[:end])
		for i := end; i < len(ts); i = ts.suffixEnd(i) {
			if ts[i].Is(".") {
				name, firm = ts[i+1].Value, true
			} else if typ := ts[i+1 : ts.suffixEnd(i)]; !firm && len(typ) > 0 {
				name, _ = castTo(nil, typ)
			}
		}
		return name, firm
	case ts.isInterval(0), ts.isTypedLiteral(0):
		return castTo(nil, ts)
	case first.Is("cast", "try_cast") && ts.isCall(0):
		value, typ := terms(ts[1].Inner).cut("as")
		typ.trim("as")
		return castTo(value, typ)
	case ts.isCall(0):
		return first.Lower(), true
	case isColumn(ts):
		return ts[len(ts)-1].Value, true
	case first.IsIdentifier():
		return first.Lower(), true
	case first.Is("case"):
		if _, rest := inner.cut("else"); rest.trim("else") {
			if name, firm := derivedName(rest); firm {
				return name, true
			}
		}
		return "case", false
	case first.Is("(") && inner.has(0, "select"):
		start, end := inner.selectList(0)
		item, _ := inner[start:end].cut(",")
		if name, _ := givenName(item); name.Name != "" {
			return name.Name, true
		}
		return derivedName(item)
	case first.Is("("):
		return derivedName(inner)
	}
	return anonymous, false
}
