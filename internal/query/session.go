package query

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/duck"
	"github.com/mvd/mvd/internal/expr"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/result"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// purpose decides how a session reads its inputs.
type purpose int

const (
	// describing needs only columns.
	describing purpose = iota
	// probing is describing with a temporary view for every relation.
	probing
	// recomputing reads views straight from the store: a refresh may pass
	// versions that are never committed, which must not get into DuckDB's copies.
	recomputing
	// answering reads views from DuckDB's copies.
	answering
)

// session is one statement's connection and all that it holds on to.
type session struct {
	engine   *Engine
	instance *instance
	conn     *duck.Conn
	cleanup  []func()
	why      purpose
	// pin is what conn's transaction sees, if it has one.
	pin *pin
	// reusable is set while conn holds nothing of this statement's but its pin.
	reusable bool

	query *ast.Query
	sql   string // the query as DuckDB gets it
	// locate turns an offset of sql into one of the user's text.
	locate func(offset int) int
	// relations holds the SELECT behind each temporary view, by the view's name.
	relations map[string]string
	// views holds the relations that are read from DuckDB's copies instead.
	views   map[string]*version
	verdict duck.Verdict
	columns []string // of all relations, for suggestions
	files   []string // that DuckDB opens itself
	// shown holds the positions of the tables that are read with their hidden columns.
	shown map[int]bool
	// onConnect holds the choices of a relation that wait for DuckDB.
	onConnect []func() error
}

// relationName names the temporary view for a table. The quotes keep "a.b" apart from a.b.
func relationName(n ast.TableName) string {
	name := strings.ToLower(duck.Ident(n.Schema, n.Name))
	if n.Ref.Kind != ast.CurrentRef {
		// DuckDB's names ignore case, and those of branches do not.
		name += fmt.Sprintf("@%x", n.Ref.String())
	}
	return name
}

// relationOf names the temporary view for one mention of a table.
func (s *session) relationOf(n ast.TableName) string {
	if s.shown[n.Pos] {
		return relationName(n) + " with lineage"
	}
	return relationName(n)
}

// tableMentions returns each mention of a table or view in the query.
func (s *session) tableMentions() (names []ast.TableName) {
	ast.WalkTerms(s.query.Terms, func(rest []ast.Term) {
		if rest[0].Table != nil {
			names = append(names, *rest[0].Table)
		}
	})
	return names
}

// open returns a session in which s.sql is vetted and ready to run.
func (e *Engine) open(ctx context.Context, q *ast.Query, in Inputs, why purpose) (*session, error) {
	s, err := e.resolve(ctx, q, in, why)
	if err != nil {
		return nil, err
	}
	if err := s.start(ctx, in.Views); err != nil {
		return nil, err
	}
	return s, nil
}

// resolve returns a session that knows its relations and has no connection yet.
func (e *Engine) resolve(ctx context.Context, q *ast.Query, in Inputs, why purpose) (*session, error) {
	if why == recomputing {
		q = withSettledAggregates(q)
	}
	s := &session{engine: e, why: why, query: q, relations: map[string]string{}, views: map[string]*version{}}
	ready := false
	defer func() {
		if !ready {
			s.close()
		}
	}()
	h := hider{
		query: q, aliases: ast.ImplicitAliases(q.Terms), shown: map[int]bool{},
		visible: map[string][]vector.Field{}, hidden: map[string][]vector.Field{},
	}
	for _, name := range q.Tables {
		var fields []vector.Field
		relation, view, rows := relationName(name), in.Views.View(name.Name), in.System[strings.ToLower(name.Name)]
		switch snapshot, groups := in.Tables[name.Key()], in.Shadows[name.Key()]; {
		case groups != nil:
			fields, s.views[relation] = groups.Columns, shadowVersion(groups, in.Views)
		case snapshot != nil:
			fields = snapshot.Table.Fields()
			hidden := slices.DeleteFunc(slices.Clone(snapshot.Table.LineageFields()), func(f vector.Field) bool {
				return !mentions(q.Terms, f.Name) || slices.ContainsFunc(fields, func(own vector.Field) bool { return ast.FoldName(own.Name) == f.Name })
			})
			h.hidden[name.Key()] = hidden
		case name.Ref.Kind != ast.CurrentRef && (rows != nil || view != nil):
			return nil, fault.New(fault.Unsupported, "%q is not a base table, so it has no snapshots", name.String()).
				WithHint("Remove the AS OF clause.").At(q.Source, name.Pos)
		case rows != nil:
			fields = history.Columns(strings.ToLower(name.Name))
			s.relations[relation] = s.register(batchSource(fields, rows))
		case view != nil && (why == answering || why == describing):
			fields, s.views[relation] = view.Columns, viewVersion(view)
		case view != nil:
			fields, s.relations[relation] = view.Columns, s.selectStored(ctx, viewVersion(view))
		default:
			return nil, fault.New(fault.UndefinedTable, "%q does not exist", name.String()).At(q.Source, name.Pos)
		}
		h.visible[name.Key()] = fields
		for _, f := range fields {
			s.columns = append(s.columns, f.Name)
		}
	}
	rewritten := *q
	if rewritten.Terms = h.rewrite(q.Terms); h.err != nil {
		return nil, h.err
	}
	s.query, s.shown = &rewritten, h.shown
	if err := s.baseTables(ctx, in.Tables, h.hidden, why); err != nil {
		return nil, err
	}
	ready = true
	return s, nil
}

