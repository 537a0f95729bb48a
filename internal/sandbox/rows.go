package sandbox

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/duck"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake/write"
	"github.com/mvd/mvd/internal/token"
	"github.com/mvd/mvd/internal/vector"
)

// resolve returns the fields that a list of column names means.
func (s *session) resolve(t *write.Table, names []token.Token) ([]vector.Field, error) {
	var found []vector.Field
	fields := t.Fields()
	for _, name := range names {
		i := write.FieldIndex(fields, name.Value)
		if i < 0 {
			var known []string
			for _, f := range fields {
				known = append(known, f.Name)
			}
			return nil, write.NoColumn(t.Name(), name.Value, known).At(s.script, name.Pos)
		}
		if write.FieldIndex(found, name.Value) >= 0 {
			return nil, fault.New(fault.Duplicate, "column %q is given twice", name.Value).WithHint("Leave one out.").At(s.script, name.Pos)
		}
		found = append(found, fields[i])
	}
	return found, nil
}

type insert struct {
	name    tableName
	columns []token.Token
	query   fragment
}

func (st *insert) run(ctx context.Context, s *session) (_ string, err error) {
	t, err := s.loadToChange(ctx, st.name)
	if err != nil {
		return "", err
	}
	given := t.Fields()
	if st.columns != nil {
		if given, err = s.resolve(t, st.columns); err != nil {
			return "", err
		}
	}
	if err := s.expose(ctx, st.query); err != nil {
		return "", err
	}
	source := st.query
	if source[0].Is("values") {
		// A real INSERT casts each value to its column. A VALUES query would
		// first force the values of a column to one type, and might round them.
		staging := duck.Ident(st.name.String())
		if err := s.exec(ctx, new(query).add("CREATE TABLE ", staging, " ", duck.Columns(given))); err != nil {
			return "", err
		}
		if err := s.exec(ctx, new(query).add("INSERT INTO ", staging, " ").user(source)); err != nil {
			return "", s.at(source[0].Pos, err)
		}
		source = fragment{{Kind: token.Word, Text: "FROM " + staging, Pos: source[0].Pos}}
	} else if fields, err := s.describe(ctx, new(query).user(source)); err != nil {
		return "", err
	} else if len(fields) != len(given) {
		return "", fault.New(fault.InvalidStatement, "the query has %s, but the INSERT needs %d", counted(len(fields), "column"), len(given)).
			WithHint("List the columns to fill after the table's name.").At(s.script, source[0].Pos)
	}
	rows, err := s.appendRows(ctx, t, castQuery(source, given, t))
	return fmt.Sprintf("Inserted %s into %s.", counted(rows, "row"), st.name), err
}

// castQuery selects all of a table's fields from a query whose columns are the given ones.
func castQuery(source fragment, given []vector.Field, t *write.Table) *query {
	fields := t.Fields()
	items := make([]string, len(fields))
	for i, f := range fields {
		value := defaultOf(t, i)
		if at := slices.IndexFunc(given, func(g vector.Field) bool { return g.ID == f.ID }); at >= 0 {
			value = fmt.Sprint("#", at+1)
		}
		items[i] = "CAST(" + value + " AS " + duck.TypeName(f.Type) + ")"
	}
	return new(query).add("SELECT ", strings.Join(items, ", "), " FROM (").user(source).add(")")
}

// defaultOf spells the value of a column that a new row leaves out, for a cast to its type.
func defaultOf(t *write.Table, column int) string {
	switch v := t.WriteDefault(column); {
	case v == nil:
		return "NULL"
	case v.Type.Kind == vector.String:
		return "decode(unhex('" + hex.EncodeToString(v.Bytes(0)) + "'))" // a literal cannot hold a NUL
	default:
		return duck.Literal(vector.Text(v, 0))
	}
}

func (s *session) appendRows(ctx context.Context, t *write.Table, q *query) (rows int, err error) {
	change := t.Begin(write.Options{})
	defer change.Abort()
	err = s.each(ctx, q, func(b *vector.Batch) error {
		rows += b.Len
		return change.Append(ctx, b.Cols, b.Len)
	})
	if err != nil {
		return 0, err
	}
	return rows, change.Commit(ctx)
}

