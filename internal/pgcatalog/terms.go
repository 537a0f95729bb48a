package pgcatalog

import (
	"context"
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/token"
)

const maxDepth = 200

// term is a token, a dotted name, or a group: (..), [..] or CASE..END.
type term struct {
	// Token is the first of the term's tokens, and end the offset past the last.
	token.Token
	end int
	// path holds the parts of a name, folded unless quoted, without a leading pg_catalog.
	path []string
	// qualified is set if pg_catalog was left out of path.
	qualified bool
	inner     []term
	// closer is the text that ends a group, and empty for any other term.
	closer string
	// source is set on what a FROM clause reads.
	source bool
}

var closers = map[string]string{"(": ")", "[": "]", "case": "end"}

// is reports whether t is, all by itself, one of the given keywords or symbols.
func (t term) is(texts ...string) bool { return t.end == t.End() && t.Is(texts...) }

func (t term) isParens() bool { return t.closer == ")" }

// name returns a name's parts between dots, or "" for any other term.
func (t term) name() string { return strings.Join(t.path, ".") }

func (t term) last() string { return t.path[len(t.path)-1] }

func (t term) isKeyword() bool { return t.end == t.End() && t.IsReserved() }

// termAt returns terms[i], or the zero term if there is none.
func termAt(terms []term, i int) term {
	if i < 0 || i >= len(terms) {
		return term{}
	}
	return terms[i]
}

func parse(sql string) ([]term, error) {
	tokens, err := token.Scan(sql)
	if err != nil {
		return nil, err
	}
	statements := token.Split(tokens)
	if len(statements) != 1 {
		return nil, fault.New(fault.Syntax, "a query must be one statement, not %d", len(statements))
	}
	terms, failure := group(statements[0])
	if failure != nil {
		return nil, failure.At(sql, failure.Offset)
	}
	return terms, nil
}

// group makes terms of one statement's tokens. Its error has an offset but no source.
func group(tokens []token.Token) ([]term, *fault.Error) {
	open := []term{{}}
	fail := func(t token.Token, format string) ([]term, *fault.Error) {
		f := fault.New(fault.Syntax, format, t.Text)
		f.Offset = t.Pos
		return nil, f
	}
	for i := 0; i < len(tokens); i++ {
		t := term{Token: tokens[i], end: tokens[i].End()}
		label := i > 0 && tokens[i-1].Is("as", ".") && t.IsName()
		switch top := open[len(open)-1]; {
		case !label && t.Is("(", "[", "case"):
			if len(open) > maxDepth {
				return fail(t.Token, "%s is nested too deeply")
			}
			t.closer = closers[t.Lower()]
			open = append(open, t)
			continue
		case !label && t.Is(top.closer):
			top.end = t.end
			t, open = top, open[:len(open)-1]
		case t.Is(")", "]"):
			return fail(t.Token, "%s closes nothing")
		case t.IsName():
			for t.path = []string{fold(t.Token)}; i+2 < len(tokens) && tokens[i+1].Is(".") && tokens[i+2].IsName(); i += 2 {
				t.path, t.end = append(t.path, fold(tokens[i+2])), tokens[i+2].End()
			}
			if len(t.path) > 2 && t.path[0] == database && (t.path[1] == pgCatalog || t.path[1] == informationSchema) {
				t.path = t.path[1:]
			}
			if t.qualified = len(t.path) > 1 && t.path[0] == pgCatalog; t.qualified {
				t.path = t.path[1:]
			}
		}
		open[len(open)-1].inner = append(open[len(open)-1].inner, t)
	}
	if len(open) > 1 {
		return fail(open[len(open)-1].Token, "%s is never closed")
	}
	markSources(open[0].inner, true, false)
	return open[0].inner, nil
}

func fold(t token.Token) string {
	if t.Kind == token.Quoted {
		return t.Value
	}
	return t.Lower()
}