// start makes s.sql vetted and ready to run, or else closes the session.
func (s *session) start(ctx context.Context, at *store.Snapshot) error {
	ready := false
	defer func() {
		if !ready {
			s.close()
		}
	}()
	if err := s.connect(); err != nil {
		return err
	}
	for _, choose := range s.onConnect {
		if err := choose(); err != nil {
			return s.reword(err)
		}
	}
	if err := s.vet(ctx); err != nil {
		return s.reword(err)
	}
	copied := len(s.views)
	err := s.useCopies(ctx, at)
	if err == nil && len(s.views) != copied {
		err = s.vet(ctx)
	}
	if err != nil {
		return s.reword(err)
	}
	for name, sql := range s.relations {
		if err := s.conn.Exec(ctx, "CREATE TEMP VIEW "+duck.Ident(name)+" AS "+sql); err != nil {
			return s.reword(err)
		}
	}
	s.reusable, ready = s.onlyViews() && s.verdict.Stable, true
	return nil
}

// onlyViews reports whether the query reads copies of views and nothing else.
func (s *session) onlyViews() bool { return len(s.views) > 0 && len(s.relations) == 0 }

// pathOf returns the parts of a relation's name in DuckDB.
func (s *session) pathOf(relation string) []string {
	if v := s.views[relation]; v != nil {
		return namedCopy(v.id)
	}
	return []string{"temp", "main", relation}
}

// spell returns q as DuckDB gets it.
func (s *session) spell(q *ast.Query) (sql string, locate func(offset int) int) {
	if s.why != describing {
		q = withIntervalsApart(q)
	}
	return ast.ToDuckDBMapped(q, ast.Rewrite{Function: expr.Spelling, Table: func(n ast.TableName) string {
		return duck.Ident(s.pathOf(s.relationOf(n))...)
	}})
}

func (s *session) connect() (err error) {
	if s.instance, err = s.engine.acquire(s.files, len(s.views) > 0); err != nil {
		return err
	}
	s.cleanup = append(s.cleanup, func() { s.engine.release(s.instance) })
	if s.onlyViews() {
		if s.conn, s.pin = s.instance.takeIdle(s.views); s.conn != nil {
			return nil
		}
	}
	s.conn, err = s.instance.db.Connect()
	return s.reword(err)
}

// close lets go of the connection first, since that is what stops its scans.
func (s *session) close() {
	if s.conn != nil && (!s.reusable || !s.instance.keepIdle(s.conn, s.pin)) {
		s.conn.Close()
	}
	s.conn = nil
	for _, f := range slices.Backward(s.cleanup) {
		f()
	}
}

// stream starts sql and hands the session over to its rows.
func (s *session) stream(ctx context.Context, sql string) (*result.Rows, error) {
	r, err := s.conn.Query(ctx, sql)
	if err != nil {
		s.close()
		return nil, s.reword(err)
	}
	return result.Stream(r.Fields, func() (*vector.Batch, error) {
		b, err := r.Next()
		return b, s.reword(err)
	}).OnClose(r.Close).OnClose(s.close), nil
}

// numberRepeats renames the second a to a_1, and so on, as DuckDB does in a subquery.
func numberRepeats(fields []vector.Field) {
	taken := map[string]bool{}
	for i, f := range fields {
		for n := 1; taken[strings.ToLower(fields[i].Name)]; n++ {
			fields[i].Name = fmt.Sprintf("%s_%d", f.Name, n)
		}
		taken[strings.ToLower(fields[i].Name)] = true
	}
}
