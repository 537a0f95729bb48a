package advise

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/rewrite"
	"github.com/mvd/mvd/internal/sqlparse"
	"github.com/mvd/mvd/internal/vector"
)

// source is a join of base tables, with the blocks that aggregate it.
type source struct {
	db      Database
	id      string
	from    ast.Table
	tables  []*table
	resolve rewrite.Tables
	// largest is the table that a view's size is held against.
	largest *table
	// scanned is the rows of all its tables, and at least 1.
	scanned float64
	blocks  []*block

	// candidates holds views by their SQL. One that is invalid is nil.
	candidates map[string]*rewrite.Candidate
	// types holds those of keys and aggregates, by their SQL.
	types map[string]vector.Type
	// shared is the sample for all drafts, or nil if each needs its own.
	shared *sample
	sizes  map[string]float64
}

type table struct {
	*ast.TableRef
	alias  string
	fields []vector.Field
	rows   int64
}

func newSource(ctx context.Context, db Database, shape rewrite.Shape, bound *Bound) (s *source, err error) {
	s = &source{
		db: db, id: shape.Source, resolve: bound.Tables, scanned: 1,
		candidates: map[string]*rewrite.Candidate{}, types: map[string]vector.Type{}, sizes: map[string]float64{},
	}
	s.from = mapTables(shape.From, func(ref *ast.TableRef) ast.Table {
		t := &table{TableRef: &ast.TableRef{Name: ref.Name, Alias: ref.Alias}, alias: ref.Alias.Name}
		if t.alias == "" || strings.EqualFold(t.alias, t.Name.Name) {
			t.alias, t.Alias = t.Name.Name, ast.Alias{}
		}
		_, t.fields, _ = bound.Tables(ref.Name)
		s.tables = append(s.tables, t)
		return t.TableRef
	})
	for _, t := range s.tables {
		if t.rows, err = db.Rows(ctx, t.Name); err != nil {
			return nil, err
		}
		if s.scanned += float64(t.rows); s.largest == nil || t.rows > s.largest.rows {
			s.largest = t
		}
	}
	return s, nil
}

// mapTables returns a copy of a join with other tables.
func mapTables(from ast.Table, f func(*ast.TableRef) ast.Table) ast.Table {
	switch from := from.(type) {
	case *ast.TableRef:
		return f(from)
	case *ast.Join:
		join := *from
		join.Left, join.Right = mapTables(from.Left, f), mapTables(from.Right, f)
		return &join
	}
	return from
}

func (t *table) field(name string) (vector.Field, bool) {
	if i := slices.IndexFunc(t.fields, func(f vector.Field) bool { return strings.EqualFold(f.Name, name) }); i >= 0 {
		return t.fields[i], true
	}
	return vector.Field{}, false
}

// field returns the field that e is, if it is a whole column.
func (s *source) field(e ast.Expr) (vector.Field, bool) {
	if c, ok := e.(*ast.Column); ok && len(c.Parts) == 2 {
		for _, t := range s.tables {
			if strings.EqualFold(t.alias, c.Parts[0].Name) {
				return t.field(c.Parts[1].Name)
			}
		}
	}
	return vector.Field{}, false
}

// shapeText tells the different blocks of a query apart.
func shapeText(s rewrite.Shape) string {
	parts := []string{s.Source, "keys"}
	for _, k := range s.Keys {
		parts = append(parts, ast.Format(k))
	}
	for _, f := range s.Filters {
		parts = append(parts, "filter", ast.Format(f.Cond))
	}
	for _, a := range s.Aggregates {
		parts = append(parts, "aggregate", ast.Format(a.Call))
	}
	return fmt.Sprintf("%q", parts)
}

// candidate returns a draft as the matcher would see it, read back from the text that would be printed.
func (s *source) candidate(ctx context.Context, d draft) *rewrite.Candidate {
	sql := s.sql(d)
	c, known := s.candidates[sql]
	if known {
		return c
	}
	if q, err := sqlparse.ParseQuery(sql); err == nil && q.Tree != nil {
		if columns := s.columns(ctx, d, sql); columns != nil {
			name := ast.TableName{Schema: ast.ViewSchema, Name: "proposed view"}
			c = rewrite.Analyze(rewrite.View{Name: name.Name, Relation: name, Select: q.Tree, Columns: columns}, s.resolve)
		}
	}
	s.candidates[sql] = c
	return c
}

// columns returns those of a draft, or nil if it is invalid. Binding is slow, so it is only done for an item of unknown type.
func (s *source) columns(ctx context.Context, d draft, sql string) (columns []vector.Field) {
	items := slices.Concat(d.keys, d.aggregates)
	for i, e := range items {
		text := ast.Format(e)
		if _, known := s.types[text]; !known {
			bound, err := s.db.Bind(ctx, "", sql)
			if err != nil || len(bound.Columns) != len(items) {
				return nil
			}
			for j, f := range bound.Columns {
				s.types[ast.Format(items[j])] = f.Type
			}
		}
		columns = append(columns, vector.Field{Name: "c" + strconv.Itoa(i), Type: s.types[text]})
	}
	return columns
}

// answers reports whether the matcher would answer each of the blocks, in its query, from a draft.
func (s *source) answers(ctx context.Context, d draft, blocks ...*block) bool {
	c := s.candidate(ctx, d)
	return c != nil && !slices.ContainsFunc(blocks, func(b *block) bool {
		r := rewrite.Rewrite(b.query.tree, b.query.Tables, []rewrite.Offer{{Candidate: c}})
		return r.Select == nil || slices.ContainsFunc(rewrite.Shapes(r.Select, b.query.Tables), func(rest rewrite.Shape) bool { return shapeText(rest) == b.text })
	})
}
