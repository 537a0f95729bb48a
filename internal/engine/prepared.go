package engine

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/param"
	"github.com/mvd/mvd/internal/result"
	"github.com/mvd/mvd/internal/token"
	"github.com/mvd/mvd/internal/vector"
)

// The bounds on the descriptions that a session keeps.
const (
	maxDescribed      = 64
	maxDescribedBytes = 16 << 10
)

// Prepared is a statement that has been checked and described, for one session to
// run. It is never changed.
type Prepared struct {
	// Params holds the types of $1, $2 and so on.
	Params []vector.Type
	// Fields is nil for a statement that returns no rows. A decimal may be [param.AnyDecimal].
	Fields []vector.Field
	// Empty is set if the text had no statement.
	Empty bool

	statement ast.Statement
	declared  []vector.Type
	// types are those in which values are written. They differ from Params where
	// the client declared text and the query needs something else.
	types []vector.Type
	// mentions counts the places where each parameter stands, and so where its value is written.
	mentions []int
	// relations spells out the columns of what a query reads, if nothing else bears on its own.
	relations []byte
}

// ParamBytes is about what a [Prepared] keeps for each parameter. A lone $60000 makes that many.
const ParamBytes = 128

// Arg is the value of a parameter, in PostgreSQL's text form.
type Arg struct {
	Text string
	Null bool
}

// Prepare checks and describes at most one statement. The type of a parameter is
// inferred if declared lacks it or has the kind Null, and is text if it cannot be.
func (s *Session) Prepare(ctx context.Context, sql string, declared []vector.Type) (*Prepared, error) {
	ctx, _, release := s.allow(ctx, false)
	defer release()
	p := &Prepared{declared: slices.Clone(declared)}
	ready, err := Call(ctx, s.engine, func(ctx context.Context) (*Prepared, error) {
		if known := s.described[sql]; known != nil && s.stillHolds(ctx, known, declared) {
			return known, nil
		}
		return p, s.prepare(ctx, p, sql)
	})
	if err != nil {
		return nil, s.refuse(tagOf(p.statement), WithCause(ctx, err))
	}
	// Many drivers prepare a statement afresh each time they run it.
	if p.relations != nil && len(sql) <= maxDescribedBytes {
		if len(s.described) >= maxDescribed {
			clear(s.described)
		}
		s.described[sql] = p
	}
	return ready, nil
}

// stillHolds reports whether preparing p's text again would give p.
func (s *Session) stillHolds(ctx context.Context, p *Prepared, declared []vector.Type) bool {
	q, ok := p.statement.(*ast.Query)
	if !ok || s.admit(q) != nil || !slices.EqualFunc(p.declared, declared, vector.Type.Equal) {
		return false
	}
	in, err := s.inputs(ctx, q, true)
	return err == nil && bytes.Equal(p.relations, appendColumns(nil, q, s.engine.describable(in)))
}

func (s *Session) prepare(ctx context.Context, p *Prepared, sql string) error {
	split, err := s.split(sql)
	if err != nil {
		return err
	}
	if len(split) > 1 {
		return fault.New(fault.Syntax, "cannot insert multiple commands into a prepared statement").
			WithHint("Send them one at a time.").At(sql, split[1][0].Pos)
	}
	whole := slices.Concat(split...)
	tokens := withOwnParameters(whole)
	count, err := param.Count(sql, tokens)
	if err != nil {
		return err
	}
	p.Params = make([]vector.Type, max(count, len(p.declared)))
	copy(p.Params, p.declared)
	p.types, p.mentions = param.Guess(tokens, p.Params), make([]int, len(p.Params))
	for _, t := range tokens {
		if n := param.Index(t); n >= 0 {
			p.mentions[n]++
		}
	}
	if p.Empty = len(whole) == 0; !p.Empty {
		if p.statement, err = s.parse(ctx, sql, whole); err != nil {
			return err
		}
		if err := s.admit(p.statement); err != nil {
			return err
		}
		if p.Fields, err = s.describe(ctx, p, p.statement, tokens); err != nil {
			return err
		}
	}
	param.Settle(tokens, p.types)
	for i, t := range p.Params {
		if t.Kind == vector.Null {
			p.Params[i] = p.types[i]
		}
	}
	return nil
}