type target struct {
	name  tableName
	alias string
}

type assignment struct {
	column token.Token
	value  fragment
}

// modify is an UPDATE or, without assignments, a DELETE.
type modify struct {
	target target
	set    []assignment
	where  fragment
}

func (st *modify) run(ctx context.Context, s *session) (string, error) {
	t, err := s.loadToChange(ctx, st.target.name)
	if err != nil {
		return "", err
	}
	files, q, err := st.matches(ctx, s, t)
	if err != nil {
		return "", err
	}
	change := t.Begin(write.Options{})
	defer change.Abort()
	rows, err := s.replaceRows(ctx, change, files, q, nil)
	if err != nil {
		return "", err
	}
	format := "Updated %s of %s."
	if st.set == nil {
		format = "Deleted %s from %s."
	}
	return fmt.Sprintf(format, counted(rows, "row"), st.target.name), change.Commit(ctx)
}

// replaceRows deletes the rows whose addresses q gives, and writes the values
// that follow an address, if any, as the row's new version. It first calls
// visit, unless that is nil.
func (s *session) replaceRows(ctx context.Context, change *write.Change, files []*write.File, q *query, visit func(f *write.File, pos int64) error) (rows int, err error) {
	rowIDs := vector.New(vector.Of(vector.BigInt))
	err = s.each(ctx, q, func(b *vector.Batch) error {
		rows += b.Len
		rowIDs.Resize(0)
		for i := range b.Len {
			f, pos := files[b.Cols[0].Ints[i]], b.Cols[1].Ints[i]
			if visit != nil {
				if err := visit(f, pos); err != nil {
					return err
				}
			}
			change.Delete(f, uint64(pos))
			if b.Cols[2].IsNull(i) && f.FirstRowID != nil {
				rowIDs.AppendInt(*f.FirstRowID + pos)
			} else {
				rowIDs.AppendRow(b.Cols[2], i)
			}
		}
		if len(b.Cols) == 3 {
			return nil
		}
		return change.Update(ctx, b.Cols[3:], rowIDs, b.Len)
	})
	return rows, err
}

// matches returns t's files, and a query of each matching row's address and,
// for an UPDATE, its new values.
func (st *modify) matches(ctx context.Context, s *session, t *write.Table) ([]*write.File, *query, error) {
	q, err := s.selectChanged(t, st.target.alias, st.set)
	if err != nil {
		return nil, nil, err
	}
	if err := s.expose(ctx, append(valuesOf(st.set), st.where)...); err != nil {
		return nil, nil, err
	}
	files, rows, err := s.scan(ctx, t)
	if err != nil {
		return nil, nil, err
	}
	q.add(" FROM ", rows, " AS ", duck.Ident(st.target.alias))
	if st.where != nil {
		q.add(" WHERE (").user(st.where).add(")")
	}
	return files, q, nil
}

func valuesOf(set []assignment) []fragment {
	var values []fragment
	for _, a := range set {
		values = append(values, a.value)
	}
	return values
}

// selectChanged starts a query of a row's address and, if there are
// assignments, its new values.
func (s *session) selectChanged(t *write.Table, alias string, set []assignment) (*query, error) {
	q := new(query).add("SELECT ", rowAddress)
	if set == nil {
		return q, nil
	}
	return q, s.selectValues(q.add(", "), t, set, func(_ int, f vector.Field) string { return duck.Ident(alias, f.Name) })
}

// selectValues adds an item for each of t's columns: the value assigned, or else what otherwise gives.
func (s *session) selectValues(q *query, t *write.Table, set []assignment, otherwise func(int, vector.Field) string) error {
	var names []token.Token
	for _, a := range set {
		names = append(names, a.column)
	}
	assigned, err := s.resolve(t, names)
	if err != nil {
		return err
	}
	for column, f := range t.Fields() {
		if column > 0 {
			q.add(", ")
		}
		if i := write.FieldIndex(assigned, f.Name); i >= 0 {
			q.add("CAST((").user(set[i].value).add(")")
		} else {
			q.add("CAST(", otherwise(column, f))
		}
		q.add(" AS ", duck.TypeName(f.Type), ")")
	}
	return nil
}
