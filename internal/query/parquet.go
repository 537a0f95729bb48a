package query

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/mvd/mvd/internal/duck"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/vector"
)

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