// describe returns the columns of p's statement, or of one inside it, and infers p.types.
func (s *Session) describe(ctx context.Context, p *Prepared, statement ast.Statement, tokens []token.Token) ([]vector.Field, error) {
	switch st := statement.(type) {
	case *ast.Query:
		in, err := s.inputs(ctx, st, true)
		if err != nil {
			return nil, err
		}
		if st == p.statement {
			p.relations = appendColumns([]byte{}, st, s.engine.describable(in))
		}
		return s.describeWith(ctx, st, in, tokens, p.types)
	case *lateQuery:
		fields, err := s.describeLate(ctx, p, st)
		return fields, st.relocate(err)
	case *declaration:
		_, err := s.describe(ctx, p, st.query, tokens)
		return nil, err
	case *ast.Explain:
		_, err := s.describe(ctx, p, st.Statement, tokens)
		return result.Lines("", planColumn, nil).Fields(), err
	case *ast.CreateView:
		if at := slices.IndexFunc(tokens, func(t token.Token) bool { return t.Kind == token.Param }); at >= 0 {
			return nil, fault.New(fault.Unsupported, "a materialized view cannot have parameters").
				WithHint("Write the values into the statement.").At(st.Source, tokens[at].Pos)
		}
	case *ast.SetConfig:
		configTypes(st, p.types)
		return result.Table("", configColumns(st), nil).Fields(), nil
	case *ast.Show:
		rows, err := s.show(st)
		if err != nil {
			return nil, err
		}
		return rows.Fields(), nil
	case *ast.ShowViews:
		return history.Columns(infoView), nil
	case *ast.ShowCreateView:
		return result.Lines("", definitionColumn, nil).Fields(), nil
	case *ast.Execute:
		named, err := s.findNamed(st)
		if err != nil {
			return nil, err
		}
		return named.Fields, nil
	case *ast.Fetch:
		c, err := s.findCursor(st.Span, st.Name)
		if err != nil || st.Move {
			return nil, err
		}
		return c.rows.Fields(), nil
	}
	return nil, nil
}

// describeWith returns the columns of a query, and infers the missing types of the parameters among tokens.
func (s *Session) describeWith(ctx context.Context, q *ast.Query, in inputs, tokens []token.Token, types []vector.Type) ([]vector.Field, error) {
	binder, err := s.engine.Queries.Bind(ctx, q, s.engine.describable(in))
	if err != nil {
		return nil, in.discreet(ctx, err)
	}
	defer binder.Close()
	fields, err := param.Describe(ctx, binder, tokens, types)
	return result.Of("", fields).Fields(), in.discreet(ctx, err)
}

func (s *Session) describeLate(ctx context.Context, p *Prepared, st *lateQuery) ([]vector.Field, error) {
	if s.engine.catalog.Owns(ctx, st.tokens) {
		param.Settle(st.tokens, p.types)
		return param.WithSamples(p.types, func(constants []param.Constant) ([]vector.Field, error) {
			return s.engine.catalog.Describe(ctx, param.FillText(st.Source, st.tokens, constants), s.caller())
		})
	}
	q, err := s.personalize(st)
	if err != nil {
		return nil, err
	}
	return s.describe(ctx, p, q, st.tokens)
}

// Execute runs a prepared statement, whose rows have the columns that it was
// prepared with. The caller closes them, and keeps ctx alive until then.
func (s *Session) Execute(ctx context.Context, p *Prepared, args []Arg) (*result.Rows, error) {
	b, err := s.bind(p, args)
	if err != nil {
		return nil, s.refuse(tagOf(p.statement), err)
	}
	if p.Empty {
		return result.Done(""), nil
	}
	return s.start(ctx, p.statement, b)
}

func (s *Session) bind(p *Prepared, args []Arg) (b binding, err error) {
	if len(args) != len(p.Params) {
		return b, fault.New(fault.ProtocolViolation, "the statement takes %d parameters, and was given %d", len(p.Params), len(args))
	}
	size := 0
	if !p.Empty {
		size = len(p.statement.Where().Text)
	}
	for i, arg := range args {
		size += len(arg.Text) * max(p.mentions[i], 1)
	}
	if err := s.cfg.Limits.checkStatement(size); err != nil {
		return b, err
	}
	b = binding{p, args, make([]param.Constant, len(args))}
	for i, arg := range args {
		if arg.Null {
			b.constants[i] = param.Null(p.types[i])
		} else if b.constants[i], err = param.Value(arg.Text, p.types[i]); err != nil {
			return b, fmt.Errorf("parameter $%d: %w", i+1, err)
		}
	}
	return b, nil
}
