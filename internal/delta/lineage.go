package delta

import (
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/lake/pq"
	"github.com/mvd/mvd/internal/vector"
)

// inherited is a lineage column, whose NULLs stand for start + step × position.
type inherited struct {
	column      int
	start, step int64
}

// bind finds the next column of the scan in its file.
func (s *fileScan) bind(field vector.Field) (col lake.Column, _ error) {
	if !lake.IsLineage(field) {
		return s.file.Bind(s.footer, field)
	}
	if first, sequence, ok := s.file.Lineage(); ok && field.ID == lake.RowID.ID {
		s.inherited = append(s.inherited, inherited{len(s.constants), first, 1})
	} else if ok {
		s.inherited = append(s.inherited, inherited{len(s.constants), sequence, 0})
	}
	if _, stored := s.footer.Column(field.ID); stored {
		return s.file.Bind(s.footer, field)
	}
	col.Constant = vector.New(field.Type)
	col.Constant.AppendNull()
	return col, nil
}

// inherit completes the lineage of the batch.
func (r *Reader) inherit(columns []inherited) {
	r.at = r.at[:0]
	r.walk.Next(r.batch.Len, func(_ int, in pq.Range) { r.at = append(r.at, in) })
	for _, c := range columns {
		v := r.batch.Cols[c.column]
		if len(v.Nulls) == 0 {
			continue
		}
		ints, nulls := v.Ints, v.Nulls
		for _, in := range r.at {
			n, start := in.End-in.Start, c.start+c.step*in.Start
			for i, null := range nulls[:n] {
				if null {
					ints[i] = start + c.step*int64(i)
				}
			}
			ints, nulls = ints[n:], nulls[n:]
		}
		v.Nulls = v.Nulls[:0]
	}
}
