package query

import (
	"slices"

	"github.com/mvd/mvd/internal/duck"
	"github.com/mvd/mvd/internal/vector"
)

// register returns the SELECT that reads a source while the session lasts.
func (s *session) register(source duck.Source) string {
	sql, release := duck.Register(source)
	s.cleanup = append(s.cleanup, release)
	return sql
}

// batchSource offers the rows of b, which may be nil.
func batchSource(fields []vector.Field, b *vector.Batch) duck.Source {
	fields = byPosition(fields)
	return duck.Source{Fields: fields, Open: func(wanted []vector.Field) ([]duck.Producer, error) {
		if b == nil {
			return nil, nil
		}
		return []duck.Producer{duck.Batches(project(b, wanted))}, nil
	}}
}

// byPosition returns fields with their positions for IDs, as [project] needs.
func byPosition(fields []vector.Field) []vector.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		fields[i].ID = i
	}
	return fields
}

func project(b *vector.Batch, wanted []vector.Field) *vector.Batch {
	out := &vector.Batch{Len: b.Len, Weight: 1}
	for _, f := range wanted {
		out.Cols = append(out.Cols, b.Cols[f.ID])
	}
	return out
}
