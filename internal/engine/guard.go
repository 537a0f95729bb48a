package engine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/query"
	"github.com/mvd/mvd/internal/result"
	"github.com/mvd/mvd/internal/sqlparse"
	"github.com/mvd/mvd/internal/token"
	"github.com/mvd/mvd/internal/vector"
)

// DuckDB binds the user's own words before a rewritten query runs, and that must
// then give the same columns. The answer is kept for all queries of one shape.

const mostShapes = 2048

// shapeKey stands for the queries that bind alike: the same text but for the constants
// that filters compare with, over relations with the same columns.
type shapeKey [sha256.Size]byte

var errOtherColumns = errors.New("it gives other columns")

// checkColumns fails unless got has the names and types of the original's columns.
func (r *route) checkColumns(got []vector.Field) error {
	if len(got) != len(r.columns) {
		return fmt.Errorf("%w: %d instead of %d", errOtherColumns, len(got), len(r.columns))
	}
	for i, want := range r.columns {
		if !sameColumns(got[i:i+1], r.columns[i:i+1]) {
			return fmt.Errorf("%w: %q %s instead of %q %s", errOtherColumns, got[i].Name, got[i].Type, want.Name, want.Type)
		}
	}
	return nil
}

// originalColumns returns the columns of the query as written, if it binds.
func (r *route) originalColumns(ctx context.Context) ([]vector.Field, error) {
	key := r.shape()
	if columns, ok := r.engine.columns.Get(key); ok {
		return columns, nil
	}
	// A rewritten query is printed from the tree, where a quoted name may have lost its quotes.
	printed := ast.Format(r.plain.Tree)
	if again, err := sqlparse.ParseQuery(printed); err != nil || again.Tree == nil || ast.Format(again.Tree) != printed {
		return nil, errors.New("the query has a name that could be taken for a keyword")
	}
	columns, err := r.engine.columnsOf(ctx, r.original, r.in.unbarred())
	if err != nil {
		return nil, errors.New("the query is not valid on its base tables")
	}
	r.engine.columns.Add(key, columns)
	return columns, nil
}

// columnsOf returns the columns that a client would get of q, reading no data.
func (e *Engine) columnsOf(ctx context.Context, q *ast.Query, in query.Inputs) ([]vector.Field, error) {
	binder, err := e.Queries.Bind(ctx, q, in)
	if err != nil {
		return nil, err
	}
	defer binder.Close()
	columns, err := binder.Columns(ctx, func(terms []ast.Term) []ast.Term { return terms })
	return result.Of("", columns).Fields(), err
}

func (r *route) shape() shapeKey {
	constants := comparands{}
	constants.inBody(r.plain.Tree)
	var text []byte
	var add func(terms []ast.Term)
	add = func(terms []ast.Term) {
		for _, t := range terms {
			switch value, compared := constants[t.Pos]; {
			case t.Table != nil:
				text = fmt.Appendf(text, "%q%q%q", t.Table.Catalog, t.Table.String(), t.Table.Ref)
			case compared && value == t.Value && t.Kind == token.String:
				text = append(text, 's')
			case compared && value == t.Value && t.Kind == token.Number && len(value) <= 18 && strings.Trim(value, "0123456789.") == "":
				text = append(text, either(strings.Contains(value, "."), "d", "i")...)
			default:
				text = strconv.AppendQuote(append(text, byte(t.Kind)), either(t.Kind == token.String, t.Value, t.Text))
			}
			if t.Close != "" {
				add(t.Inner)
				text = append(text, ')')
			}
		}
	}
	add(r.plain.Terms)
	return sha256.Sum256(appendColumns(text, r.original, r.in.unbarred()))
}

// comparands holds, by position, the constants that a WHERE or an ON compares with. Their
// kinds bear on whether a query binds, but their values neither on that nor on its columns.
// Elsewhere they may: a select list has to repeat the constants of its GROUP BY.
type comparands map[int]string

func (c comparands) inBody(n ast.Node) {
	switch n := n.(type) {
	case *ast.Select:
		for _, cte := range n.With {
			c.inBody(cte.Select)
		}
		c.inBody(n.Body)
	case *ast.SetOp:
		c.inBody(n.Left)
		c.inBody(n.Right)
	case *ast.Core:
		c.inBody(n.From)
		c.inCondition(n.Where)
	case *ast.Derived:
		c.inBody(n.Select)
	case *ast.Join:
		c.inBody(n.Left)
		c.inBody(n.Right)
		c.inCondition(n.On)
	}
}

func (c comparands) inCondition(e ast.Expr) {
	op, ok := e.(*ast.Op)
	if !ok {
		return
	}
	for _, arg := range op.Args {
		switch op.Name {
		case "and", "or", "not":
			c.inCondition(arg)
		case "=", "<>", "<", "<=", ">", ">=", "between", "in":
			if cast, ok := arg.(*ast.Cast); ok {
				arg = cast.Expr
			}
			if literal, ok := arg.(*ast.Literal); ok {
				c[literal.Pos] = strings.TrimPrefix(literal.Value, either(literal.Kind == ast.Number, "-", ""))
			}
		}
	}
}
