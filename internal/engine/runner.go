package engine

import (
	"context"

	"github.com/mvd/mvd/internal/exec"
)

// Runner is the engine of a worker. It implements [spread.Runner], and is safe for concurrent use.
type Runner struct{ engine *Engine }

// OpenRunner opens a runner. c.Dir is a scratch folder for what spills: it holds
// nothing that must last, and the caller removes it after Close.
func OpenRunner(c Config) (*Runner, error) {
	c.NoQueryLog, c.Cluster = true, nil
	e, err := Open(c)
	if err != nil {
		return nil, err
	}
	return &Runner{e}, nil
}

// RunTask implements [spread.Runner].
func (r *Runner) RunTask(ctx context.Context, order []byte, s exec.Spread, t exec.Task, out exec.Outbox, progress func(done, total int64)) (failed []int, err error) {
	return Call(ctx, r.engine, func(ctx context.Context) ([]int, error) {
		return r.engine.Views.RunTask(ctx, order, s, t, out, progress)
	})
}

// Close stops the tasks in progress, and frees the runner.
func (r *Runner) Close() error { return r.engine.Close() }
