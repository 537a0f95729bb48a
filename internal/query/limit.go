package query

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/token"
	"github.com/mvd/mvd/internal/vector"
)

// unlimited is a query taken apart at its outermost LIMIT and OFFSET.
type unlimited struct {
	// terms is the query without them. After its own columns come the sort keys
	// that are not among those.
	terms []ast.Term
	// keys has the column of each sort key.
	keys []int
	// bounds is a query of the offset and the limit, each NULL if there is none.
	bounds []ast.Term
}

// withoutLimit takes apart a query that has the given columns. It reports false
// if the query has no LIMIT or OFFSET, or if its sort keys cannot be selected.
func withoutLimit(terms []ast.Term, columns []vector.Field) (u unlimited, ok bool) {
	for len(terms) == 1 && terms[0].Is("(") {
		terms = terms[0].Inner
	}
	end := indexOf(terms, 0, "limit", "offset", "fetch")
	if end == len(terms) {
		return u, false
	}
	sql := func(text string) []ast.Term { return []ast.Term{verbatim(text, terms[0].Pos)} }
	count := func(keywords ...string) []ast.Term {
		start := indexOf(terms, end, keywords...)
		if start == len(terms) || ast.TermAt(terms, start+1).Is("all") {
			return sql("NULL")
		}
		if start++; ast.TermAt(terms, start).Is("first", "next") {
			start++
		}
		if stop := indexOf(terms, start, "limit", "offset", "fetch", "row", "rows"); stop > start {
			return terms[start:stop]
		}
		return sql("1")
	}
	u.bounds = slices.Concat(sql("SELECT CAST("), count("offset"), sql("AS BIGINT), CAST("), count("limit", "fetch"), sql("AS BIGINT)"))

	body, order := terms[:end], indexOf(terms[:end], 0, "order")
	if order == end && body[end-1].Is("(") && indexOf(body[end-1].Inner, 0, "order") < len(body[end-1].Inner) {
		return u, false // the order is that of a query in parentheses
	}
	plain := indexOf(body, 0, "select") < order && indexOf(body, 0, "union", "intersect", "except") == end
	var hidden []ast.Term
	width := len(columns)
	for _, key := range sortKeys(body[min(order+2, end):]) {
		switch at := outputColumn(key, columns, plain); {
		case len(key) == 1 && key[0].Is("all"):
			for i := range columns {
				u.keys = append(u.keys, i)
			}
		case at >= 0:
			u.keys = append(u.keys, at)
		case plain:
			hidden = slices.Concat(hidden, sql(","), key, sql(fmt.Sprintf(`AS "sort key %d"`, width)))
			u.keys, width = append(u.keys, width), width+1
		default:
			return u, false
		}
	}
	list := indexOf(body, indexOf(body, 0, "select"), "from", "where", "group", "having", "window", "qualify", "order")
	for ast.TermAt(body, list-1).Is("within") {
		list = indexOf(body, list+1, "from", "where", "group", "having", "window", "qualify", "order")
	}
	u.terms = slices.Concat(body[:list], hidden, body[list:])
	return u, true
}

// sortKeys returns the expressions of an ORDER BY list, without their directions.
func sortKeys(list []ast.Term) (keys [][]ast.Term) {
	for start := 0; start < len(list); {
		end := indexOf(list, start, ",")
		key := list[start:end]
		if ast.TermAt(key, len(key)-2).Is("nulls") && key[len(key)-1].Is("first", "last") {
			key = key[:len(key)-2]
		}
		if ast.TermAt(key, len(key)-1).Is("asc", "desc") {
			key = key[:len(key)-1]
		}
		for len(key) == 1 && key[0].Is("(") && indexOf(key[0].Inner, 0, ",", "select") == len(key[0].Inner) {
			key = key[0].Inner
		}
		keys, start = append(keys, key), end+1
	}
	return keys
}

// outputColumn returns the column that a sort key names or numbers, or −1. After
// a set operation, which is not plain, a name may be qualified.
func outputColumn(key []ast.Term, columns []vector.Field, plain bool) int {
	if !plain && len(key) == 3 && key[1].Is(".") {
		key = key[2:]
	}
	if len(key) != 1 {
		return -1
	}
	if n, err := strconv.Atoi(key[0].Text); err == nil && key[0].Kind == token.Number && n <= len(columns) {
		return n - 1
	}
	return slices.IndexFunc(columns, func(c vector.Field) bool { return key[0].IsName() && ast.SameName(c.Name, key[0].Value) })
}
