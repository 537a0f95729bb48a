package engine

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/query"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

const infoView = "stv_mv_info"

// version is one committed state of all views, and what has been read with it.
type version struct {
	views *store.Snapshot
	// lastEntry is the ID of the last refresh that views includes, if it was asked for.
	lastEntry int64
	// tables holds base tables as first read, by [ast.TableName.Key].
	tables map[string]*lake.Snapshot
	system map[string]*vector.Batch
}

// version returns what the session's next query reads.
func (s *Session) version(ctx context.Context, withHistory bool) (*version, error) {
	if s.tx != nil {
		if s.tx.queried = true; s.tx.pinned != nil {
			return s.tx.pinned, nil
		}
	}
	v, err := s.engine.latest(ctx, withHistory || s.repeatable())
	if s.repeatable() {
		s.tx.pinned = v
	}
	return v, err
}

func (e *Engine) latest(ctx context.Context, withHistory bool) (*version, error) {
	v := &version{tables: map[string]*lake.Snapshot{}, system: map[string]*vector.Batch{}}
	for {
		at, err := e.Store.Snapshot(ctx)
		if err != nil {
			return nil, err
		}
		// The entry belongs to the version if no commit came between the two looks.
		agreed := v.views != nil && v.views.Version == at.Version
		if v.views = at; agreed || !withHistory {
			return v, nil
		}
		last, err := history.Latest(ctx, e.Store, "", 0, 1)
		if err != nil {
			return nil, err
		}
		for _, entry := range last {
			v.lastEntry = entry.ID
		}
	}
}

// systemRows returns the rows that a system view has at v.
func (e *Engine) systemRows(ctx context.Context, v *version, name string) (_ *vector.Batch, err error) {
	if v.system[name] != nil {
		return v.system[name], nil
	}
	var rows *vector.Batch
	if name == history.RefreshView {
		rows, err = e.historyRows(ctx, v)
	} else {
		var infos []history.ViewInfo
		infos, err = e.Views.StatusAt(ctx, v.views)
		for i, info := range infos {
			infos[i].AutoRewrite = info.AutoRewrite && e.canAnswer(ctx, v.views, v.views.View(info.Name))
		}
		rows = history.InfoRows(infos)
	}
	if err == nil {
		v.system[name] = rows
	}
	return rows, err
}

func (e *Engine) historyRows(ctx context.Context, v *version) (*vector.Batch, error) {
	// These rows are kept in memory, but are only right if nothing has committed since v.
	rows, err := e.Views.SystemRows(ctx, history.RefreshView)
	if err != nil {
		return nil, err
	}
	if now, err := e.Store.Snapshot(ctx); err != nil || now.Version == v.views.Version {
		return rows, err
	}
	entries, err := history.Latest(ctx, e.Store, "", v.lastEntry+1, 0)
	slices.Reverse(entries)
	return history.EntryRows(entries), err
}

func isSystemView(t ast.TableName) bool {
	return history.IsSystemView(t.Name) && (t.InViewSchema() || strings.EqualFold(t.Schema, "pg_catalog"))
}

// inputs is what the names in a query stand for.
type inputs struct {
	// Inputs is what the session may read. A reader's holds no base table.
	query.Inputs
	// bases holds the base tables, by the key of the name that the query has for each.
	bases map[string]base
	// refusal is what a reader that names a base table gets, unless views answer the whole query.
	refusal *fault.Error
}

// base is a pinned base table. Its name has a schema.
type base struct {
	name ast.TableName
	*lake.Snapshot
}

// unbarred returns the inputs with all their base tables, whoever asks.
func (in inputs) unbarred() query.Inputs {
	all := in.Inputs
	all.Tables = make(map[string]*lake.Snapshot, len(in.bases))
	for key, table := range in.bases {
		all.Tables[key] = table.Snapshot
	}
	return all
}

