package refresh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/store"
)

// A view is published after its refresh has committed and given up its lock, so a
// slow catalog delays no refresh. The publication has an entry of its own in the
// history. Its failure is kept in a setting, since a write to the view would
// conflict with a refresh that is under way.

func failureSetting(t *store.Target) string { return "publication_failure " + t.Owner }

// PublishError returns why the latest publication of a view failed, or "".
func PublishError(at *store.Snapshot, def *store.Definition) string {
	if def.Target == nil {
		return ""
	}
	return at.Setting(failureSetting(def.Target))
}

// Published returns the table that a published view keeps.
func (m *Manager) Published(at *store.Snapshot, v *store.View) Source {
	def := &store.Definition{Tables: map[string]store.Table{"": targetTable(v.Definition)}}
	return m.Sources(at, &store.View{Definition: def})[""]
}

// Publish brings a view's table to the view's rows, and puts that on record. The
// entry is nil if there was nothing to do, or if an automatic one was called off.
func (m *Manager) Publish(ctx context.Context, def *store.Definition, by history.Starter) (*history.Entry, error) {
	return m.publish(ctx, def, by, false)
}

// publish is [Manager.Publish]. With full, it reads the whole table to compare it with the view.
func (m *Manager) publish(ctx context.Context, def *store.Definition, by history.Starter, full bool) (*history.Entry, error) {
	start, step := time.Now(), m.publisher.Sync
	if full {
		step = m.publisher.Verify
	}
	outcome, err := step(ctx, def.Name)
	if err != nil && by == history.Auto && errors.Is(context.Cause(ctx), context.Canceled) {
		return nil, err
	}
	e := &history.Entry{
		View: def.Name, Status: history.Success, Type: history.Publish, StartedBy: by,
		Start: start.UTC(), End: start.Add(time.Since(start)).UTC(),
	}
	failure := ""
	switch {
	case err != nil:
		err = fmt.Errorf("cannot publish %s: %w", PublishedAs(def), err)
		failure = err.Error()
		e.Status, e.Detail = history.Failed, failure
	case outcome.Committed:
		e.RowsInserted, e.RowsDeleted = outcome.Inserted, outcome.Deleted
		e.Detail = strings.Join(append([]string{fmt.Sprintf("Published as snapshot %d of %s.", outcome.Snapshot, PublishedAs(def))}, outcome.Notices...), " ")
	default:
		e = nil
	}
	for _, notice := range outcome.Notices {
		fault.Notify(ctx, m.notice, notice)
	}
	return e, errors.Join(err, m.recordPublication(ctx, def, e, failure))
}

// recordPublication logs e unless it is nil, and sets or clears the view's failure.
func (m *Manager) recordPublication(ctx context.Context, def *store.Definition, e *history.Entry, failure string) error {
	ctx, stop := outlasting(ctx)
	defer stop()
	if at, err := m.store.Snapshot(ctx); err != nil || e == nil && PublishError(at, def) == "" {
		return err
	}
	tx, err := m.store.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Close()
	if withSameTarget(tx.Snapshot(), def) != nil {
		tx.PutSetting(failureSetting(def.Target), failure)
	}
	if e != nil {
		if err := history.Append(tx, *e); err != nil {
			return err
		}
	}
	return tx.Commit(ctx)
}

// withSameTarget returns the view that now keeps the table of def, or nil.
func withSameTarget(at *store.Snapshot, def *store.Definition) *store.View {
	if v := at.View(def.Name); v != nil && v.Target != nil && v.Target.Owner == def.Target.Owner {
		return v
	}
	return nil
}

// publishAll publishes the views of committed tasks, side by side. One whose
// refresh failed is published too, as its table may lack an earlier one.
func (m *Manager) publishAll(ctx context.Context, tasks []*task, full bool) (entries []history.Entry, failures []error) {
	tasks = slices.DeleteFunc(slices.Clone(tasks), func(t *task) bool {
		_, left := t.omission()
		return left || t.def.Target == nil || t.err != nil && ctx.Err() != nil
	})
	done, errs := make([]*history.Entry, len(tasks)), make([]error, len(tasks))
	var group sync.WaitGroup
	turns := map[string]chan struct{}{} // by schema
	for i, t := range tasks {
		if turns[t.def.Target.Schema] == nil {
			turns[t.def.Target.Schema] = make(chan struct{}, m.workers)
		}
		turn := turns[t.def.Target.Schema]
		group.Go(func() {
			turn <- struct{}{}
			defer func() { <-turn }()
			done[i], errs[i] = m.publish(ctx, t.def, history.Manual, full)
		})
	}
	group.Wait()
	for i, t := range tasks {
		if done[i] != nil {
			entries = append(entries, *done[i])
		}
		if errs[i] != nil && t.err == nil {
			failures = append(failures, fmt.Errorf("refreshed %s, but %w", t.def.Name, retryHint(errs[i])))
		} else if errs[i] != nil {
			failures = append(failures, errs[i])
		}
	}
	return entries, failures
}

