// Package delta turns two snapshots of an Iceberg table into the rows that
// differ between them, weighted +1 or −1.
//
// A snapshot is the set of (data file, position) pairs that a scan returns, and
// the change is the difference of two such sets:
//
//	file live in   inserted                  deleted
//	new only       its rows not deleted      none
//	old only       none                      its rows not deleted
//	both           old deletes − new ones    new deletes − old ones
//
// That needs no history, so a rollback or any other jump is a change like the
// rest, but a row that a rewrite carries from one file to another appears once
// with each weight. Two shortcuts spare those rows, unless
// [Options.DistrustCompaction] is set. Snapshots whose operation is "replace" are
// stepped over, and a removed and an added row with the same row id and sequence
// number of last update cancel.
//
// [Between] finds the positions, [Change.Splits] reads footers and divides the
// work, and a [Reader] per goroutine decodes it.
package delta

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/lake/pq"
)

// Options adjusts [Between].
type Options struct {
	// DistrustCompaction takes no writer's word that rewritten rows are the same,
	// whether that is a snapshot's operation or the rows' lineage.
	DistrustCompaction bool
	// Lineage makes _row_id and _last_updated_sequence_number part of a row.
	// Without it they can be read only from a change that starts from nothing.
	Lineage bool
}

// Change is the difference between two snapshots. It is safe for concurrent use.
type Change struct {
	table *lake.Table
	parts []*part
	meter *meter
	// exactLineage is false if a row's lineage may have changed unnoticed.
	exactLineage bool
	stepwise     bool

	countPages  sync.Once
	rowsInPages int64
}

// part is the changed rows of one data file.
type part struct {
	file              *lake.File
	status            string
	inserted, deleted positions
	// owned, if set, leaves the row groups whose middle is outside it to other shares.
	owned  *pq.Range
	opened atomic.Bool
}

type meter struct{ files, rows, bytes atomic.Int64 }

// The statuses of a [File].
const (
	added   = "added"
	removed = "removed"
	changed = "changed"
)

// Between returns the change from one snapshot of a table to another. With a
// nil from, it is all the rows of to. Of data files it reads only the keys that
// equality deletes compare, and the lineage of rewritten rows.
func Between(ctx context.Context, from, to *lake.Snapshot, options Options) (*Change, error) {
	files, stepwise, err := changedFiles(ctx, from, to, options)
	if err != nil {
		return nil, err
	}
	c := &Change{table: to.Table, parts: make([]*part, len(files)), meter: &meter{}, exactLineage: from == nil || options.Lineage, stepwise: stepwise}
	err = to.Table.Parallel(ctx, len(files), func(i int) (err error) {
		c.parts[i], err = compare(ctx, files[i])
		return err
	})
	if err == nil && !options.DistrustCompaction && sameRowIDs(from, to) {
		err = c.cancelCarried(ctx)
	}
	if err != nil {
		return nil, err
	}
	c.parts = slices.DeleteFunc(c.parts, (*part).empty)
	return c, nil
}

func (p *part) rows() int64 { return p.inserted.count + p.deleted.count }
func (p *part) empty() bool { return p.rows() == 0 }

func compare(ctx context.Context, c lake.FileChange) (*part, error) {
	if c.Old != nil && c.New != nil {
		revived, deleted, err := c.Toggled(ctx)
		if err != nil {
			return nil, err
		}
		return &part{file: c.New, status: changed, inserted: only(revived), deleted: only(deleted)}, nil
	}
	file := cmp.Or(c.Old, c.New)
	dead, err := file.Deleted(ctx)
	if err != nil {
		return nil, err
	}
	if c.Old == nil {
		return &part{file: file, status: added, inserted: allBut(dead, file.Rows)}, nil
	}
	return &part{file: file, status: removed, deleted: allBut(dead, file.Rows)}, nil
}

// Stepwise reports whether c is the sum of the changes before and after some
// compaction. It may then hold, with both weights, a row that neither snapshot has.
func (c *Change) Stepwise() bool { return c.stepwise }

// Empty reports whether there are no rows to read.
func (c *Change) Empty() bool { return len(c.parts) == 0 }

// Rows returns the number of rows to read, of either weight, before any pruning.
func (c *Change) Rows() int64 {
	inserted, deleted := c.Weights()
	return inserted + deleted
}

// Weights returns the number of rows of each weight.
func (c *Change) Weights() (inserted, deleted int64) {
	for _, p := range c.parts {
		inserted, deleted = inserted+p.inserted.count, deleted+p.deleted.count
	}
	return inserted, deleted
}

// RowsInPages estimates the rows of the Parquet pages that reading c opens. Where
// the changed rows are scattered, that is far more than [Change.Rows].
func (c *Change) RowsInPages() int64 {
	c.countPages.Do(func() {
		for _, p := range c.parts {
			c.rowsInPages += p.inserted.inPages(p.file.Rows) + p.deleted.inPages(p.file.Rows)
		}
	})
	return c.rowsInPages
}

// MostDeleted returns the greatest number of rows that delete files or deletion
// vectors have newly removed from one data file, and that file's path.
func (c *Change) MostDeleted() (n int64, path string) {
	for _, p := range c.parts {
		if p.status == changed && p.deleted.count > n {
			n, path = p.deleted.count, p.file.Path
		}
	}
	return n, path
}

// File is a data file's share of a change.
type File struct {
	Path string
	// Status is "added", "removed", or "changed" for a file whose deletes differ.
	Status            string
	Inserted, Deleted int64
}

// Files returns the data files that have changed rows.
func (c *Change) Files() []File {
	files := make([]File, len(c.parts))
	for i, p := range c.parts {
		files[i] = File{p.file.Path, p.status, p.inserted.count, p.deleted.count}
	}
	return files
}

// ByFile divides c into a change per data file, so that a scan that may stop
// early opens only the files it comes to. They share c's counters.
func (c *Change) ByFile() []*Change {
	changes := make([]*Change, len(c.parts))
	for i := range c.parts {
		changes[i] = &Change{table: c.table, parts: c.parts[i : i+1], meter: c.meter, exactLineage: c.exactLineage, stepwise: c.stepwise}
	}
	return changes
}

// Counters measures the reading of a change.
type Counters struct {
	// Files is the number of distinct data files opened.
	Files int64
	// Rows and Bytes count what was decoded and fetched, footers aside.
	Rows, Bytes int64
}

// Counters returns the reading done so far.
func (c *Change) Counters() Counters {
	return Counters{c.meter.files.Load(), c.meter.rows.Load(), c.meter.bytes.Load()}
}
