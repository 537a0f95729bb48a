package rewrite

import (
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/vector"
)

// from binds a FROM clause or a part of one, which an outer join may pad with NULLs.
func (b *binder) from(t ast.Table, ctes *cte, padded bool) (region, scope) {
	switch t := t.(type) {
	case *ast.Join:
		return b.join(t, ctes, padded)
	case *ast.Derived:
		inner := b.query(t.Select, setting{ctes: ctes})
		r, columns := b.derived(inner, padded)
		return r, b.expose(inner.names(), columns, ast.TableName{}, t.Alias)
	case *ast.TableRef:
		if w := ctes.find(t.Name); w != nil {
			inner := b.query(w.Select, setting{ctes: w.outer})
			r, columns := b.derived(inner, padded)
			return r, b.expose(ast.Renamed(inner.names(), w.Columns), columns, t.Name, t.Alias)
		}
		id, fields, ok := b.tables(t.Name)
		if !ok {
			b.fail("reads %s, which is not a base table", t.Name)
		}
		s := &source{id: "table " + id, table: t.Name, columns: mapped(fields, func(f vector.Field) string { return f.Name })}
		columns := s.terms(func(i int) expr.Expr { return expr.Col(0, fields[i].Type) })
		return region{sources: []*source{s}}, b.expose(s.columns, columns, t.Name, t.Alias)
	default:
		return region{}, nil
	}
}

func (b *block) names() []string { return mapped(b.outputs, func(o output) string { return o.name }) }

// terms returns the columns of s.
func (s *source) terms(typed func(i int) expr.Expr) []term {
	columns := make([]term, len(s.columns))
	for i := range columns {
		columns[i] = term{kind: column, traits: hasColumn, size: 1, typed: typed(i), source: s, index: i}
	}
	return columns
}

// derived merges a derived table into the block that reads it, or else makes it a source.
func (b *binder) derived(inner *block, padded bool) (region, []term) {
	if b.failed() {
		return region{}, make([]term, len(inner.outputs))
	}
	// Padding makes a column NULL, but not an expression that is computed after it.
	movable := func(o output) bool {
		return o.kind == column || !padded && (o.traits != 0 || variable(o.typed) != nil)
	}
	if inner.isPlain() && every(inner.outputs, movable) {
		return inner.from, mapped(inner.outputs, func(o output) term { return *settled(o.term) })
	}
	s := &source{id: newCanon(nil, nil).block(inner), columns: inner.names(), sorted: len(inner.order) > 0 || inner.inheritsOrder()}
	return region{sources: []*source{s}}, s.terms(func(i int) expr.Expr { return variable(inner.outputs[i].typed) })
}

// settled casts a literal, whose type would otherwise bend to its context.
func settled(t *term) *term {
	if !t.isLiteral() || variable(t.typed) == nil {
		return t
	}
	u := newTerm(scalar, cast(hole, t.valueType()), t)
	u.typed = expr.Settle(u.typed)
	return u
}

// expose puts columns in scope under a table's name or its alias.
func (b *binder) expose(names []string, columns []term, table ast.TableName, alias ast.Alias) scope {
	if len(alias.Columns) > len(names) {
		b.fail("has more aliases than columns")
	}
	if table.Schema == "" || len(alias.Columns) > 0 {
		names = ast.Renamed(names, alias.Columns)
	}
	if alias.Name != "" {
		table = ast.TableName{Name: alias.Name}
	}
	s := make(scope, len(names))
	for i, name := range names {
		t := &columns[i]
		t.origin, t.viaAlias = t, false
		s[i] = scopeColumn{&table, name, t, t}
	}
	b.spend(len(s) / 8)
	return s
}

