package exec

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/mvd/mvd/internal/delta"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// tableScan is the change of a table between two snapshots; without the first,
// all the rows of the second.
type tableScan struct {
	key      string
	from, to *lake.Snapshot
	options  delta.Options
	// whole, if set, is the scan of which this is a share.
	whole *tableScan
	share store.Share

	change *delta.Change
	err    error
}

func (r *run) tableScan(from, to *lake.Snapshot, options delta.Options) *tableScan {
	key := to.Key()
	if from != nil {
		key = fmt.Sprintf("%q %q %v", from.Key(), key, options)
	}
	if r.scans[key] == nil {
		r.scans[key] = &tableScan{key: key, from: from, to: to, options: options}
	}
	return r.scans[key]
}

// shareOf returns the task's share of a scan.
func (r *run) shareOf(whole *tableScan) *tableScan {
	key := "share of " + whole.key
	if r.scans[key] == nil {
		r.scans[key] = &tableScan{key: key, from: whole.from, to: whole.to, whole: whole, share: r.spread.share}
	}
	return r.scans[key]
}

// diffTables works out every change that has been asked for so far. Spread jobs
// may read none of a whole table, or a share, so that waits until it is read.
func (r *run) diffTables(ctx context.Context) {
	scans := slices.DeleteFunc(slices.Collect(maps.Values(r.scans)), func(s *tableScan) bool { return r.spread != nil && s.from == nil })
	err := parallel(ctx, len(r.workers), len(scans), func(_, i int) error {
		_ = scans[i].diff(ctx) // kept in the scan, for the jobs that read it
		return nil
	})
	for _, s := range scans {
		if s.change == nil && s.err == nil {
			s.err = err
		}
	}
}

func (s *tableScan) diff(ctx context.Context) error {
	switch {
	case s.change != nil || s.err != nil:
	case s.whole == nil:
		s.change, s.err = delta.Between(ctx, s.from, s.to, s.options)
	case s.from == nil:
		s.change, s.err = delta.ShareOf(ctx, s.to, s.share.Index, s.share.Of)
	default:
		s.change = s.whole.change.Share(s.share.Index, s.share.Of)
	}
	return s.err
}

// rows estimates the size of the scan.
func (s *tableScan) rows(ctx context.Context) int64 {
	if s.diff(ctx) != nil {
		return 0
	}
	return s.change.Rows()
}

// tasks cuts the scan up, reading each column that one of the streams wants.
func (s *tableScan) tasks(ctx context.Context, streams []*stream, progress *progress) ([]task, error) {
	if err := s.diff(ctx); err != nil {
		return nil, err
	}
	var fields []vector.Field
	positions := map[string]int{}
	for _, st := range streams {
		st.positions = make([]int, len(st.fields))
		for i, f := range st.fields {
			key := plan.FieldKey(f)
			if _, ok := positions[key]; !ok {
				positions[key], fields = len(fields), append(fields, f)
			}
			st.positions[i] = positions[key]
		}
	}
	splits, err := s.change.Splits(ctx, fields, sharedPredicates(streams))
	if err != nil {
		return nil, err
	}
	share := s.change.Rows() / int64(max(1, len(splits)))
	progress.add(0, share*int64(len(splits)))
	tasks := make([]task, len(splits))
	for i, split := range splits {
		tasks[i] = func(ctx context.Context, w *worker, emit func(*vector.Batch) error) error {
			defer progress.add(share, 0)
			return w.reader.Read(ctx, split, emit)
		}
	}
	return tasks, nil
}

func (st *stream) predicates() []delta.Predicate {
	if st.restriction == nil {
		return st.bounds
	}
	return append(st.restriction.predicates(st.fields), st.bounds...)
}

// sharedPredicates returns predicates that let through what any stream wants.
func sharedPredicates(streams []*stream) []delta.Predicate {
	shared := slices.Clone(streams[0].predicates())
	for _, st := range streams[1:] {
		if len(shared) == 0 {
			break
		}
		others, kept := st.predicates(), shared[:0]
		for _, p := range shared {
			sameField := func(o delta.Predicate) bool { return plan.FieldKey(o.Field) == plan.FieldKey(p.Field) }
			if at := slices.IndexFunc(others, sameField); at >= 0 {
				kept = append(kept, p.Or(others[at]))
			}
		}
		shared = kept
	}
	return shared
}
