package delta

import (
	"context"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/lake/pq"
	"github.com/mvd/mvd/internal/vector"
)

// Reader decodes splits, reusing its buffers. It is for one goroutine.
type Reader struct {
	pages  *pq.Reader
	rows   pq.Rows
	walk   lake.Walk // over the rows that have yet to be delivered
	at     pq.Rows   // the positions of the batch, if it has lineage
	batch  vector.Batch
	filled []*vector.Vector // by column, for those that are constant or inherited
}

// NewReader returns a Reader.
func NewReader() *Reader { return &Reader{pages: pq.NewReader()} }

// Read calls emit with the rows of a split, in the file's order. The batch is
// reused after emit returns. An error from emit is returned as it is.
func (r *Reader) Read(ctx context.Context, s *Split, emit func(*vector.Batch) error) (err error) {
	defer fault.Recover(&err)
	scan := s.scan
	for len(r.filled) < len(scan.constants) {
		r.filled = append(r.filled, &vector.Vector{})
	}
	deliver := func(stored []*vector.Vector, n int) error {
		r.batch = vector.Batch{Cols: r.batch.Cols[:0], Len: n, Weight: s.weight}
		for i, constant := range scan.constants {
			if constant == nil {
				r.batch.Cols, stored = append(r.batch.Cols, stored[0]), stored[1:]
			} else {
				r.filled[i].Gather(constant, firstRow[:n])
				r.batch.Cols = append(r.batch.Cols, r.filled[i])
			}
		}
		if len(scan.inherited) > 0 {
			r.inherit(scan.inherited)
		}
		if !s.probe {
			scan.meter.rows.Add(int64(n))
		}
		return emit(&r.batch)
	}
	if len(scan.wants) == 0 {
		if len(scan.inherited) > 0 {
			r.choose(s, pq.Rows{scan.span(s.group)})
		}
		for left := s.rows; left > 0 && err == nil; left -= vector.BatchRows {
			if err = ctx.Err(); err == nil {
				err = deliver(nil, int(min(left, vector.BatchRows)))
			}
		}
		return err
	}

	blob, err := scan.file.Reopen(ctx, scan.blob)
	if err != nil {
		return err
	}
	before := r.pages.BytesRead()
	defer func() {
		scan.meter.bytes.Add(r.pages.BytesRead() - before)
		_ = blob.Close() // it was only read
	}()
	spans := pq.Rows{scan.span(s.group)}
	for _, f := range s.filters {
		matching, err := r.pages.MatchingPages(blob, scan.footer, s.group, f.want, f.admits)
		if err != nil {
			return err
		}
		spans = lake.Intersect(spans, matching)
	}
	if r.choose(s, spans); len(r.rows) == 0 {
		return nil
	}
	return r.pages.Read(ctx, blob, scan.footer, s.group, scan.wants, r.rows, deliver)
}

// choose sets out to read those rows of s that lie in spans.
func (r *Reader) choose(s *Split, spans pq.Rows) {
	r.rows = r.rows[:0]
	for _, span := range spans {
		r.rows = s.positions.appendIn(r.rows, span)
	}
	r.walk = lake.Walk{Rest: r.rows}
}

// firstRow selects row 0 for every row of a batch.
var firstRow [vector.BatchRows]int32