func (b *binder) join(j *ast.Join, ctes *cte, padded bool) (region, scope) {
	left, leftScope := b.from(j.Left, ctes, padded || j.Kind == ast.Right || j.Kind == ast.Full)
	right, rightScope := b.from(j.Right, ctes, padded || j.Kind == ast.Left || j.Kind == ast.Full)
	if b.failed() {
		return region{}, nil
	}
	both := append(leftScope, rightScope...)
	var on []*term
	if j.On != nil {
		on = clause{binder: b, setting: setting{ctes: ctes}, from: both}.conditions(j.On)
	} else if j.Kind != ast.Cross {
		on = b.using(j, both[:len(leftScope)], both[len(leftScope):])
	}
	switch j.Kind {
	case ast.Left:
		return left.times(region{lefts: []region{right.times(region{conds: on})}}), both
	case ast.Right:
		return right.times(region{lefts: []region{left.times(region{conds: on})}}), both
	case ast.Full:
		return region{fulls: []fullJoin{{[2]region{left, right}, on}}}, both
	default:
		return left.times(right).times(region{conds: on}), both
	}
}

// using returns the equalities of USING or NATURAL, and leaves one column for each shared name.
func (b *binder) using(j *ast.Join, left, right scope) (conds []*term) {
	names := slices.Clip(j.Using)
	for _, c := range left {
		if name := []ast.Ident{{Name: c.name}}; j.Natural && c.bare != nil && len(right.find(name)) > 0 {
			names = append(names, name...)
		}
	}
	if len(names) == 0 {
		b.fail("has a NATURAL JOIN without a common column")
	}
	for _, name := range names {
		ls, rs := left.find([]ast.Ident{name}), right.find([]ast.Ident{name})
		if len(ls) != 1 || len(rs) != 1 {
			b.fail("joins USING %s, which is not one column of each side", name.Name)
			return nil
		}
		l, r := ls[0], rs[0]
		// DuckDB merges all the columns that earlier joins have merged, in an order of its own.
		earlier := func(s scope) bool {
			return slices.ContainsFunc(s, func(c scopeColumn) bool { return c.bare == nil && ast.SameName(c.name, name.Name) })
		}
		if l.bare.origin == nil || r.bare.origin == nil || j.Kind == ast.Full && (earlier(left) || earlier(right)) {
			b.fail("has several joins USING %s, of which one is a FULL JOIN", name.Name)
		}
		conds = append(conds, operation("=", l.bare, r.bare))
		switch j.Kind {
		case ast.Right:
			l.bare = r.bare
		case ast.Full:
			l.bare = newTerm(scalar, call("coalesce", hole, hole), l.bare, r.bare)
		}
		r.bare = nil
	}
	return conds
}

// combined binds a set operation or VALUES as a source, and returns its columns.
func (b *binder) combined(body ast.Body, ctes *cte) (*source, []term) {
	var parts []*block
	var name string
	switch body := body.(type) {
	case *ast.SetOp:
		if name = string(body.Kind); body.All {
			name += " ALL"
		}
		for _, side := range []ast.Body{body.Left, body.Right} {
			parts = append(parts, b.query(&ast.Select{Body: side}, setting{ctes: ctes}))
		}
	case *ast.Values:
		name = "VALUES"
		for _, row := range body.Rows {
			part := &block{}
			for i, e := range row {
				part.outputs = append(part.outputs, output{"col" + ast.Format(number(i)), clause{binder: b}.bind(e)})
			}
			parts = append(parts, part)
		}
	}
	if !every(parts, func(p *block) bool { return len(p.outputs) == len(parts[0].outputs) }) {
		b.fail("combines queries of different widths")
	}
	if b.failed() {
		return &source{}, nil
	}
	forms := mapped(parts, func(p *block) string { return newCanon(nil, nil).block(p) })
	s := &source{id: name + "(" + strings.Join(forms, ", ") + ")", columns: parts[0].names()}
	s.sorted = slices.ContainsFunc(parts, func(p *block) bool { return len(p.order) > 0 || p.inheritsOrder() })
	return s, s.terms(func(i int) expr.Expr {
		common := vector.Of(vector.Null)
		for _, p := range parts {
			var err error
			if common, err = expr.CommonType(common, p.outputs[i].valueType()); err != nil || p.outputs[i].typed == nil || name == "VALUES" {
				return nil
			}
		}
		return variable(expr.Col(0, common))
	})
}