// inputs pins all that a query reads. If it is only to be described, system views are left empty.
func (s *Session) inputs(ctx context.Context, q *ast.Query, describing bool) (in inputs, _ error) {
	v, err := s.version(ctx, slices.ContainsFunc(q.Tables, func(t ast.TableName) bool { return strings.EqualFold(t.Name, history.RefreshView) }))
	if err != nil {
		return in, err
	}
	in.Inputs = query.Inputs{Views: v.views, System: map[string]*vector.Batch{}, CacheResults: s.get(resultCache) == "on"}
	in.bases = map[string]base{}
	if err := s.pinTogether(ctx, v, q); err != nil && !s.cfg.Reader {
		return in, err
	}
	for _, t := range q.Tables {
		var table base
		switch name := strings.ToLower(t.Name); {
		case isSystemView(t) && describing:
			in.System[name] = vector.NewBatch(vector.Types(history.Columns(name)))
		case isSystemView(t):
			in.System[name], err = s.engine.systemRows(ctx, v, name)
		case s.cfg.Reader:
			if table, err = s.readerTable(ctx, v, q, t); table.Snapshot != nil && in.refusal == nil {
				in.refusal = denied(q, t)
			}
		default:
			table, err = s.baseTable(ctx, v, q, t)
		}
		if err != nil {
			return in, err
		}
		if table.Snapshot != nil {
			in.bases[t.Key()] = table
		}
	}
	if !s.cfg.Reader {
		in.Inputs = in.unbarred()
	}
	return in, nil
}

// pinTogether pins the tables that a query names in full, in one round of requests.
func (s *Session) pinTogether(ctx context.Context, v *version, q *ast.Query) error {
	names := slices.DeleteFunc(slices.Clone(q.Tables), func(t ast.TableName) bool {
		return t.InViewSchema() || isSystemView(t) || v.tables[t.Key()] != nil || s.cfg.Reader && !s.mayName(v.views, t)
	})
	if len(names) < 2 {
		return nil
	}
	pinned, err := s.engine.Views.Pin(ctx, &ast.Query{Span: q.Span, Tables: names}, v.views)
	maps.Copy(v.tables, pinned)
	return err
}

// appendColumns spells out the columns of a query's tables and views.
func appendColumns(text []byte, q *ast.Query, in query.Inputs) []byte {
	for _, name := range q.Tables {
		var columns []vector.Field
		if s := in.Tables[name.Key()]; s != nil {
			columns = slices.Concat(s.Table.Fields(), s.Table.LineageFields())
		} else if v := in.Views.View(name.Name); v != nil {
			columns = v.Columns
		}
		for _, c := range columns {
			text = append(strconv.AppendQuote(text, c.Name), c.Type.String()...)
		}
		text = append(text, 0)
	}
	return text
}

// baseTable returns the table that a name stands for, or none for a view.
func (s *Session) baseTable(ctx context.Context, v *version, q *ast.Query, t ast.TableName) (base, error) {
	if table, err := s.onPath(ctx, v, q, t); table.Snapshot != nil || err != nil {
		return table, err
	}
	if t.InViewSchema() && v.views.View(t.Name) != nil {
		return base{}, nil
	}
	return s.engine.pin(ctx, v, q, t)
}

// searches reports whether search_path has been changed.
func (s *Session) searches() bool { return s.get(searchPath) != settingsByKey[searchPath].initial }

// onPath returns the base table that search_path finds for a bare name, if it finds
// one before a view. Views are found whether or not the path has their schema.
func (s *Session) onPath(ctx context.Context, v *version, q *ast.Query, t ast.TableName) (base, error) {
	if t.Schema != "" || !s.searches() {
		return base{}, nil
	}
	for _, t.Schema = range schemasOf(s.get(searchPath)) {
		if t.InViewSchema() && v.views.View(t.Name) != nil {
			break
		}
		if v.views.Schema(t.Schema) != nil {
			if table, err := s.engine.pin(ctx, v, q, t); fault.CodeOf(err) != fault.UndefinedTable {
				return table, err
			}
		}
	}
	return base{}, nil
}

func (e *Engine) pin(ctx context.Context, v *version, q *ast.Query, t ast.TableName) (base, error) {
	if v.tables[t.Key()] == nil {
		pinned, err := e.Views.Pin(ctx, &ast.Query{Span: q.Span, Tables: []ast.TableName{t}}, v.views)
		if err != nil {
			return base{}, err
		}
		v.tables[t.Key()] = pinned[t.Key()]
	}
	return base{t, v.tables[t.Key()]}, nil
}

// checkDefinition refuses the SELECT of a view if search_path gives it a meaning,
// since refreshes read it with no session.
func (s *Session) checkDefinition(ctx context.Context, q *ast.Query) error {
	v, err := s.engine.latest(ctx, false)
	if err != nil {
		return err
	}
	for _, t := range q.Tables {
		if table, err := s.onPath(ctx, v, q, t); err != nil {
			return err
		} else if table.Snapshot != nil {
			return fault.New(fault.Unsupported, "a materialized view cannot find table %q through search_path", t.Name).
				WithHint("Write schema.table.").At(q.Source, t.Pos)
		}
	}
	return nil
}
