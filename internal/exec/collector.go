package exec

import (
	"context"

	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// collector builds one collection from any number of goroutines.
type collector struct {
	change *store.Change
	sealed *store.Collection
	// leaving is set if the entries are for other tasks to seal, and arriving
	// takes the place of change if other tasks have sealed them.
	leaving  bool
	arriving *store.Assembly
}

func (r *run) newCollector(mode store.Mode) *collector {
	c := &collector{change: r.engine.store.NewChange(mode)}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.collectors = append(r.collectors, c)
	return c
}

func (c *collector) seal(ctx context.Context) (err error) {
	switch {
	case c.arriving != nil:
		c.sealed, err = c.arriving.Seal()
	case !c.leaving:
		c.sealed, err = c.change.Seal(ctx)
	}
	return err
}

// collection returns what was sealed, or nil if there is no collector.
func (c *collector) collection() *store.Collection {
	if c == nil {
		return nil
	}
	return c.sealed
}

// collectRows adds a stage that nets whole rows by value.
func (r *run) collectRows(rows *collector, streams []*stream, width int) *stage {
	all := firstColumns(width)
	return r.add(&stage{streams: streams, finish: rows.seal, sink: func(w *worker) operator {
		writer := rows.change.Writer()
		var cols []*vector.Vector
		return func(f *frame) error {
			cols = f.list(cols, all)
			w.encoder.Rows(cols, f.len)
			for i := range f.len {
				writer.Add(w.encoder.At(i), nil, f.weightAt(i))
			}
			return nil
		}
	}})
}
