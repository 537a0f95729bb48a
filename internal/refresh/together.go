package refresh

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/store"
)

// CreateTogether makes the views of some first few statements from shared scans,
// in one commit, and then tells made what [Manager.Create] would return for each.
// It stops short of a statement that is invalid, that has a name in use, that reads
// a view made here, or that writes tags or a table. If a view cannot be filled, none is made
// and again is false: a second attempt would only waste the scans.
//
// It never says why: the caller gives what is left to [Manager.Create], so that a
// script ends just as if its statements had run one by one.
func (m *Manager) CreateTogether(ctx context.Context, statements []*ast.CreateView, progress Progress, made func(entry *history.Entry, notices []string)) (again bool, err error) {
	h := &handover{}
	defer m.finish(ctx, h)
	return m.createTogether(ctx, statements, progress, made, h)
}

func (m *Manager) createTogether(ctx context.Context, statements []*ast.CreateView, progress Progress, made func(*history.Entry, []string), h *handover) (again bool, err error) {
	r, err := m.begin(ctx, progress, h)
	if err != nil {
		return true, err
	}
	defer r.close()
	taken := map[string]bool{}
	for i, s := range statements {
		readsNew := slices.ContainsFunc(s.Query.Tables, func(t ast.TableName) bool {
			return taken[strings.ToLower(t.Name)] && t.InViewSchema()
		})
		if readsNew || s.Iceberg != nil || s.Options[ast.OptionPinSnapshots] == "true" || taken[s.Name.Key()] || r.at.View(s.Name.Name) != nil {
			statements = statements[:i]
			break
		}
		taken[s.Name.Key()] = true
	}
	if len(statements) < 2 {
		return true, nil
	}
	if overtaken, err := r.overtaken(ctx, statements...); overtaken {
		return true, err
	}
	tasks := make([]*task, len(statements))
	err = lake.Parallel(ctx, len(tasks), func(i int) error {
		if t, err := r.define(ctx, statements[i]); err == nil {
			tasks[i] = t
		}
		return nil
	})
	if invalid := slices.Index(tasks, nil); invalid >= 0 {
		tasks = tasks[:invalid]
	}
	if err != nil || len(tasks) == 0 {
		return true, err
	}
	r.creating(statements, tasks)
	r.execute(ctx, tasks)
	if err := r.leaving(ctx, tasks); err != nil {
		return false, err
	}
	if slices.ContainsFunc(tasks, func(t *task) bool { return t.err != nil }) {
		return false, ctx.Err()
	}
	if err := r.commit(ctx, tasks); errors.Is(err, store.ErrConflict) {
		return true, nil
	} else if err != nil {
		return true, err
	}
	for _, t := range tasks {
		made(&t.entry, t.creationNotices())
	}
	return true, nil
}
