package refresh

import (
	"context"
	"crypto/sha256"
	"encoding/json"

	"github.com/mvd/mvd/internal/exec"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/sqlparse"
)

// keptOrders is how many orders a worker keeps the jobs of.
const keptOrders = 4

// readOrder holds an order's jobs, once a task has made them.
type readOrder struct {
	turn chan struct{} // held while jobs is used
	jobs []*exec.Job
}

// RunTask does one task of another process's refresh. It implements [spread.Runner].
func (m *Manager) RunTask(ctx context.Context, order []byte, s exec.Spread, t exec.Task, out exec.Outbox, progress func(done, total int64)) (failed []int, err error) {
	jobs, err := m.orderedJobs(ctx, order)
	if err != nil {
		return nil, err
	}
	return m.engine.RunTask(ctx, jobs, s, t, out, progress)
}

// orderedJobs makes an order's jobs once for all its tasks. A failure is not kept.
func (m *Manager) orderedJobs(ctx context.Context, encoded []byte) (_ []*exec.Job, err error) {
	key := sha256.Sum256(encoded)
	m.mu.Lock()
	read, known := m.orders.Get(key)
	if !known {
		read = &readOrder{turn: make(chan struct{}, 1)}
		m.orders.Add(key, read)
	}
	m.mu.Unlock()
	select {
	case read.turn <- struct{}{}:
		defer func() { <-read.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if read.jobs == nil {
		read.jobs, err = m.makeJobs(ctx, encoded)
	}
	return read.jobs, err
}

func (m *Manager) makeJobs(ctx context.Context, encoded []byte) ([]*exec.Job, error) {
	var o order
	if json.Unmarshal(encoded, &o) != nil || len(o.Jobs) == 0 {
		return nil, fault.New(fault.DamagedFile, "the order for the workers is invalid").WithHint("Check that nothing else writes to the exchange location.")
	}
	w, err := m.latestWorld(ctx)
	if err != nil {
		return nil, err
	}
	tables, err := w.loadPinned(ctx, o.Tables)
	if err != nil {
		return nil, err
	}
	jobs := make([]*exec.Job, len(o.Jobs))
	err = lake.Parallel(ctx, len(jobs), func(i int) (err error) {
		jobs[i], err = w.makeJob(ctx, o.Jobs[i], tables)
		return err
	})
	if err != nil {
		return nil, err
	}
	return jobs, nil
}

// loadPinned asks the catalogs for tables, with this process's credentials.
func (w *world) loadPinned(ctx context.Context, pins map[string]pinnedTable) (map[string]*table, error) {
	keys := sortedKeys(pins)
	loaded := make([]*lake.Table, len(keys))
	err := lake.Parallel(ctx, len(keys), func(i int) (err error) {
		loaded[i], err = w.lake.Load(ctx, pins[keys[i]].Location, pins[keys[i]].Name)
		return err
	})
	if err != nil {
		return nil, err
	}
	tables := make(map[string]*table, len(keys))
	for i, key := range keys {
		current, same := pins[key].in(loaded[i])
		if !same {
			return nil, disagrees("does not find snapshot %d of %s as the server read it", pins[key].Snapshot, key)
		}
		tables[key] = &table{Table: loaded[i], key: key, current: current}
	}
	return tables, nil
}

func (w *world) makeJob(ctx context.Context, o orderedJob, tables map[string]*table) (*exec.Job, error) {
	q, err := sqlparse.ParseQuery(o.SQL)
	if err != nil {
		return nil, err
	}
	p, err := w.newCatalog(ctx, o.Tables, nil).plan(q)
	if err != nil {
		return nil, err
	} else if p.Root == nil || p.fingerprint != o.Fingerprint {
		return nil, fault.New(fault.WrongState, "a worker plans a view in another way than the server").WithHint("Run the same version of mvd everywhere.")
	}
	job := &exec.Job{Root: p.Root, Full: o.Full, Sources: map[string]exec.Source{}, Clock: exec.Clock{Old: o.Before, New: o.Now}}
	for key := range o.Tables {
		t := tables[key]
		if t == nil {
			return nil, disagrees("is given no snapshot of %s", key)
		}
		if job.Sources[key] = (exec.Source{New: t.current}); !o.Full {
			if job.Sources[key], err = w.makeSource(ctx, t, o.Changes[key]); err != nil {
				return nil, err
			}
		}
	}
	return job, nil
}

func (w *world) makeSource(ctx context.Context, t *table, o orderedChange) (_ exec.Source, err error) {
	source := exec.Source{Old: t.current, New: t.current, Options: o.Options}
	if o.From == t.current.ID {
		return source, nil
	}
	var kept bool
	if source.Old, kept = t.Snapshot(o.From); !kept {
		return source, disagrees("does not find snapshot %d of %s", o.From, t.key)
	}
	if source.Change, err = w.change(ctx, t, source.Old, o.Options); err == nil && source.Change.Digest() != o.Digest {
		err = disagrees("finds another change to %s than the server", t.key)
	}
	return source, err
}

func disagrees(format string, args ...any) error {
	return fault.New(fault.WrongState, "a worker "+format, args...).
		WithHint("Check that workers have the server's catalogs, and that snapshots are kept for longer than a refresh takes.")
}
