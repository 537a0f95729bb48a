package refresh

import (
	"context"
	"encoding/json"

	"github.com/mvd/mvd/internal/plan"
)

// ChooseAll does the part of a refresh of all views that neither runs plans nor stores anything.
func (m *Manager) ChooseAll(ctx context.Context) error {
	w, err := m.latestWorld(ctx)
	if err != nil {
		return err
	}
	w.preload(ctx, w.at.Views())
	var tasks []*task
	for _, v := range w.at.Views() {
		tasks = append(tasks, newTask(v))
	}
	m.forEach(tasks, func(t *task) error { return w.choose(ctx, t, false) })
	w.weigh(ctx, tasks)
	for _, t := range tasks {
		if t.err != nil {
			return t.err
		}
		if _, err := json.Marshal(t.entry); err != nil {
			return err
		}
	}
	return nil
}

// EstimatedGroups returns the groups that the cost estimate takes a view to have stored.
func (m *Manager) EstimatedGroups(ctx context.Context, view string) (groups float64, _ error) {
	w, v, err := m.latestView(ctx, view)
	if err != nil {
		return 0, err
	}
	t := newTask(v)
	if err := w.choose(ctx, t, false); err != nil {
		return 0, err
	}
	e, err := w.estimator(ctx, t)
	if err != nil {
		return 0, err
	}
	plan.Walk(e.root, func(n plan.Node) {
		if a, ok := n.(*plan.Aggregate); ok {
			groups += e.groups(a)
		}
	})
	return groups, nil
}
