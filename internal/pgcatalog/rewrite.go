package pgcatalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/duck"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/token"
)

// rewriter respells a query for DuckDB, and notes what must be defined for it.
type rewriter struct {
	source string
	world  *world
	common []string

	tables    map[string]*table // by the names of their temporary views
	functions map[string]bool
	// labels holds the names that the query writes in quotes.
	labels map[string]bool
	err    error
}

func newRewriter(source string, query []term, w *world) *rewriter {
	return &rewriter{
		source: source, world: w, common: commonTables(query),
		tables: map[string]*table{}, functions: map[string]bool{}, labels: map[string]bool{},
	}
}

func (r *rewriter) fail(at term, err *fault.Error) {
	if r.err == nil && err != nil {
		r.err = err.At(r.source, at.Pos)
	}
}

// definitions returns the script that defines what the query mentions.
func (r *rewriter) definitions() string {
	var script strings.Builder
	for name := range r.functions {
		script.WriteString("CREATE TEMP MACRO " + macroName(name) + r.world.expand(functions[name]) + ";\n")
	}
	for name, t := range r.tables {
		script.WriteString("CREATE TEMP VIEW " + duck.Ident(name) + " AS " + r.world.expand(t.query()) + ";\n")
	}
	return script.String()
}

// macroName keeps a function apart from DuckDB's own of the same name.
func macroName(function string) string { return duck.Ident(pgCatalog + " " + function) }

// operand is a value with its subscripts and casts, or else a lone keyword or symbol.
type operand struct {
	sql string
	// label is what PostgreSQL would call it as a column, if DuckDB would not.
	label string
	// constant is set while it is a string constant, whose content is text.
	constant bool
	text     string
}

// list respells the terms of one group.
func (r *rewriter) list(terms []term) string { return r.listFrom(terms, 0) }

// listFrom respells terms[i:], after out, which stands for those before.
func (r *rewriter) listFrom(terms []term, i int, out ...string) string {
	for i < len(terms) {
		t, operator := terms[i], terms[i].Text
		if t.is("operator") && termAt(terms, i+1).isParens() {
			i++
			operator = termAt(terms[i].inner, len(terms[i].inner)-1).Text
			if termAt(terms[i].inner, len(terms[i].inner)-1).Kind != token.Symbol {
				r.fail(t, fault.New(fault.Syntax, "OPERATOR() must name an operator"))
			}
			t = term{Token: token.Token{Kind: token.Symbol, Text: operator}, end: len(operator)}
		}
		var sql string
		switch {
		case t.is("~", "~*", "!~", "!~*") && i > 0:
			// PostgreSQL looks for the pattern anywhere in the text.
			flags := "s"
			if t.is("~*", "!~*") {
				operator, flags = strings.TrimSuffix(operator, "*"), "si"
			}
			sql, i = r.pattern(terms, i+1)
			sql = operator + " ('(?" + flags + ")^.*(?:' || " + sql + " || ').*$')"
		case t.is("like", "ilike") && !termAt(terms, i+1).is("any", "all"):
			sql, i = r.pattern(terms, i+1)
			if sql = operator + " " + sql; !termAt(terms, i).is("escape") {
				sql += ` ESCAPE '\'`
			}
		case t.is("=") && termAt(terms, i+1).is("any") && isLoneString(termAt(terms, i+2)):
			sql, i = r.membership("", terms[i+2].inner[0]), i+3
		case t.is("<>", "!=") && termAt(terms, i+1).is("all") && isLoneString(termAt(terms, i+2)):
			sql, i = r.membership("NOT ", terms[i+2].inner[0]), i+3
		case t.Kind == token.Symbol && t.closer == "":
			sql, i = operator, i+1
		case t.source && t.path != nil:
			sql, i = r.fromItem(terms, i)
		default:
			o, next := r.operand(terms, i)
			if sql = o.sql; o.label != "" && isSelectItem(terms, i, next) {
				sql += " AS " + duck.Ident(o.label)
			}
			i = next
		}
		out = append(out, sql)
	}
	return strings.Join(out, " ")
}

