// Package spread is what a refresh and the workers that it is spread over know of each other.
package spread

import (
	"context"

	"github.com/mvd/mvd/internal/exec"
)

// Work is the part of a refresh that workers can do.
type Work struct {
	// Order names views' SELECTs and pinned snapshots, for a [Runner]. Equal orders
	// have equal results. It holds no credentials.
	Order []byte
	// Rounds and Rows are those of the jobs' [exec.Division].
	Rounds int
	Rows   int64
}

// Cluster has workers do work.
type Cluster interface {
	// Takes reports whether work of so many rows repays the handing over.
	Takes(rows int64) bool
	// Run returns once the work is done. If the same order is under way or done, it joins
	// that. The end of ctx cancels the work, unless the cluster has been detached.
	Run(ctx context.Context, w Work, progress func(done, total int64)) (*Outcome, error)
	// Detached reports whether the process is ending, and leaves its work to the next one.
	Detached() bool
}

// Outcome is finished work.
type Outcome struct {
	exec.Spread
	// Name identifies the work to an operator.
	Name string
	// Release removes the results. Call it once they are committed or given up.
	Release func()
}

// Runner does tasks in a worker.
type Runner interface {
	// RunTask is [exec.Engine.RunTask] for the jobs of an order.
	RunTask(ctx context.Context, order []byte, s exec.Spread, t exec.Task, out exec.Outbox, progress func(done, total int64)) (failed []int, err error)
}
