package ast

import (
	"strings"

	"github.com/mvd/mvd/internal/token"
)

// Term is a token of a query, or a group of them: (..), [..], {..} or CASE..END.
type Term struct {
	// Token is the token itself, or the one that opens the group.
	token.Token
	Inner []Term
	// Close is the text that ends a group, and empty for any other term.
	Close string
	// Tight is set if no space was written before the term.
	Tight bool
	// Table is set if the term stands for the whole name of a table or view.
	Table *TableName
	// Aliased is set if the query gives Table an alias.
	Aliased bool
	// Call is set if the term is the name in a function call.
	Call bool
}

// TermAt returns terms[i], or the zero term if there is none.
func TermAt(terms []Term, i int) Term {
	if i < 0 || i >= len(terms) {
		return Term{}
	}
	return terms[i]
}

// bareFunctions maps the functions written without parentheses to those that
// DuckDB calls for them. DuckDB would take the bare word for a column or an alias.
var bareFunctions = map[string]string{
	"current_date": "current_date", "current_time": "get_current_time", "current_timestamp": "get_current_timestamp",
	"localtime": "current_localtime", "localtimestamp": "current_localtimestamp", "current_user": "current_user",
	"session_user": "session_user", "current_schema": "current_schema", "current_catalog": "current_catalog",
	"current_role": "current_role",
}

// IsBareFunction reports whether the lower-case name is a function that is
// called without parentheses.
func IsBareFunction(name string) bool { return bareFunctions[name] != "" }

// Rewrite says how ToDuckDB replaces names. Either function may be nil.
type Rewrite struct {
	// Table returns the SQL to read in place of a table or view: a quoted name, a
	// table function or a subquery in parentheses. "" keeps the name. The
	// replacement goes by the table's own name unless the query gives an alias.
	Table func(TableName) string
	// Function returns DuckDB's name for the function of that lower-case name. "" keeps it.
	Function func(name string) string
}

// ToDuckDB returns the query in DuckDB's SQL.
//
// It prints Terms and never Tree, so DuckDB parses the user's words for itself
// and a view that is checked against it is checked against our parser too.
func ToDuckDB(q *Query, r Rewrite) string {
	sql, _ := ToDuckDBMapped(q, r)
	return sql
}

// ToDuckDBMapped is ToDuckDB, and also returns a function from a byte offset in
// the result to the offset in q.Source of the token that was printed there.
func ToDuckDBMapped(q *Query, r Rewrite) (sql string, locate func(offset int) int) {
	p := termPrinter{Rewrite: r, aliases: ImplicitAliases(q.Terms)}
	p.terms(q.Terms)
	return p.out.String(), func(offset int) int {
		if offset >= p.out.Len() {
			return q.Pos + len(q.Text)
		}
		pos := q.Pos
		for _, place := range p.places {
			if place.printed <= offset {
				pos = place.source
			}
		}
		return pos
	}
}

// WalkTerms calls visit for each term at any depth, in order of writing, with
// the rest of its group behind it.
func WalkTerms(terms []Term, visit func(rest []Term)) {
	for i := range terms {
		visit(terms[i:])
		WalkTerms(terms[i].Inner, visit)
	}
}

// ImplicitAliases returns, by TableKey, the name that each table without an alias
// goes by. That is its last part, unless two schemas' tables share it and the
// query tells them apart as schema.table.column.
func ImplicitAliases(terms []Term) map[string]string {
	names, users, spelledOut := map[string]string{}, map[string]int{}, map[string]bool{}
	WalkTerms(terms, func(rest []Term) {
		if t := rest[0]; t.Table != nil && !t.Aliased && names[t.Table.TableKey()] == "" {
			names[t.Table.TableKey()] = t.Table.Name
			users[strings.ToLower(t.Table.Name)]++
		}
		spelledOut[qualifier(rest)] = true
	})
	for key, name := range names {
		if users[strings.ToLower(name)] > 1 && spelledOut[key] {
			names[key] = key
		}
	}
	return names
}

// qualifier returns the key of a.b if terms begin with "a.b.", and otherwise "".
func qualifier(terms []Term) string {
	if len(terms) > 4 && terms[0].IsName() && terms[1].Is(".") && terms[2].IsName() && terms[3].Is(".") {
		return TableName{Schema: terms[0].Value, Name: terms[2].Value}.Key()
	}
	return ""
}

type termPrinter struct {
	Rewrite
	aliases map[string]string
	out     strings.Builder
	places  []place
}

type place struct{ printed, source int }

func (p *termPrinter) terms(terms []Term) {
	for i := 0; i < len(terms); i++ {
		t := terms[i]
		// Operators that were written together must not be read as one.
		if i > 0 && (!t.Tight || isOperator(t) && isOperator(terms[i-1])) {
			p.out.WriteByte(' ')
		}
		p.places = append(p.places, place{p.out.Len(), t.Pos})
		path := terms[i:]
		if len(path) > 2 && path[1].Is(".") && t.Lower() == Database && p.aliases[qualifier(path[2:])] != "" {
			path = path[2:]
		}
		if alias := p.aliases[qualifier(path)]; alias != "" && (i == 0 || !terms[i-1].Is(".")) {
			p.out.WriteString(token.QuoteName(alias))
			i = len(terms) - len(path) + 2
			continue
		}
		p.out.WriteString(p.spell(t))
		if t.Close != "" {
			pad := ""
			if t.Kind == token.Word {
				pad = " "
			}
			p.out.WriteString(pad)
			p.terms(t.Inner)
			p.out.WriteString(pad + t.Close)
		}
	}
}

func isOperator(t Term) bool { return t.Kind == token.Symbol && t.Close == "" && !t.Is(".", ",") }

func (p *termPrinter) spell(t Term) string {
	var text string
	switch {
	case t.Table != nil && p.Table != nil:
		text = p.Table(*t.Table)
	case t.Call && p.Function != nil:
		text = p.Function(t.Lower())
	case t.Kind == token.Word && !t.Call && t.Table == nil && IsBareFunction(t.Lower()):
		text = bareFunctions[t.Lower()] + "()"
	case t.Kind == token.String:
		text = token.QuoteString(t.Value)
	}
	if text == "" {
		text = t.Text
	}
	if t.Table != nil && !t.Aliased {
		text += " AS " + token.QuoteName(p.aliases[t.Table.TableKey()])
	}
	return text
}
