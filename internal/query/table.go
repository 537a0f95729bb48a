package query

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/delta"
	"github.com/mvd/mvd/internal/duck"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/vector"
)

// baseTables makes the relations of the tables that the query reads.
func (s *session) baseTables(ctx context.Context, tables map[string]*lake.Snapshot, hidden map[string][]vector.Field, why purpose) error {
	for _, name := range s.tableMentions() {
		relation, snapshot := s.relationOf(name), tables[name.Key()]
		if snapshot == nil || s.relations[relation] != "" {
			continue
		}
		fields := snapshot.Table.Fields()
		if s.shown[name.Pos] {
			fields = slices.Concat(fields, hidden[name.Key()])
		}
		if why == describing || why == probing {
			s.relations[relation] = s.register(batchSource(fields, nil))
		} else if err := s.table(ctx, relation, snapshot, fields, why == answering && sampled(s.query, name)); err != nil {
			return fmt.Errorf("cannot read %s: %w", name, err)
		}
	}
	return nil
}

// table makes a relation of a snapshot's rows. DuckDB reads the files itself
// where it can, which lets it skip row groups and keeps verification independent
// of mvd's decoder. For a sample it does not, because it opens files ahead of need.
func (s *session) table(ctx context.Context, relation string, snapshot *lake.Snapshot, fields []vector.Field, sample bool) (err error) {
	// A column that the query leaves alone must not decide who reads the others.
	read := slices.DeleteFunc(slices.Clone(fields), func(f vector.Field) bool { return !MayRead(s.query, f.Name) })
	if len(read) == 0 {
		read = slices.DeleteFunc(slices.Clone(fields), func(f vector.Field) bool { return needsOwnReader(f) || f.Type.IsNested() })
	}
	var paths []string
	if !sample && len(read) > 0 && !slices.ContainsFunc(read, needsOwnReader) {
		if s.relations[relation], paths, err = s.parquet(ctx, snapshot, read); err != nil {
			return err
		}
	}
	decode := func() (err error) {
		s.relations[relation], err = s.decoded(ctx, snapshot, fields, sample)
		return err
	}
	if len(paths) == 0 {
		return decode()
	}
	s.files = append(s.files, paths...)
	if check := renamedMembers(paths, read); check != "" {
		s.onConnect = append(s.onConnect, func() error {
			if renamed, err := s.conn.Text(ctx, check); len(renamed) == 0 {
				return err
			}
			return decode()
		})
	}
	return nil
}

// renamedMembers returns a SELECT that has a row if some file pairs the names and
// ids of a struct's members otherwise than fields do: read_parquet matches them by
// name. It returns "" if there is no struct.
func renamedMembers(paths []string, fields []vector.Field) string {
	var known []string
	structs := false
	var walk func(fields []vector.Field, member bool)
	walk = func(fields []vector.Field, member bool) {
		for _, f := range fields {
			known, structs = append(known, fmt.Sprintf("(%d, lower(%s), %t)", f.ID, duck.Literal(f.Name), member)), structs || member
			walk(f.Type.Fields, f.Type.Kind == vector.Struct)
		}
	}
	if walk(fields, false); !structs {
		return ""
	}
	return fmt.Sprintf(`WITH known(id, name, member) AS (VALUES %s)
		SELECT 1 FROM (SELECT field_id AS id, lower(name) AS name FROM parquet_schema(%s) WHERE field_id IS NOT NULL EXCEPT SELECT id, name FROM known) f
		JOIN known k ON k.member AND (k.id = f.id OR k.name = f.name) LIMIT 1`, strings.Join(known, ", "), duck.List(paths))
}

// decoded returns a SELECT through mvd's own reader, which alone can reach S3. Threads
// share the parts of large files, except in a sample, which opens a file only when it is needed.
func (s *session) decoded(ctx context.Context, snapshot *lake.Snapshot, fields []vector.Field, sample bool) (string, error) {
	all, err := delta.Between(ctx, nil, snapshot, delta.Options{})
	if err != nil {
		return "", err
	}
	return s.register(duck.Source{Fields: fields, Rows: all.Rows(), Open: func(wanted []vector.Field) (parts []duck.Producer, _ error) {
		if !sample {
			return readSplits(ctx, all, wanted)
		}
		for _, file := range all.ByFile() {
			parts = append(parts, readChange(ctx, file, wanted))
		}
		return parts, nil
	}}), nil
}

func readSplits(ctx context.Context, change *delta.Change, fields []vector.Field) (parts []duck.Producer, _ error) {
	splits, err := change.Splits(ctx, fields, nil)
	readers := &sync.Pool{New: func() any { return delta.NewReader() }}
	for _, split := range splits {
		parts = append(parts, func(emit func(*vector.Batch) error) error {
			reader := readers.Get().(*delta.Reader)
			err := reader.Read(ctx, split, emit)
			if err == nil {
				readers.Put(reader)
			}
			return err
		})
	}
	return parts, err
}

func readChange(ctx context.Context, change *delta.Change, fields []vector.Field) duck.Producer {
	return func(emit func(*vector.Batch) error) error {
		splits, err := change.Splits(ctx, fields, nil)
		if err != nil {
			return err
		}
		reader := delta.NewReader()
		for _, split := range splits {
			if err := reader.Read(ctx, split, emit); err != nil {
				return err
			}
		}
		return nil
	}
}

// sampled reports whether q asks for the first few rows of a table, whichever they are.
func sampled(q *ast.Query, table ast.TableName) (found bool) {
	if q.Tree == nil {
		return false
	}
	ast.Walk(q.Tree, func(n ast.Node) bool {
		if sel, ok := n.(*ast.Select); ok && sel.Limit != nil && len(sel.OrderBy) == 0 {
			if core, ok := sel.Body.(*ast.Core); ok && core.Where == nil && len(core.GroupBy) == 0 {
				ref, ok := core.From.(*ast.TableRef)
				found = found || ok && ref.Name.Key() == table.Key()
			}
		}
		return !found
	})
	return found
}
