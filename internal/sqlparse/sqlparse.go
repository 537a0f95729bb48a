// Package sqlparse turns Redshift's SQL into statements.
//
// DDL is parsed by hand. A SELECT goes through four steps:
//
//  1. Its tokens are nested by their brackets (terms.go).
//  2. Redshift's spellings become standard ones (dialect.go), tables are found
//     (tables.go) and unnamed columns are named (names.go). This is the form
//     that DuckDB is given.
//  3. That form is lowered to a small subset of MySQL, in which every name and
//     constant, and everything that MySQL lacks or reads differently, is a
//     numbered marker (lower*.go).
//  4. The TiDB parser parses it, and its tree is raised to ours (raise.go).
//
// Step 3 passes on only what it knows. Anything else leaves the query without
// a tree, which is no error: DuckDB then runs it or says what is wrong with it.
package sqlparse

import (
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/token"
)

// needSequel holds the keywords that no query can end with.
var needSequel = []string{
	"select", "from", "where", "group", "having", "qualify", "order", "limit", "offset", "join", "on", "using",
	"and", "or", "not", "union", "intersect", "except",
}

// Parse returns the statements of a script, which semicolons separate. If any
// is malformed, it returns none, and an error that points into script.
func Parse(script string) ([]ast.Statement, error) {
	split, err := Split(script)
	if err != nil {
		return nil, err
	}
	var statements []ast.Statement
	for _, tokens := range split {
		statement, err := ParseTokens(script, tokens)
		if err != nil {
			return nil, err
		}
		statements = append(statements, statement)
	}
	return statements, nil
}

// Split is the first half of [Parse]: it returns the tokens of each statement.
func Split(script string) (_ [][]token.Token, err error) {
	defer fault.Recover(&err)
	tokens, err := token.Scan(script)
	if err != nil {
		return nil, discreet(err, script, 0)
	}
	split := token.Split(tokens)
	for _, tokens := range split {
		if err := checkLength(script, tokens); err != nil {
			return nil, err
		}
	}
	return split, nil
}

// ParseTokens parses one of the statements that [Split] found in script.
func ParseTokens(script string, tokens []token.Token) (_ ast.Statement, err error) {
	defer fault.Recover(&err)
	p := parser{Cursor: token.NewCursor(script, tokens), source: script, end: tokens[len(tokens)-1].End()}
	statement := p.statement()
	p.ExpectEnd()
	if err := p.Err(); err != nil {
		return nil, discreet(err, script, tokens[0].Pos)
	}
	return statement, nil
}

// ParseQuery parses text that must be a single SELECT.
func ParseQuery(text string) (*ast.Query, error) {
	statements, err := Parse(text)
	if err != nil {
		return nil, err
	}
	if len(statements) == 1 {
		if q, ok := statements[0].(*ast.Query); ok {
			return q, nil
		}
	}
	return nil, fault.New(fault.InvalidStatement, "expected a single SELECT").At(text, 0)
}

// parser parses one statement, which ends at offset end of source.
type parser struct {
	*token.Cursor
	source string
	end    int
}

// span runs from the next token to the end of the statement.
func (p *parser) span() ast.Span {
	start := p.Peek().Pos
	return ast.Span{Source: p.source, Text: p.source[start:p.end], Pos: start}
}

func (p *parser) atQuery() bool { return p.Peek().Is(queryStarts...) || p.Peek().Is("(") }

// query parses the rest of the statement as a SELECT.
func (p *parser) query() *ast.Query {
	if !p.atQuery() {
		p.ExpectedOneOf("select", "with")
		return nil
	}
	q := &ast.Query{Span: p.span()}
	terms := p.nest("", token.Token{}, 0)
	if p.checkLimits(terms); p.Err() != nil {
		return nil
	}
	if terms = p.standardize(terms); p.Err() != nil {
		return nil
	}
	if last := terms.at(len(terms) - 1); last.Is(needSequel...) {
		p.Fail(p.end, fault.Syntax, "syntax error: the statement ends early, after %s", strings.ToUpper(last.Text)).
			Hint = "Complete the clause, or remove it."
	}
	q.Terms = p.resolveQuery(terms, nil, true)
	if p.Err() != nil {
		return nil
	}
	seen := map[ast.TableName]bool{}
	ast.WalkTerms(q.Terms, func(rest []ast.Term) {
		switch t := rest[0]; {
		case t.Table != nil && t.Table.Name == "":
			p.misplacedRef(t.Table.Pos)
		case t.Table != nil:
			if key := (ast.TableName{Catalog: t.Table.Catalog, Name: t.Table.Key()}); !seen[key] {
				seen[key] = true
				q.Tables = append(q.Tables, *t.Table)
			}
		case t.Call, t.Kind == token.Word && ast.IsBareFunction(t.Lower()):
			q.Functions = append(q.Functions, t.Lower())
		}
	})
	if p.Err() != nil {
		return nil
	}
	slices.Sort(q.Functions)
	q.Functions = slices.Compact(q.Functions)
	q.Tree, q.Why = buildTree(q.Terms)
	return q
}
