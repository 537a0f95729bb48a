package engine

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/pgtypes"
	"github.com/mvd/mvd/internal/result"
	"github.com/mvd/mvd/internal/vector"
)

// The bounds on what PREPARE keeps in a session.
const (
	maxNamed      = 4096
	maxNamedBytes = 64 << 20
)

// prepareNamed runs PREPARE.
func (s *Session) prepareNamed(ctx context.Context, st *ast.Prepare) error {
	size := len(st.Text)
	for name, p := range s.named {
		size += len(name) + len(p.statement.Where().Text) + len(p.Params)*ParamBytes
	}
	switch {
	case s.named[st.Name.Name] != nil:
		return fault.New(fault.DuplicatePrepared, "prepared statement %q already exists", st.Name.Name).At(st.Source, st.Name.Pos).WithHint("DEALLOCATE it first.")
	case len(s.named) >= maxNamed || size > maxNamedBytes:
		return fault.New(fault.LimitExceeded, "a session may PREPARE %d statements, of %d MiB in all", maxNamed, maxNamedBytes>>20).
			WithHint("DEALLOCATE those that are no longer needed.")
	}
	var types, p Prepared
	if len(st.Types) > 0 {
		if err := s.prepare(ctx, &types, selectEach("CAST(NULL AS ", st.Types)); err != nil {
			return err
		}
	}
	p.declared = vector.Types(types.Fields)
	// The copy lets go of the rest of the script.
	if err := s.prepare(ctx, &p, strings.Clone(st.Query)); err != nil {
		return err
	}
	s.named[strings.Clone(st.Name.Name)] = &p
	return nil
}

// selectEach returns a SELECT with a column for each item, between opening and a closing parenthesis.
func selectEach(opening string, items []string) string {
	return "SELECT " + opening + strings.Join(items, "), "+opening) + ")"
}

func (s *Session) findNamed(st *ast.Execute) (*Prepared, error) {
	p := s.named[st.Name.Name]
	switch {
	case p == nil:
		return nil, fault.New(fault.UndefinedPrepared, "prepared statement %q does not exist", st.Name.Name).At(st.Source, st.Name.Pos).
			WithHint("PREPARE it first, in the same session.")
	case len(st.Args) != len(p.Params):
		return nil, fault.New(fault.Syntax, "prepared statement %q takes %d parameters, and was given %d", st.Name.Name, len(p.Params), len(st.Args)).
			At(st.Source, st.Name.Pos).WithHint("Give one for each of $1, $2 and so on.")
	}
	return p, nil
}

// executeNamed runs EXECUTE.
func (s *Session) executeNamed(ctx context.Context, st *ast.Execute) (*result.Rows, error) {
	p, err := s.findNamed(st)
	if err != nil {
		return nil, err
	}
	args, err := s.evaluate(ctx, st.Args)
	if err != nil {
		return nil, err
	}
	b, err := s.bind(p, args)
	if err != nil {
		return nil, err
	}
	return s.runAsPromised(ctx, p.statement, b)
}

// evaluate returns the values of expressions as a client would send them.
func (s *Session) evaluate(ctx context.Context, expressions []string) ([]Arg, error) {
	if len(expressions) == 0 {
		return nil, nil
	}
	statements, err := s.parseScript(ctx, selectEach("(", expressions))
	if err != nil {
		return nil, err
	}
	rows, err := s.query(ctx, statements[0], binding{})
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	b, err := rows.NextBatch()
	if err != nil {
		return nil, err
	} else if b == nil || b.Len != 1 || len(b.Cols) != len(expressions) {
		return nil, fault.New(fault.InvalidParameter, "each argument of EXECUTE must be one value").WithHint("Give constants.")
	}
	const header = 5 // a message's type and length
	var row pgproto3.DataRow
	message, err := pgtypes.NewEncoder(rows.Fields(), nil).AppendRow(nil, b.Cols, 0)
	if err == nil {
		err = row.Decode(message[header:])
	}
	args := make([]Arg, len(row.Values))
	for i, text := range row.Values {
		args[i] = Arg{Text: string(text), Null: text == nil}
	}
	return args, err
}

// deallocate forgets a statement that PREPARE or else the protocol has named, or all if name is empty.
func (s *Session) deallocate(name string) error {
	if s.named[name] != nil {
		delete(s.named, name)
		return nil
	}
	if name == "" {
		clear(s.named)
	}
	return s.cfg.Deallocate(name)
}
