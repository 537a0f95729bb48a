package planner

import (
	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/plan"
)

// A CTE or an alias is bound afresh at each mention, so a short query can stand
// for a huge one. Past these limits it is left to DuckDB.
const (
	maxBlocks = 2_000
	maxTerms  = 200_000
)

// binder turns the tree of one query into relations.
type binder struct {
	columns
	source        string
	tables        map[string]plan.Table
	delegate      expr.Delegate
	blocks, terms int
	fullJoins     int
	relations     int
	searched      int
	// mentions counts the uses of each name that could be a CTE's, folded.
	mentions map[string]int
	// enclosing is nil outside any subquery or right side of a join.
	enclosing *enclosing
	// grouped has each grouped block after those within it.
	grouped []groupedBlock
}

// output is a bound query with the names of its columns.
type output struct {
	relation
	cols  []*expr.Column
	names []string
}

// cte is a WITH query in scope. Those in outer are the ones that it can see.
type cte struct {
	*ast.CTE
	outer *cte
}

// unsupported names, as a noun phrase, a construct that DuckDB must recompute.
func unsupported(format string, args ...any) error {
	return fault.New(fault.Unsupported, format, args...)
}

// typed passes on a result of package expr. DuckDB is the judge of whatever
// that package refuses, so each of its errors means only "not maintained".
func typed[T any](result T, err error) (T, error) {
	if err != nil {
		err = unsupported("%w", err)
	}
	return result, err
}

func (b *binder) errorAt(pos int, code fault.Code, format string, args ...any) *fault.Error {
	return fault.New(code, format, args...).At(b.source, pos)
}

// suggest gives err the hint of a candidate near name, or else the fallback.
func suggest(err *fault.Error, name string, candidates []string, fallback string) *fault.Error {
	if hint := fault.Suggest(name, candidates); hint != "" {
		return err.WithHint("%s", hint)
	}
	return err.WithHint("%s", fallback)
}

func (b *binder) body(body ast.Body, ctes *cte) (*output, error) {
	if b.blocks++; b.blocks > maxBlocks {
		return nil, unsupported("more than %d nested queries", maxBlocks)
	}
	switch body := body.(type) {
	case *ast.Core:
		return b.core(body, ctes)
	case *ast.Select:
		return b.query(body, ctes)
	case *ast.SetOp:
		return b.setOp(body, ctes)
	case *ast.Values:
		return b.values(body, ctes)
	default:
		return nil, unsupported("the query %s", ast.Format(body))
	}
}

func (b *binder) distinct(in *output) (*output, error) {
	groups := &aggregation{columns: &b.columns, input: in.relation}
	out := &output{relation: groups, names: in.names}
	for _, c := range in.cols {
		if !comparesByEncoding(c.T) {
			return nil, unsupported("DISTINCT over the type %s", c.T)
		}
		out.cols = append(out.cols, groups.key(c))
	}
	return out, nil
}
