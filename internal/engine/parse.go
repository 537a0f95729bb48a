package engine

import (
	"context"
	"errors"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/param"
	"github.com/mvd/mvd/internal/pgcatalog"
	"github.com/mvd/mvd/internal/sqlparse"
	"github.com/mvd/mvd/internal/token"
)

// lateQuery is a SELECT that cannot be parsed until it runs: the catalog may own
// it, which depends on the views that exist, or it asks about the session.
type lateQuery struct {
	ast.Span
	tokens []token.Token
}

// declaration is a DECLARE with its query: an *ast.Query or a *lateQuery.
type declaration struct {
	*ast.Declare
	query ast.Statement
}

// split returns the tokens of each statement.
func (s *Session) split(script string) ([][]token.Token, error) {
	split, err := sqlparse.Split(script)
	for i := 0; err == nil && i < len(split); i++ {
		err = s.cfg.Limits.checkStatement(len(spanOf(script, split[i]).Text))
	}
	return split, err
}

func spanOf(source string, tokens []token.Token) ast.Span {
	return ast.Span{Source: source, Text: source[tokens[0].Pos:tokens[len(tokens)-1].End()], Pos: tokens[0].Pos}
}

// parseScript parses statements that have no parameters.
func (s *Session) parseScript(ctx context.Context, script string) ([]ast.Statement, error) {
	split, err := s.split(script)
	if err != nil {
		return nil, err
	}
	statements := make([]ast.Statement, len(split))
	for i, tokens := range split {
		if statements[i], err = s.parse(ctx, script, tokens); err != nil {
			return nil, err
		}
		for _, t := range withOwnParameters(tokens) {
			if param.Index(t) >= 0 || t.Kind == token.Param && tagOf(statements[i]) == selectTag {
				return nil, param.Missing(script, t)
			}
		}
	}
	return statements, nil
}

// withOwnParameters returns a statement's tokens, or none for a PREPARE, whose parameters wait for EXECUTE.
func withOwnParameters(tokens []token.Token) []token.Token {
	if len(tokens) > 0 && tokens[0].Is("prepare") {
		return nil
	}
	return tokens
}

func (s *Session) parse(ctx context.Context, source string, tokens []token.Token) (_ ast.Statement, err error) {
	defer fault.Recover(&err)
	if tokens[0].Is("select", "with", "values", "from", "(") && !callsSetConfig(tokens) &&
		(pgcatalog.IsPersonal(tokens) || s.engine.catalog.Owns(ctx, tokens)) {
		return &lateQuery{spanOf(source, tokens), tokens}, sqlparse.CheckLimits(source, tokens)
	}
	statement, err := sqlparse.ParseTokens(source, tokens)
	switch st := statement.(type) {
	case *ast.Declare:
		query, err := s.parse(ctx, source, st.Query)
		return &declaration{st, query}, err
	case *ast.Explain:
		if q, ok := st.Statement.(*ast.Query); ok && pgcatalog.IsPersonal(tokens) {
			st.Statement = &lateQuery{q.Span, tokens[1:]}
		}
	}
	return statement, err
}

func callsSetConfig(tokens []token.Token) bool {
	c := token.NewCursor("", tokens)
	return c.Accept("select", "set_config", "(") || c.Accept("select", "pg_catalog", ".", "set_config", "(")
}

func (s *Session) caller() pgcatalog.Caller {
	return pgcatalog.Caller{User: s.cfg.User, Reader: s.cfg.Reader, ProcessID: s.cfg.ProcessID, Settings: s.allSettings(), Notice: s.notice}
}

// personalize parses a late query that the catalog does not own.
func (s *Session) personalize(st *lateQuery) (*ast.Query, error) {
	text, err := pgcatalog.Personalize(st.Text, s.caller())
	if err != nil {
		return nil, err
	}
	return sqlparse.ParseQuery(text)
}

// relocate moves an error about a rewritten form of the query into the user's own
// text. Between the first change and the last, it points at the first.
func (st *lateQuery) relocate(err error) error {
	f, ok := errors.AsType[*fault.Error](err)
	if !ok || f.Source == "" {
		return err
	}
	offset := 0
	if rest := f.Source[f.Offset:]; strings.HasSuffix(st.Text, rest) {
		offset = len(st.Text) - len(rest)
	} else {
		for offset < min(f.Offset, len(st.Text)) && st.Text[offset] == f.Source[offset] {
			offset++
		}
	}
	f.Source, f.Offset = st.Source, st.Pos+offset
	return err
}
