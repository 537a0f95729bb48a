package delta

import (
	"cmp"
	"context"
	"slices"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake"
)

// window is a pair of snapshots to compare.
type window struct{ from, to *lake.Snapshot }

// changedFiles compares two snapshots directly or, if that leaves less to read,
// in steps that leave out the compactions between them.
func changedFiles(ctx context.Context, from, to *lake.Snapshot, options Options) (_ []lake.FileChange, stepwise bool, _ error) {
	diff := lake.Diff
	if options.Lineage {
		diff = lake.DiffLineage
	}
	var steps []window
	var skips bool
	// Compaction promises nothing about row ids.
	if from != nil && from.Table.UUID == to.Table.UUID && !options.DistrustCompaction && !options.Lineage {
		steps, skips = aroundCompactions(from, to)
	}
	if skips && len(steps) == 0 {
		return nil, false, nil
	}
	direct, err := diff(ctx, from, to)
	if err != nil || !skips {
		return direct, false, err
	}
	var files []lake.FileChange
	for _, step := range steps {
		more, err := diff(ctx, step.from, step.to)
		if ctx.Err() == nil && fault.CodeOf(err) == fault.MissingFile {
			return direct, false, nil // a snapshot in between is being expired
		}
		if err != nil {
			return nil, false, err
		}
		files = append(files, more...)
	}
	if wholeFileRows(files) >= wholeFileRows(direct) {
		return direct, false, nil
	}
	return files, len(steps) > 1, nil
}

// wholeFileRows counts the rows of the files that are added or removed.
func wholeFileRows(files []lake.FileChange) (n int64) {
	for _, c := range files {
		if c.Old == nil || c.New == nil {
			n += cmp.Or(c.Old, c.New).Rows
		}
	}
	return n
}

// aroundCompactions follows the history from one snapshot back to the ancestor
// that it shares with another, and on to that one. It returns the stretches that
// hold no compaction, and whether there was any. Where expiry has broken the
// history, the gap is part of a stretch.
func aroundCompactions(from, to *lake.Snapshot) (steps []window, skips bool) {
	if from.ID == to.ID || from.ID == 0 || to.ID == 0 {
		return nil, false
	}
	if to.ParentID == from.ID {
		return nil, to.Compacts(from)
	}
	byID := map[int64]*lake.Snapshot{}
	for _, s := range to.Table.Snapshots() {
		byID[s.ID] = s
	}
	byID[from.ID] = from
	down, onWay := ancestors(to, byID, nil)
	up, _ := ancestors(from, byID, onWay)
	if at, shared := onWay[up[len(up)-1].ID]; shared {
		down = down[:at]
	} else {
		down = slices.DeleteFunc(down, func(s *lake.Snapshot) bool { return s.Time.Before(from.Time) && s != to })
		up = up[:1]
	}
	slices.Reverse(down)
	path, start := append(up, down...), 0
	for i := 1; i <= len(path); i++ {
		if i < len(path) && !path[i].Compacts(path[i-1]) && !path[i-1].Compacts(path[i]) {
			continue
		}
		if start < i-1 {
			steps = append(steps, window{path[start], path[i-1]})
		}
		start, skips = i, skips || i < len(path)
	}
	return steps, skips
}

// ancestors returns s and its ancestors, up to the first that stop has, and their places.
func ancestors(s *lake.Snapshot, byID map[int64]*lake.Snapshot, stop map[int64]int) (line []*lake.Snapshot, places map[int64]int) {
	for places = map[int64]int{}; s != nil; s = byID[s.ParentID] {
		if _, looped := places[s.ID]; looped {
			break
		}
		places[s.ID], line = len(line), append(line, s)
		if _, found := stop[s.ID]; found {
			break
		}
	}
	return line, places
}
