package refresh

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/mvd/mvd/internal/exec"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/store"
	"github.com/mvd/mvd/internal/vector"
)

// execute does tasks of which none reads another's view, and puts the views of
// those that succeed in the transaction.
func (r *run) execute(ctx context.Context, tasks []*task) {
	tasks = slices.DeleteFunc(slices.Clone(tasks), func(t *task) bool { return t.err != nil })
	r.attempt(ctx, tasks)
	r.retryDirectly(ctx, tasks)
	var again []*task
	for _, t := range tasks {
		if t.err != nil && ctx.Err() == nil {
			if t.err = t.recoverFrom(t.err); t.err == nil {
				again = append(again, t)
			}
		}
	}
	r.forEach(again, func(t *task) error { return r.prepareFull(ctx, t) })
	r.deferRebuilds(again)
	r.attempt(ctx, again)
	for _, t := range tasks {
		r.releases = append(r.releases, t.releases...)
		if t.err == nil {
			t.err = r.pin(ctx, t)
		}
		if t.err != nil || r.idle(t) {
			continue
		}
		if t.old.ID == 0 {
			r.requireSources(t.def)
		}
		r.tx.PutView(t.fresh)
	}
	for _, t := range tasks {
		if t.err == nil && (t.def != t.old.Definition || t.old.ID == 0) {
			r.remember(t.def, t.plan)
		}
	}
}

// retryDirectly gives a second attempt to the tasks that may have failed on a row
// which came and went: a change that steps around compactions can hold one.
func (r *run) retryDirectly(ctx context.Context, tasks []*task) {
	var again []*task
	for _, t := range tasks {
		if t.entry.Type != history.Incremental || !fault.IsEvaluation(t.err) || ctx.Err() != nil {
			continue
		}
		for _, s := range t.sources {
			t.direct = t.direct || s.Change != nil && s.Change.Stepwise()
		}
		if t.direct {
			t.err, again = nil, append(again, t)
		}
	}
	r.forEach(again, func(t *task) error { return r.prepare(ctx, t) })
	r.deferRebuilds(again)
	r.attempt(ctx, again)
}

// attempt gives each task its fresh view or its failure.
func (r *run) attempt(ctx context.Context, tasks []*task) {
	results := make(map[*task]exec.Result, len(tasks))
	var maintained batch
	for _, t := range tasks {
		switch {
		case t.err != nil || t.entry.Type == history.None:
		case t.plan.Root == nil:
			results[t] = r.recompute(ctx, t)
		default:
			maintained.tasks, maintained.jobs = append(maintained.tasks, t), append(maintained.jobs, r.job(t))
		}
	}
	if len(maintained.jobs) > 0 {
		r.runJobs(ctx, maintained, results)
	}
	for i, t := range maintained.tasks {
		if err := results[t].Err; maintained.jobs[i].Full && fault.IsEvaluation(err) && ctx.Err() == nil {
			// DuckDB defines what the SELECT means, and it may accept these rows.
			t.refusal, results[t] = err, r.recompute(ctx, t)
		}
	}
	r.forEach(tasks, func(t *task) error { return r.apply(ctx, t, results[t]) })
}

func (r *run) job(t *task) *exec.Job {
	job := &exec.Job{Root: t.plan.Root, Sources: t.sources, Inputs: r.scannedViews(t), Clock: exec.Clock{Old: t.old.Clock, New: r.now}}
	if t.entry.Type == history.Incremental {
		job.State = func(name string) *store.Collection { return t.old.State[name] }
		return job
	}
	job.Full, job.Sources, job.Clock.Old = true, make(map[string]exec.Source, len(t.tables)), r.now
	for _, table := range t.tables {
		job.Sources[table.key] = exec.Source{New: table.current}
	}
	return job
}

