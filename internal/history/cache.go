package history

import (
	"context"
	"slices"
	"sync"

	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// Cache keeps the rows of SYS_MV_REFRESH_HISTORY for one store, so that each
// entry is decoded once. The zero value is ready, and safe for concurrent use.
type Cache struct {
	mu   sync.Mutex
	ids  []int64 // of rows
	rows *vector.Batch
}

// Rows returns the log as it now is, oldest first. The caller must not change it.
func (c *Cache) Rows(ctx context.Context, s *store.Store) (*vector.Batch, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var last int64
	if len(c.ids) > 0 {
		last = c.ids[len(c.ids)-1]
	}
	first, count, err := s.JournalUpTo(ctx, last)
	if err != nil {
		return nil, err
	}
	gone, _ := slices.BinarySearch(c.ids, first)
	if len(c.ids)-gone != count { // more than the oldest were trimmed
		gone, last = len(c.ids), 0
	}
	entries, err := After(ctx, s, last, 0)
	if err != nil {
		return nil, err
	}
	if c.rows != nil && gone == 0 && len(entries) == 0 {
		return c.rows, nil
	}
	// Earlier callers may still be reading, so the rows that stay are copied.
	rows := EntryRows(nil)
	for i, col := range rows.Cols {
		for row := gone; row < len(c.ids); row++ {
			col.AppendRow(c.rows.Cols[i], row)
		}
	}
	rows.Len = len(c.ids) - gone
	entryColumns.appendTo(rows, entries)
	c.rows, c.ids = rows, c.ids[gone:]
	for _, e := range entries {
		c.ids = append(c.ids, e.ID)
	}
	return rows, nil
}
