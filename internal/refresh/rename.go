package refresh

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/sqlparse"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/token"
)

// followRename makes the views that read old read it by its new name, under which
// tx already has it. They keep their rows and their state.
func (w *world) followRename(ctx context.Context, tx *store.Tx, old *store.View, name string) error {
	from, to := strings.ToLower(old.Name), strings.ToLower(name)
	for _, reader := range readersOf(w.at, old) {
		v, def := *reader, *reader.Definition
		v.Definition, v.Inputs, def.Views = &def, withKey(v.Inputs, from, to), withKey(def.Views, from, to)
		var err error
		if def.SQL, err = renameInSQL(def.SQL, from, name); err == nil {
			err = w.checkUnchanged(ctx, &def)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			return fault.New(fault.HasDependants, "cannot rename %s: %s reads it, and cannot follow: %v", old.Name, reader.Name, err).
				WithHint("Refresh that view and try again, or drop it and create it with the new name.")
		}
		tx.PutView(&v)
	}
	return nil
}

// withKey returns a copy of m that has what was under one key under another.
func withKey[V any](m map[string]V, from, to string) map[string]V {
	m = maps.Clone(m)
	if value, ok := m[from]; ok {
		delete(m, from)
		m[to] = value
	}
	return m
}

// checkUnchanged fails unless a definition's SELECT gives its columns and its plan.
func (w *world) checkUnchanged(ctx context.Context, def *store.Definition) error {
	q, err := sqlparse.ParseQuery(def.SQL)
	if err != nil {
		return err
	}
	bound, _, err := w.bind(ctx, *def, q, def.Tables)
	if err == nil && (!sameFields(bound.Columns, def.Columns) || def.Fingerprint != "" && bound.Fingerprint != def.Fingerprint) {
		err = fault.New(fault.WrongState, "its SELECT would have other columns or another plan")
	}
	return err
}

// renameInSQL returns a SELECT in which the view of the lower-case name from is
// read by another name. It keeps the old one as an alias.
func renameInSQL(sql, from, to string) (string, error) {
	q, err := sqlparse.ParseQuery(sql)
	if err != nil {
		return "", err
	}
	tokens, err := token.Scan(sql)
	if err != nil {
		return "", err
	}
	aliased := map[int]bool{} // by the position of each mention
	ast.WalkTerms(q.Terms, func(rest []ast.Term) {
		if t := rest[0].Table; t != nil && t.InViewSchema() && strings.ToLower(t.Name) == from {
			aliased[t.Pos] = rest[0].Aliased
		}
	})
	name := ast.FormatName(to)
	if slices.ContainsFunc(tokens, func(t token.Token) bool { return t.IsName() && strings.EqualFold(t.Value, to) }) {
		name = ast.ViewSchema + "." + name // a WITH query may go by the bare name
	}
	var out strings.Builder
	done := 0
	for i, t := range tokens {
		hasAlias, mention := aliased[t.Pos]
		if !mention {
			continue
		}
		for i+2 < len(tokens) && tokens[i+1].Is(".") {
			i += 2
		}
		out.WriteString(sql[done:t.Pos] + name)
		if !hasAlias {
			out.WriteString(" AS " + ast.FormatName(tokens[i].Value))
		}
		done = tokens[i].End()
	}
	return out.String() + sql[done:], nil
}
