package query

import (
	"context"

	"github.com/mvd/mvd/internal/delta"
	"github.com/mvd/mvd/internal/result"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// Changes returns the net rows of a table's change, in order, each with its
// weight in a last column, _weight. Rows that a rewrite carried over cancel.
func (e *Engine) Changes(ctx context.Context, change *delta.Change, fields []vector.Field) (*result.Rows, error) {
	return e.netRows(ctx, fields, func(w *store.Writer) error {
		var row []byte
		return readChange(ctx, change, fields)(func(b *vector.Batch) error {
			for i := range b.Len {
				row = vector.AppendRow(row[:0], b.Cols, i)
				w.Add(row, nil, b.WeightAt(i))
			}
			return nil
		})
	})
}

// collect returns the sum of what fill writes. It lasts as long as the session.
func (s *session) collect(ctx context.Context, fill func(*store.Writer) error) (*store.Collection, error) {
	change := s.engine.cfg.Store.NewChange(store.Sum)
	s.cleanup = append(s.cleanup, change.Discard)
	if err := fill(change.Writer()); err != nil {
		return nil, err
	}
	return change.Seal(ctx)
}

// netRows returns the sum of the encoded rows that fill writes, with their weights.
func (e *Engine) netRows(ctx context.Context, columns []vector.Field, fill func(*store.Writer) error) (*result.Rows, error) {
	s := &session{engine: e}
	rows, err := s.collect(ctx, fill)
	if err == nil {
		err = s.connect()
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s.stream(ctx, s.weighted(ctx, columns, rows))
}
