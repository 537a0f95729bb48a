package sandbox

import (
	"context"
	"fmt"
	"strconv"

	"github.com/mvd/mvd/internal/duck"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake/write"
	"github.com/mvd/mvd/internal/token"
	"github.com/mvd/mvd/internal/vector"
)

// alteration is what follows the table's name in ALTER TABLE.
type alteration func(ctx context.Context, s *session, t *write.Table) error

type alterTable struct {
	name  tableName
	pos   int
	apply alteration
}

func (st *alterTable) run(ctx context.Context, s *session) (string, error) {
	t, err := s.loadToChange(ctx, st.name)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Altered table %s.", st.name), s.at(st.pos, st.apply(ctx, s, t))
}

func (p parser) alterTable() statement {
	p.Expect("table")
	st := &alterTable{name: p.branchName(), pos: p.Peek().Pos}
	if st.name.branch != "" && !p.Peek().Is("rollback") {
		_ = p.Fail(st.name.pos, fault.InvalidStatement, "only ROLLBACK alters one branch").WithHint("Leave the branch out of the table's name.")
	}
	switch verb := p.OneOf("add", "drop", "rename", "alter", "set", "create", "rollback"); {
	case verb == "add" && p.Accept("partition", "field"):
		field := p.partition()
		st.apply = func(ctx context.Context, _ *session, t *write.Table) error { return t.AddPartitionField(ctx, field) }
	case verb == "add":
		st.apply = p.addColumns()
	case verb == "drop":
		st.apply = p.dropFromTable()
	case verb == "rename":
		p.Expect("column")
		path := p.path()
		p.Expect("to")
		name := p.word("a column name").Value
		st.apply = func(ctx context.Context, _ *session, t *write.Table) error { return t.RenameColumn(ctx, path, name) }
	case verb == "alter":
		st.apply = p.promoteColumn()
	case verb == "set":
		p.Expect("tblproperties")
		properties := map[string]string{}
		p.list(func() { p.property(properties, p.Text("a property name")) })
		st.apply = func(ctx context.Context, _ *session, t *write.Table) error { return t.SetProperties(ctx, properties) }
	case verb == "create":
		st.apply = p.createRef()
	default:
		st.apply = p.rollback()
	}
	return st
}

func (p parser) path() (path write.Path) {
	for more := true; more; more = p.Accept(".") {
		path = append(path, p.word("a column name").Value)
	}
	return path
}

// addedColumn is a column of ADD COLUMN whose type and default are still text.
type addedColumn struct {
	write.NewColumn
	typ   *typeSyntax
	value fragment
}

func (p parser) addColumns() alteration {
	var added []addedColumn
	item := func() {
		c := addedColumn{NewColumn: write.NewColumn{Path: p.path()}, typ: p.columnType()}
		c.Required = !p.Accept("null") && p.Accept("not", "null")
		if p.Accept("default") {
			c.value = p.fragment("a value", ",", "not", "comment")
			c.Required = p.Accept("not", "null") || c.Required
		}
		if p.Accept("comment") {
			p.Text("a comment")
		}
		added = append(added, c)
	}
	if p.OneOf("column", "columns", "partition"); p.Peek().Is("(") {
		p.list(item)
	} else {
		item()
	}
	return func(ctx context.Context, s *session, t *write.Table) (err error) {
		columns := make([]write.NewColumn, len(added))
		for i, c := range added {
			if columns[i], err = c.evaluate(ctx, s); err != nil {
				return err
			}
		}
		return t.AddColumns(ctx, columns...)
	}
}

func (c addedColumn) evaluate(ctx context.Context, s *session) (_ write.NewColumn, err error) {
	if c.Type, err = s.typeOf(ctx, c.typ); err != nil || c.value == nil {
		return c.NewColumn, err
	}
	err = s.each(ctx, new(query).add("SELECT CAST((").user(c.value).add(") AS ", duck.TypeName(c.Type), ")"), func(b *vector.Batch) error {
		c.Default = b.Cols[0].Clone()
		return nil
	})
	return c.NewColumn, err
}

func (p parser) dropFromTable() alteration {
	switch what := p.OneOf("column", "partition", "branch", "tag"); what {
	case "column":
		path := p.path()
		return func(ctx context.Context, _ *session, t *write.Table) error { return t.DropColumn(ctx, path) }
	case "partition":
		p.Expect("field")
		field := p.partition()
		return func(ctx context.Context, _ *session, t *write.Table) error { return t.DropPartitionField(ctx, field) }
	default:
		ifExists, name := p.Accept("if", "exists"), p.word("a name").Value
		return func(ctx context.Context, _ *session, t *write.Table) error {
			if err := t.DropRef(ctx, name, what == "tag"); !ifExists || fault.CodeOf(err) != fault.UndefinedObject {
				return err
			}
			return nil
		}
	}
}

func (p parser) promoteColumn() alteration {
	p.Expect("column")
	path := p.path()
	p.Accept("set", "data")
	p.Expect("type")
	syntax := p.columnType()
	return func(ctx context.Context, s *session, t *write.Table) error {
		typ, err := s.typeOf(ctx, syntax)
		if err != nil {
			return err
		}
		return t.PromoteColumn(ctx, path, typ)
	}
}

func (p parser) createRef() alteration {
	replace, tag, name := p.Accept("or", "replace"), p.OneOf("branch", "tag") == "tag", p.word("a name").Value
	var at write.Version
	if p.Accept("as") {
		p.Expect("of")
		at = p.version()
	}
	return func(ctx context.Context, _ *session, t *write.Table) error {
		return t.SetRef(ctx, name, tag, replace, at)
	}
}

func (p parser) rollback() alteration {
	var to write.Version
	if p.Accept("to") {
		to = p.version()
	} else {
		to.Back = int(p.positive("TO VERSION, or the number of snapshots to go back"))
	}
	return func(ctx context.Context, _ *session, t *write.Table) error { return t.Rollback(ctx, to) }
}

func (p parser) version() write.Version {
	if p.Expect("version"); p.Peek().Kind == token.String && p.Peek().Value != "" {
		return write.Version{Ref: p.Next().Value}
	}
	return write.Version{Snapshot: p.positive("a snapshot id, or a branch or tag in single quotes")}
}

func (p parser) positive(what string) int64 {
	n, err := strconv.ParseInt(p.Peek().Text, 10, 64)
	if err != nil || n < 1 {
		_ = p.Expected(what)
	}
	p.Next()
	return n
}
