package exec

import (
	"context"
	"io"
)

// MaxShares is the most tasks that a round can have.
const MaxShares = 256

// Division says how jobs can be spread over workers.
type Division struct {
	// Rounds is the number of rounds, or 0 if workers can do none of the jobs.
	Rounds int
	// Rows is at most how many table rows the workers would divide among them.
	Rows int64
	// Splits says, by job, whether workers can do some of it.
	Splits []bool
}

// Task is one worker's piece of spread jobs. Every round has a task for each
// share, which stands for a part of every table's files and for a range of key hashes.
type Task struct {
	Round, Share int
}

// Spread is what all the tasks of some jobs have in common, and how far they have come.
type Spread struct {
	// Shares is a power of two, up to [MaxShares].
	Shares int
	// Failed numbers the jobs that tasks of earlier rounds gave up.
	Failed []int
	Inbox  Inbox
}

// Inbox gives what the tasks of earlier rounds have sent. It is safe for concurrent use.
type Inbox interface {
	// Receive calls read, one at a time, for the wanted items that a task addressed to
	// a share. Where an item is damaged, its reader gives an error in place of io.EOF.
	Receive(ctx context.Context, from Task, share int, wanted func(name string) bool, read func(name string, r io.Reader) error) error
}

// Outbox takes a task's results.
type Outbox interface {
	// Send adds an item for a share. Items come one at a time, in order of share.
	Send(ctx context.Context, share int, name string, write func(io.Writer) error) error
}

// Divide works out what workers could do of jobs.
func (e *Engine) Divide(ctx context.Context, jobs []*Job) (Division, error) {
	return Division{Splits: make([]bool, len(jobs))}, ctx.Err()
}

// RunTask does one task of jobs, which need no State. It returns the jobs that it gives
// up because of what their rows hold. After an error the task may be tried again.
func (e *Engine) RunTask(ctx context.Context, jobs []*Job, s Spread, t Task, out Outbox, progress func(done, total int64)) (failed []int, err error) {
	return nil, ctx.Err()
}

// Finish is [Engine.Run] for jobs whose tasks have all been done. It does the failed
// ones from their start. An error means that the tasks' results could not be fetched.
func (e *Engine) Finish(ctx context.Context, jobs []*Job, s Spread, progress func(done, total int64)) (results []Result, release func(), err error) {
	results, release = e.Run(ctx, jobs, progress)
	return results, release, nil
}
