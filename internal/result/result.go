// Package result holds the rows that a statement returns.
package result

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/vector"
)

// Rows is a stream of batches on their way out of mvd, where HUGEINT becomes
// DECIMAL(38,0). It has one reader, but any goroutine may close it.
type Rows struct {
	tag    string
	fields []vector.Field

	mu      sync.Mutex
	next    func() (*vector.Batch, error) // nil once closed
	cleanup []func()
	ctx     context.Context // given to CloseWith
	err     error
	failed  func() // of the Watcher

	batch *vector.Batch // the cursor's
	row   int
}

// Stream returns the rows that next yields, up to its first nil batch.
func Stream(fields []vector.Field, next func() (*vector.Batch, error)) *Rows {
	r := &Rows{tag: "SELECT", next: next}
	for _, f := range fields {
		r.fields = append(r.fields, vector.Field{Name: f.Name, Type: outward(f.Type)})
	}
	return r
}

// Of returns the rows of batches, which may be nil or empty.
func Of(tag string, fields []vector.Field, batches ...*vector.Batch) *Rows {
	r := Stream(fields, func() (b *vector.Batch, _ error) {
		for len(batches) > 0 {
			if b, batches = batches[0], batches[1:]; b != nil && b.Len > 0 {
				return b, nil
			}
		}
		return nil, nil
	})
	r.tag = tag
	return r
}

// Done returns the result of a statement that has no rows.
func Done(tag string) *Rows { return Of(tag, nil) }

// Lines returns one column of text.
func Lines(tag, column string, lines []string) *Rows {
	rows := make([][]string, len(lines))
	for i := range lines {
		rows[i] = lines[i : i+1]
	}
	return Table(tag, []string{column}, rows)
}

// Table returns columns of text.
func Table(tag string, columns []string, rows [][]string) *Rows {
	var fields []vector.Field
	for _, name := range columns {
		fields = append(fields, vector.Field{Name: name, Type: vector.Of(vector.String)})
	}
	b := vector.NewBatch(vector.Types(fields))
	for _, row := range rows {
		for i, value := range row {
			b.Cols[i].AppendBytes([]byte(value))
		}
	}
	b.Len = len(rows)
	return Of(tag, fields, b)
}

func outward(t vector.Type) vector.Type {
	return t.MapLeaves(func(t vector.Type) vector.Type {
		if t.Kind == vector.HugeInt {
			return vector.DecimalOf(38, 0)
		}
		return t
	})
}

// decimalLimit is 10^38.
var decimalLimit = vector.Int128{Lo: 0x098a224000000000, Hi: 0x4b3b4ca85a86c47a}

// Tag names the kind of statement as PostgreSQL's command tags do.
func (r *Rows) Tag() string { return r.tag }

// Fields returns the columns. A statement that returns no rows has none.
func (r *Rows) Fields() []vector.Field { return r.fields }

// OnClose adds something to do when the rows end or are closed, after all that
// was added before. If they have ended, it is done at once. It must come before
// the rows are shared with another goroutine.
func (r *Rows) OnClose(f func()) *Rows {
	if r.next == nil {
		f()
	} else {
		r.cleanup = append(r.cleanup, f)
	}
	return r
}

// CloseWith makes the end of ctx close the rows, with its cause as their error.
// It must come after the last [Rows.OnClose].
func (r *Rows) CloseWith(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ctx = ctx
	stop := context.AfterFunc(ctx, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.end(context.Cause(ctx))
	})
	r.OnClose(func() { stop() })
}

// Watcher follows the reading of rows.
type Watcher struct {
	// Read is called in place of next.
	Read func(next func() (*vector.Batch, error)) (*vector.Batch, error)
	// Failed is called from the reader's goroutine whenever it is given an error.
	Failed func()
	// Ended is called once, from any goroutine, with the error that ended the rows, if any.
	Ended func(error)
}

// Watch sets the one watcher. It must come before the first read.
func (r *Rows) Watch(w Watcher) {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := r.next
	if r.failed = w.Failed; next == nil {
		w.Ended(r.err)
		return
	}
	r.next = func() (*vector.Batch, error) { return w.Read(next) }
	r.cleanup = append(r.cleanup, func() { w.Ended(r.err) })
}

// report returns r.err to the reader.
func (r *Rows) report() error {
	if r.err != nil && r.failed != nil {
		r.failed()
	}
	return r.err
}

// NextBatch returns the next rows, valid until the call after, or nil at the
// end. Their weights mean nothing.
func (r *Rows) NextBatch() (*vector.Batch, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.next == nil {
		return nil, r.report()
	}
	b, err := r.read()
	if b == nil {
		if r.ctx != nil && errors.Is(err, context.Canceled) {
			err = cmp.Or(context.Cause(r.ctx), err)
		}
		r.end(err)
	}
	return b, r.report()
}

func (r *Rows) read() (_ *vector.Batch, err error) {
	defer fault.Recover(&err)
	b, err := r.next()
	if b == nil || err != nil {
		return nil, err
	}
	out := &vector.Batch{Len: b.Len, Weight: 1, Cols: make([]*vector.Vector, len(b.Cols))}
	for i, col := range b.Cols {
		if col.Type.Kind == vector.HugeInt {
			for _, x := range col.Wides {
				if x.Cmp(decimalLimit) >= 0 || x.Cmp(decimalLimit.Neg()) <= 0 {
					return nil, fault.New(fault.OutOfRange, "the value %s of column %q has more than 38 digits", x.Big(), r.fields[i].Name).
						WithHint("Cast it to DOUBLE or VARCHAR.")
				}
			}
		}
		relabelled := *col
		relabelled.Type = r.fields[i].Type
		out.Cols[i] = &relabelled
	}
	return out, nil
}

func (r *Rows) end(err error) {
	if r.next != nil {
		r.next, r.err = nil, err
		for _, f := range r.cleanup {
			f()
		}
	}
}

// Close abandons the remaining rows. It may be called more than once.
func (r *Rows) Close() { _ = r.Fail(nil) }

// Fail abandons the remaining rows for the reader's own error, which becomes theirs. It returns err.
func (r *Rows) Fail(err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.end(err)
	return err
}

// Err returns the error that ended the rows, if any.
func (r *Rows) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.report()
}

// Next moves the cursor to the next row and reports whether there is one.
func (r *Rows) Next() bool {
	if r.row++; r.batch == nil || r.row >= r.batch.Len {
		r.batch, _ = r.NextBatch() // Err has the error
		r.row = 0
	}
	return r.batch != nil
}

// Text returns the remaining rows, each value as [vector.Text] gives it.
func (r *Rows) Text() ([][]string, error) {
	var rows [][]string
	for r.Next() {
		rows = append(rows, vector.RowText(r.batch.Cols, r.row))
	}
	return rows, r.Err()
}