// pattern respells the right side of a match, and returns where it ends.
func (r *rewriter) pattern(terms []term, i int) (string, int) {
	if i == len(terms) {
		r.fail(terms[i-1], fault.New(fault.Syntax, "a pattern must follow %s", terms[i-1].Text))
	}
	var parts []string
	for more := true; more && i < len(terms); {
		var o operand
		o, i = r.operand(terms, i)
		parts = append(parts, o.sql)
		if more = termAt(terms, i).is("||"); more {
			i++
		}
	}
	return "(" + strings.Join(parts, " || ") + ")", i
}

// fromItem respells a table or a function in a FROM clause.
func (r *rewriter) fromItem(terms []term, i int) (sql string, next int) {
	t, call := terms[i], termAt(terms, i+1).isParens()
	name, found := t.name(), tableNamed(t.name())
	switch next = i + 1; {
	case !t.qualified && !call && slices.Contains(r.common, name):
		return duck.Ident(name), next
	case found != nil && (t.qualified || len(t.path) > 1 || r.world.at.View(name) == nil):
		if r.tables[t.last()] = found; call {
			next++
		}
		return duck.Ident("temp", "main", t.last()), next
	case call:
		return r.tableFunction(terms, i)
	case t.qualified && !history.IsSystemView(name) || t.path[0] == informationSchema:
		r.fail(t, fault.New(fault.UndefinedTable, "relation %q does not exist", r.source[t.Pos:t.end]).
			WithHint("mvd has only the part of PostgreSQL's catalog that describes schemas, tables, columns and types."))
	default:
		r.fail(t, fault.New(fault.Unsupported, "a query of pg_catalog or information_schema cannot also read %q", name).
			WithHint("Read views and tables in a query of their own."))
	}
	return "", next
}

// tableFunction respells a call in a FROM clause, where PostgreSQL gives a lone
// column the name of its table.
func (r *rewriter) tableFunction(terms []term, i int) (sql string, next int) {
	name, alias := terms[i].name(), i+2
	sql = r.call(terms[i], terms[i+1]).sql
	switch {
	case personal[name].value != nil:
		sql = "(SELECT " + personal[name].value(r.world.caller) + ")"
	case functions[name] != "" || slices.Contains([]string{"string_to_array", "regexp_split_to_array", "regexp_split_to_table"}, name):
		sql = "(SELECT " + sql + ")"
	case name != "unnest" && name != "generate_series":
		return sql, alias
	}
	if termAt(terms, alias).is("as") {
		alias++
	}
	switch t := termAt(terms, alias); {
	case t.is("with") || t.IsIdentifier() && termAt(terms, alias+1).isParens():
		return sql, i + 2
	case t.IsIdentifier():
		name, next = t.name(), alias+1
	default:
		next = i + 2
	}
	return sql + " AS " + duck.Ident(name) + "(" + duck.Ident(name) + ")", next
}

// operand respells what begins at terms[start], and returns where it ends.
func (r *rewriter) operand(terms []term, start int) (o operand, i int) {
	o, i = r.primary(terms, start)
	if terms[start].isKeyword() && i == start+1 && !terms[start].is("null", "true", "false", "array") {
		return o, i
	}
	for {
		switch t, next := termAt(terms, i), termAt(terms, i+1); {
		case t.closer == "]":
			o, i = operand{sql: o.sql + "[" + r.list(t.inner) + "]", label: o.label}, i+1
		case t.is(".") && next.path != nil:
			o, i = operand{sql: o.sql + "." + duck.Ident(next.path...), label: next.last()}, i+2
		case t.is("collate") && next.path != nil:
			i += 2
		case t.is("::") && next.path != nil:
			end := typeEnd(terms, i+1)
			o, i = r.cast(o, terms[i+1:end], isShown(terms, start, end)), end
		default:
			if len(terms[start].path) > 0 && i == start+1 && terms[start].last() == o.label && !strings.HasPrefix(o.sql, "CAST(") {
				o.label = "" // a column has its name already
			}
			return o, i
		}
	}
}

