package query

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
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

// needsOwnReader reports whether read_parquet might misread a column: it takes
// these types from annotations that writers leave out.
func needsOwnReader(f vector.Field) bool {
	switch f.Type.Kind {
	case vector.Variant, vector.Geometry, vector.Geography, vector.TimestampTZNS, vector.Null:
		return true
	default:
		return slices.ContainsFunc(f.Type.Fields, needsOwnReader)
	}
}

// parquet returns a SELECT through read_parquet and the files that it reads, or
// neither if that cannot be trusted.
func (s *session) parquet(ctx context.Context, snapshot *lake.Snapshot, fields []vector.Field) (sql string, paths []string, _ error) {
	files, err := snapshot.Files(ctx)
	if err != nil || len(files) == 0 {
		return "", nil, err
	}
	var whole, holed []string
	var intact, holes []*lake.File
	for _, f := range files {
		path, ok := plainPath(f)
		switch {
		case !ok:
			return "", nil, nil
		case f.HasDeletes():
			holed, holes = append(holed, path), append(holes, f)
		default:
			whole, intact = append(whole, path), append(intact, f)
		}
	}
	if plain, err := snapshot.Plain(ctx, fields); !plain || err != nil {
		return "", nil, err
	}
	var parts []string
	if len(whole) > 0 {
		parts = append(parts, selectParquet(whole, intact, fields))
	}
	if len(holed) > 0 {
		deleted, err := deletedPositions(ctx, holes)
		if err != nil {
			return "", nil, err
		}
		parts = append(parts, selectParquet(holed, holes, fields)+" ANTI JOIN "+duck.Subquery(s.register(deleted))+
			" d ON f.file_index::BIGINT = d.file AND f.file_row_number = d.pos")
	}
	return strings.Join(parts, " UNION ALL "), slices.Concat(whole, holed), nil
}

// plainPath returns a file's real path, unless it has none here or DuckDB would
// take it for a pattern. mvd's own reader then reads it, or says why it cannot.
func plainPath(f *lake.File) (string, bool) {
	path, err := f.LocalPath()
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	return path, err == nil && filepath.IsAbs(path) && !strings.ContainsAny(path, `*?[\`)
}

func selectParquet(paths []string, files []*lake.File, fields []vector.Field) string {
	columns, schema := make([]string, len(fields)), make([]string, len(fields))
	for i, f := range fields {
		value := fmt.Sprintf("f.c%d", f.ID)
		if lake.IsLineage(f) {
			value = inherit(value, f, files)
		}
		columns[i] = value + " AS " + duck.Ident(f.Name)
		schema[i] = fmt.Sprintf("%d: {name: 'c%[1]d', type: %s, default_value: NULL}", f.ID, duck.Literal(duck.TypeName(f.Type)))
	}
	// Some writers do not mark strings as such.
	allText := !slices.ContainsFunc(fields, holdsBinary)
	return fmt.Sprintf("SELECT %s FROM read_parquet(%s, schema = MAP {%s}, hive_partitioning = false, can_have_nan = true, binary_as_string = %t) f",
		strings.Join(columns, ", "), duck.List(paths), strings.Join(schema, ", "), allText)
}

// inherit returns the value of a lineage field: the stored one, or else what the row
// inherits from its file.
func inherit(stored string, field vector.Field, files []*lake.File) string {
	bases, offset := make([]string, len(files)), ""
	for i, f := range files {
		switch first, sequence, ok := f.Lineage(); {
		case !ok:
			bases[i] = "NULL"
		case field.ID == lake.RowID.ID:
			bases[i], offset = strconv.FormatInt(first, 10), " + f.file_row_number"
		default:
			bases[i] = strconv.FormatInt(sequence, 10)
		}
	}
	return fmt.Sprintf("coalesce(%s, ([%s]::BIGINT[])[f.file_index::BIGINT + 1]%s)", stored, strings.Join(bases, ", "), offset)
}

func holdsBinary(f vector.Field) bool {
	return f.Type.Kind == vector.Binary || f.Type.Kind == vector.UUID || slices.ContainsFunc(f.Type.Fields, holdsBinary)
}

// deletedPositions offers a row for each deleted position, with its file's index.
func deletedPositions(ctx context.Context, files []*lake.File) (duck.Source, error) {
	fields := byPosition([]vector.Field{{Name: "file", Type: vector.Of(vector.BigInt)}, {Name: "pos", Type: vector.Of(vector.BigInt)}})
	source := duck.Source{Fields: fields}
	var readers []func(wanted []vector.Field) duck.Producer
	for index, f := range files {
		positions, err := f.Deleted(ctx)
		if err != nil {
			return source, err
		}
		source.Rows += int64(positions.GetCardinality())
		readers = append(readers, func(wanted []vector.Field) duck.Producer {
			return func(emit func(*vector.Batch) error) error {
				b, buffer := vector.NewBatch(vector.Types(fields)), make([]uint64, vector.BatchRows)
				for it := positions.ManyIterator(); ; b.Reset() {
					if b.Len = it.NextMany(buffer); b.Len == 0 {
						return nil
					}
					for _, pos := range buffer[:b.Len] {
						b.Cols[0].AppendInt(int64(index))
						b.Cols[1].AppendInt(int64(pos))
					}
					if err := emit(project(b, wanted)); err != nil {
						return err
					}
				}
			}
		})
	}
	source.Open = func(wanted []vector.Field) (parts []duck.Producer, _ error) {
		for _, reader := range readers {
			parts = append(parts, reader(wanted))
		}
		return parts, nil
	}
	return source, nil
}