// recompute has DuckDB make all of a view's rows.
func (r *run) recompute(ctx context.Context, t *task) (result exec.Result) {
	r.noteRecomputed(ctx, t)
	change := r.store.NewChange(store.Sum)
	r.releases = append(r.releases, change.Discard)
	writer := change.Writer()
	var row []byte
	result.Err = r.recomputer.Recompute(ctx, atTime(t.plan.query, r.now), boundSnapshots(t.def, t.tables), r.at, func(b *vector.Batch) error {
		for i := range b.Len {
			row = vector.AppendRow(row[:0], b.Cols, i)
			writer.Add(row, nil, b.WeightAt(i))
		}
		return nil
	})
	if result.Err == nil {
		result.Rows, result.Err = change.Seal(ctx)
	}
	return result
}

// apply makes t's fresh view from the old one and a result.
func (r *run) apply(ctx context.Context, t *task, result exec.Result) (err error) {
	t.entry.FilesRead += result.Files
	t.entry.RowsRead += result.RowsRead
	t.entry.BytesRead += result.BytesRead
	if result.Err != nil {
		return result.Err
	}
	v := *t.old
	v.Definition, v.Error, v.LastRefresh = t.def, "", time.Now().UTC()
	v.Positions = make(map[string]store.Position, len(t.tables))
	for _, table := range t.tables {
		v.Positions[table.key] = t.position(table)
	}
	if t.entry.Type != history.None {
		v.Inputs = make(map[string]store.Stamp, len(t.plan.views))
		for name := range t.plan.views {
			v.Inputs[name] = r.at.View(name).Stamp
		}
	}
	v.Trace(r.at, r.start)
	if readsClock(t.plan.query) {
		v.Clock = r.now
	}
	t.fresh = &v
	switch t.entry.Type {
	case history.Incremental:
		err = r.applyChange(t, result)
	case history.Full:
		err = r.replaceRows(ctx, t, result)
	}
	if err == nil {
		err = r.saveLists(ctx, t)
	}
	if err != nil || t.entry.Type != history.Incremental {
		return err
	}
	return r.tx.Compact(ctx, t.fresh)
}

func (r *run) applyChange(t *task, result exec.Result) error {
	v := t.fresh
	v.State = make(map[string]*store.Collection, len(t.old.State))
	maps.Copy(v.State, t.old.State)
	for name, change := range result.State {
		v.State[name] = v.State[name].With(change)
	}
	if !result.Rows.Empty() {
		v.Advance(v.Rows.With(result.Rows), result.Rows, r.awaited()[v.ID]...)
	}
	t.entry.RowsInserted, t.entry.RowsDeleted = result.Rows.Weights()
	if v.RowCount += t.entry.RowsInserted - t.entry.RowsDeleted; v.RowCount < 0 {
		return fault.New(fault.DamagedState, "the change deletes more rows than the view holds")
	}
	return nil
}

func (r *run) replaceRows(ctx context.Context, t *task, result exec.Result) error {
	v := t.fresh
	v.State, v.Damage = result.State, ""
	if v.Stateless = t.refusal != nil; v.Stateless {
		t.entry.Reason = history.EvaluationError
		t.entry.Detail = fmt.Sprintf("DuckDB recomputed the view because mvd's engine could not evaluate it (%v). "+
			"Refreshes are full until the rows or the expression change.", t.refusal)
	}
	v.RowCount, _ = result.Rows.Weights()
	if t.old.ID != 0 && sameFields(t.def.Columns, t.old.Columns) {
		change, err := r.tx.Difference(ctx, t.old.Rows, result.Rows)
		if err == nil {
			t.entry.RowsInserted, t.entry.RowsDeleted = change.Weights()
			if v.Rows = result.Rows; !change.Empty() {
				v.Advance(result.Rows, change, r.awaited()[v.ID]...)
			}
			return nil
		} else if fault.CodeOf(err) != fault.DamagedState {
			return err
		}
	}
	// The old rows cannot be compared with the new ones, so all count as changed.
	t.entry.RowsInserted, t.entry.RowsDeleted = v.RowCount, t.old.RowCount
	v.Advance(result.Rows, nil)
	return nil
}