// endsClause reports whether terms[i] begins a clause of a query, and so ends the one before.
func endsClause(terms []term, i int) bool {
	switch t, before := terms[i], termAt(terms, i-1); {
	case t.is("with", "values"):
		return i == 0 || before.is("union", "intersect", "except", "all")
	case before.is("as", "within"), before.is("distinct") && t.is("from"):
		return false
	default:
		return t.is("select", "from", "where", "group", "having", "window", "qualify", "order", "limit", "offset", "fetch", "union", "intersect", "except")
	}
}

// markSources sets term.source. inQuery says that a FROM among terms is a query's
// and not a function's, and inFrom that they begin inside a FROM clause.
func markSources(terms []term, inQuery, inFrom bool) {
	expected := inFrom
	for i := range terms {
		switch t := &terms[i]; {
		case endsClause(terms, i):
			inQuery = inQuery || t.is("select")
			inFrom = inQuery && t.is("from")
			expected = inFrom
		case inFrom && t.is("join", ","):
			expected = true
		case !t.is("lateral", "only"):
			t.source, expected = expected, false
			markSources(t.inner, t.source, t.source)
		}
	}
}

// walk calls visit for each term at any depth, with its neighbours.
func walk(terms []term, visit func(terms []term, i int)) {
	for i := range terms {
		visit(terms, i)
		walk(terms[i].inner, visit)
	}
}

// commonTables returns the names that WITH defines anywhere in a query.
func commonTables(query []term) (names []string) {
	walk(query, func(terms []term, i int) {
		as := i + 1
		if termAt(terms, as).isParens() {
			as++
		}
		if body := termAt(terms, as+1); termAt(terms, i-1).is("with", "recursive", ",") && termAt(terms, as).is("as") &&
			(body.isParens() || body.is("not", "materialized")) {
			names = append(names, terms[i].name())
		}
	})
	return names
}

func isQuery(terms []term) bool {
	first := termAt(terms, 0)
	return first.is("select", "with", "values") || first.isParens() && isQuery(first.inner)
}

// Owns reports whether a statement is for the catalog: a SELECT that reads its
// tables, or that reads no table and uses its functions or types. A materialized
// view hides the catalog's table of the same name, unless pg_catalog is written.
func (c *Catalog) Owns(ctx context.Context, tokens []token.Token) bool {
	if len(tokens) == 0 || !tokens[0].Is("select", "with", "values", "(") || !slices.ContainsFunc(tokens, isTelltale) {
		return false
	}
	query, err := group(tokens)
	if err != nil || !isQuery(query) {
		return false
	}
	var readsCatalog, readsOther, usesCatalog bool
	common := commonTables(query)
	walk(query, func(terms []term, i int) {
		t, call := terms[i], termAt(terms, i+1).isParens()
		switch name := t.name(); {
		case name == "":
		case !t.source || call:
			usesCatalog = usesCatalog || t.qualified || t.is("user") || call && (functions[name] != "" || tableNamed(name) != nil) ||
				isCatalogType(name) && termAt(terms, i-1).is("::", "as")
		case t.qualified && !history.IsSystemView(name), len(t.path) == 2 && t.path[0] == informationSchema:
			readsCatalog = true
		case slices.Contains(common, name):
		case tableNamed(name) != nil:
			// If the store cannot be read, the query fails for that reason whoever has it.
			at, err := c.store.Snapshot(ctx)
			hidden := err == nil && at.View(name) != nil
			readsCatalog, readsOther = readsCatalog || !hidden, readsOther || hidden
		default:
			readsOther = true
		}
	})
	return readsCatalog || usesCatalog && !readsOther
}

// isTelltale reports whether t may name something of the catalog's. Most queries have no such token.
func isTelltale(t token.Token) bool {
	if !t.IsName() {
		return false
	}
	name := fold(t)
	return name == pgCatalog || name == informationSchema || name == "user" ||
		tableNamed(name) != nil || functions[name] != "" || isCatalogType(name)
}