func (r *rewriter) primary(terms []term, i int) (operand, int) {
	t, next := terms[i], termAt(terms, i+1)
	if length, ok := personalAt(terms, i); ok {
		if value, err := r.world.caller.constant(terms[i : i+length]); err == nil || err.Code != fault.Unsupported {
			r.fail(t, err)
			return operand{sql: value, label: t.name()}, i + length
		}
	}
	if t.Kind == token.Quoted {
		r.labels[t.last()] = true
	}
	switch {
	case t.Kind == token.String:
		return operand{sql: duck.Literal(t.Value), constant: true, text: t.Value}, i + 1
	case isLoneString(t):
		return operand{sql: "(" + duck.Literal(t.inner[0].Value) + ")", constant: true, text: t.inner[0].Value}, i + 1
	case t.closer != "":
		return operand{sql: t.Text + " " + r.list(t.inner) + " " + t.closer}, i + 1
	case t.path == nil:
		return operand{sql: t.Text}, i + 1
	case t.is("cast") && next.isParens():
		return r.castCall(terms, i), i + 2
	case t.is("array") && next.isParens():
		return operand{sql: "ARRAY(" + r.list(next.inner) + ")", label: "array"}, i + 2
	case termAt(terms, i-1).is("as") && !next.isParens() && !t.is("not", "materialized"):
		return operand{sql: duck.Ident(t.path...)}, i + 1
	case t.is("user"):
		return operand{sql: userConstant(r.world.caller), label: "user"}, i + 1
	case t.isKeyword():
		return operand{sql: t.Text}, i + 1
	case next.isParens() && !termAt(terms, i-1).is("as"):
		return r.call(t, next), i + 2
	case t.is(t.Text):
		return operand{sql: t.Lower(), label: t.last()}, i + 1
	case len(t.path) > 2 && t.path[0] == informationSchema:
		return operand{sql: duck.Ident(t.path[1:]...), label: t.last()}, i + 1
	default:
		return operand{sql: duck.Ident(t.path...), label: t.last()}, i + 1
	}
}

func (r *rewriter) call(function, args term) operand {
	name := function.name()
	spelling := cmp.Or(renamed[name], expr.Spelling(name))
	switch {
	case name == "format" && termAt(args.inner, 0).Kind == token.String:
		return operand{sql: r.format(args.inner), label: name}
	case functions[name] != "":
		r.functions[name], spelling = true, macroName(name)
	case spelling == name && (function.Kind == token.Quoted || !isPlain(name)):
		spelling = duck.Ident(function.path...)
	}
	return operand{sql: spelling + "(" + r.list(args.inner) + ")", label: function.last()}
}

// format spells format('..', ...) as a concatenation.
func (r *rewriter) format(terms []term) string {
	args, parts := split(terms, ",")[1:], []string{}
	for rest, more := terms[0].Value, true; more; {
		var plain string
		plain, rest, more = strings.Cut(rest, "%")
		parts = append(parts, duck.Literal(plain))
		switch verb := rest[:min(1, len(rest))]; {
		case !more:
			continue
		case verb == "%":
			parts = append(parts, "'%'")
		case len(args) > 0 && (verb == "s" || verb == "I" || verb == "L"):
			value := r.list(args[0])
			if quote := map[string]string{"I": "quote_ident", "L": "quote_nullable"}[verb]; quote != "" {
				r.functions[quote], value = true, macroName(quote)+"("+value+")"
			}
			parts, args = append(parts, value), args[1:]
		default:
			r.fail(terms[0], fault.New(fault.InvalidParameter, "format() takes only %%s, %%I, %%L and %%%%, with an argument for each"))
			return ""
		}
		rest = rest[1:]
	}
	return "concat(" + strings.Join(parts, ", ") + ")"
}

// split divides terms at any of the separators.
func split(terms []term, separators ...string) (parts [][]term) {
	for {
		i := slices.IndexFunc(terms, func(t term) bool { return t.is(separators...) })
		if i < 0 {
			return append(parts, terms)
		}
		parts, terms = append(parts, terms[:i]), terms[i+1:]
	}
}
