package sandbox

import (
	"context"
	"fmt"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/mvd/mvd/internal/duck"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake/write"
	"github.com/mvd/mvd/internal/token"
	"github.com/mvd/mvd/internal/vector"
)

type merge struct {
	target  target
	source  fragment // a query
	alias   string
	columns []string // new names for the source's, quoted
	on      fragment
	clauses []mergeClause
}

// side says which rows a WHEN clause is for.
type side int

const (
	matched side = iota
	sourceOnly
	targetOnly
)

// mergeClause inserts values on the side sourceOnly. On the others it updates
// or, without assignments, deletes.
type mergeClause struct {
	pos       int
	side      side
	condition fragment
	set       []assignment
	columns   []token.Token
	values    []fragment
}

func (p parser) merge() statement {
	p.Expect("into")
	st := &merge{target: p.target(), alias: "$source"}
	p.Expect("using")
	if p.Accept("(") {
		st.source = p.fragment("a query")
		p.Expect(")")
	} else {
		start := *p.Cursor
		st.alias = p.branchName().table
		st.source, _ = token.Scan("SELECT * FROM") // which cannot fail
		for !start.Done() && start.Peek().Pos < p.Peek().Pos {
			st.source = append(st.source, start.Next())
		}
	}
	if p.Accept("as") || p.Peek().IsIdentifier() {
		if st.alias = p.Name("an alias").Value; p.Peek().Is("(") {
			p.list(func() { st.columns = append(st.columns, duck.Ident(p.word("a column name").Value)) })
		}
	}
	p.Expect("on")
	st.on = p.fragment("a condition", "when")
	for more := true; more; more = p.Peek().Is("when") {
		st.clauses = append(st.clauses, p.mergeClause())
	}
	return st
}

func (p parser) mergeClause() mergeClause {
	c := mergeClause{pos: p.Peek().Pos}
	p.Expect("when")
	if p.Accept("not", "matched", "by", "source") {
		c.side = targetOnly
	} else if p.Accept("not", "matched") {
		c.side = sourceOnly
		p.Accept("by", "target")
	} else {
		p.Expect("matched")
	}
	if p.Accept("and") {
		c.condition = p.fragment("a condition", "then")
	}
	p.Expect("then")
	if c.side == sourceOnly {
		if p.Expect("insert"); p.Peek().Is("(") {
			p.list(func() { c.columns = append(c.columns, p.word("a column name")) })
		}
		p.Expect("values")
		p.list(func() { c.values = append(c.values, p.fragment("a value", ",")) })
	} else if p.OneOf("update", "delete") == "update" {
		c.set = p.assignments("when")
	}
	return c
}

func (st *merge) run(ctx context.Context, s *session) (string, error) {
	t, err := s.loadToChange(ctx, st.target.name)
	if err != nil {
		return "", err
	}
	fragments := []fragment{st.source, st.on}
	for _, c := range st.clauses {
		fragments = append(append(append(fragments, c.condition), c.values...), valuesOf(c.set)...)
	}
	if err := s.expose(ctx, fragments...); err != nil {
		return "", err
	}
	files, rows, err := s.scan(ctx, t)
	if err != nil {
		return "", err
	}
	// Each clause is a query of its own, and all must see the same source rows.
	if err := s.exec(ctx, new(query).add(`CREATE TABLE "$source" AS FROM (`).user(st.source).add(")")); err != nil {
		return "", err
	}
	change := t.Begin(write.Options{})
	defer change.Abort()
	var inserted, updated, deleted int
	once := eachRowOnce()
	for i, c := range st.clauses {
		q, err := st.query(s, t, rows, i)
		if err != nil {
			return "", err
		}
		var n int
		switch {
		case c.side == sourceOnly:
			err = s.each(ctx, q, func(b *vector.Batch) error {
				inserted += b.Len
				return change.Append(ctx, b.Cols, b.Len)
			})
		case c.set == nil:
			n, err = s.replaceRows(ctx, change, files, q, once)
			deleted += n
		default:
			n, err = s.replaceRows(ctx, change, files, q, once)
			updated += n
		}
		if err != nil {
			return "", s.at(c.pos, err)
		}
	}
	return fmt.Sprintf("Merged into %s: %d inserted, %d updated, %d deleted.", st.target.name, inserted, updated, deleted), change.Commit(ctx)
}

// eachRowOnce returns a function that fails when it meets a row again.
func eachRowOnce() func(*write.File, int64) error {
	seen := map[*write.File]*roaring64.Bitmap{}
	return func(f *write.File, pos int64) error {
		if seen[f] == nil {
			seen[f] = roaring64.New()
		}
		if !seen[f].CheckedAdd(uint64(pos)) {
			return fault.New(fault.BadData, "MERGE would change one row for more than one source row").
				WithHint("Keep one source row for each key, or narrow the ON condition.")
		}
		return nil
	}
}

// query selects what clause i changes: the rows of its side that meet its
// condition and that of no earlier clause.
func (st *merge) query(s *session, t *write.Table, rows string, i int) (q *query, err error) {
	c := st.clauses[i]
	target, source := rows+" AS "+duck.Ident(st.target.alias), `"$source" AS `+duck.Ident(st.alias)
	if st.columns != nil {
		source += "(" + strings.Join(st.columns, ", ") + ")"
	}
	if c.side == sourceOnly {
		q, err = c.selectInserted(s, t)
	} else {
		q, err = s.selectChanged(t, st.target.alias, c.set)
	}
	if err != nil {
		return nil, err
	}
	switch c.side {
	case matched:
		q.add(" FROM ", target, ", ", source, " WHERE (")
	case sourceOnly:
		q.add(" FROM ", source, " WHERE NOT EXISTS (FROM ", target, " WHERE ")
	case targetOnly:
		q.add(" FROM ", target, " WHERE NOT EXISTS (FROM ", source, " WHERE ")
	}
	q.user(st.on).add(")")
	for _, earlier := range st.clauses[:i] {
		if earlier.side == c.side && earlier.condition == nil {
			q.add(" AND false")
		} else if earlier.side == c.side {
			q.add(" AND (").user(earlier.condition).add(") IS NOT TRUE")
		}
	}
	if c.condition != nil {
		q.add(" AND (").user(c.condition).add(")")
	}
	return q, nil
}

func (c mergeClause) selectInserted(s *session, t *write.Table) (*query, error) {
	columns := c.columns
	if columns == nil {
		for _, f := range t.Fields() {
			columns = append(columns, token.Token{Value: f.Name})
		}
	}
	if len(columns) != len(c.values) {
		return nil, fault.New(fault.InvalidStatement, "the INSERT has %s for %s", counted(len(c.values), "value"), counted(len(columns), "column")).
			WithHint("List the columns to fill after INSERT.").At(s.script, c.pos)
	}
	set := make([]assignment, len(columns))
	for i := range set {
		set[i] = assignment{columns[i], c.values[i]}
	}
	q := new(query).add("SELECT ")
	return q, s.selectValues(q, t, set, func(column int, _ vector.Field) string { return defaultOf(t, column) })
}