func retryHint(err error) error {
	return withNextStep(err, "The view has its new rows. The next refresh, or `mvd serve`, publishes them.")
}

// withNextStep adds a sentence to an error's hint.
func withNextStep(err error, step string) error {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	if cause, ok := errors.AsType[*fault.Error](err); ok {
		step = strings.TrimSpace(cause.Hint + " " + step)
	}
	return fault.New(cmp.Or(fault.CodeOf(err), fault.IO), "%w", err).WithHint("%s", step)
}

// publishCreated publishes a view that was just made or replaced. If its table is
// new and cannot be filled, it takes back what would be in the way of another try.
func (m *Manager) publishCreated(ctx context.Context, def *store.Definition, replaced *store.View) (*history.Entry, error) {
	e, err := m.Publish(ctx, def, history.Manual)
	if err == nil || e == nil || e.Status != history.Failed {
		return e, err
	}
	if replaced != nil && replaced.Target != nil {
		return nil, fmt.Errorf("replaced %s, but %w", def.Name, retryHint(err))
	}
	ctx, stop := outlasting(ctx)
	defer stop()
	kept := false
	undoErr := m.update(ctx, func(tx *store.Tx) error {
		v := withSameTarget(tx.Snapshot(), def)
		if v == nil {
			return nil
		}
		dropView(tx, v, true)
		if kept = replaced != nil || len(readersOf(tx.Base(), v)) > 0; kept {
			local, unpublished := *v, *v.Definition
			local.Definition, unpublished.Target = &unpublished, nil
			tx.PutView(&local)
		}
		return nil
	})
	if undoErr != nil {
		return nil, fmt.Errorf("created %s, but %w", def.Name, retryHint(errors.Join(err, undoErr)))
	}
	// If the catalog is still down, the next CREATE removes the table.
	_ = m.removeTables(ctx, func(r removal) bool { return r.Target.Owner == def.Target.Owner })
	if kept {
		return nil, fmt.Errorf("replaced %s, but %w", def.Name, withNextStep(err, "The view is not published. CREATE OR REPLACE tries again."))
	}
	return nil, fmt.Errorf("cannot create %s: %w", def.Name, err)
}

// inStages groups views so that each comes after those whose published tables it
// reads, and not before those that it reads by name.
func inStages(at *store.Snapshot, views []*store.View) (stages [][]string) {
	depths := map[*store.View]int{}
	var depthOf func(v *store.View) int
	depthOf = func(v *store.View) int {
		if _, known := depths[v]; !known {
			depths[v] = 0
			for _, input := range inputsOf(at, v) {
				depths[v] = max(depths[v], depthOf(input))
			}
			for _, p := range publishersOf(at, v) {
				if slices.Contains(views, p) {
					depths[v] = max(depths[v], depthOf(p)+1)
				}
			}
		}
		return depths[v]
	}
	for _, v := range views {
		for len(stages) <= depthOf(v) {
			stages = append(stages, nil)
		}
		stages[depths[v]] = append(stages[depths[v]], v.Name)
	}
	return stages
}

// explainPublication says where a view is published, and what last came of that.
func (w *world) explainPublication(ctx context.Context, v *store.View) ([]string, error) {
	if v.Target == nil {
		return nil, nil
	}
	lines := []string{"", fmt.Sprintf("Each refresh is published to the Iceberg table %s.", PublishedAs(v.Definition))}
	const searched = 100
	entries, err := history.Latest(ctx, w.store, v.Name, 0, searched)
	for _, e := range entries {
		if e.Reason == history.Initial {
			break
		}
		if e.Type == history.Publish && e.Status == history.Success {
			lines = append(lines, fmt.Sprintf("  %s: +%d -%d rows. %s", e.End.Format(time.DateTime), e.RowsInserted, e.RowsDeleted, e.Detail))
			break
		}
	}
	if failure := PublishError(w.at, v.Definition); failure != "" {
		lines = append(lines, "  The last attempt failed: "+failure)
	}
	return lines, err
}
