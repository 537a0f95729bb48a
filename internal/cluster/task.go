package cluster

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/mvd/mvd/internal/exec"
	"github.com/mvd/mvd/internal/fault"
)

// taskSteps is the progress of a finished task. A heartbeat carries that of a running one.
const taskSteps = 1000

// runTask is the activity.
func (w *worker) runTask(ctx context.Context, a assignment) (receipt, error) {
	info, began := activity.GetInfo(ctx), time.Now()
	log := w.Log.With("workflow", info.WorkflowExecution.ID, "round", a.Round, "share", a.Share, "attempt", info.Attempt)
	log.Info("task started")
	progress, stop := heartbeats(ctx)
	got, err := w.attempt(ctx, a, progress)
	stop()
	switch {
	case err == nil:
		log.Info("task done", "seconds", time.Since(began).Round(time.Millisecond).Seconds(), "bytes", got.Parcel.Size)
		return got, nil
	case ctx.Err() != nil:
		log.Info("task canceled")
		return receipt{}, w.failure(interrupted, "was interrupted")
	}
	log.Error("task failed", "error", fault.Render(err))
	return receipt{}, w.redact(err)
}

func (w *worker) attempt(ctx context.Context, a assignment, progress func(done, total int64)) (_ receipt, err error) {
	defer fault.Recover(&err)
	run := activity.GetInfo(ctx).WorkflowExecution
	job := w.place.Job(run.ID)
	order, err := job.Order(ctx)
	if fault.CodeOf(err) == fault.MissingFile {
		return receipt{}, noOrder{err}
	} else if err != nil {
		return receipt{}, err
	}
	if a.Earlier == nil {
		answer, err := w.temporal.QueryWorkflow(ctx, run.ID, run.RunID, tallyQuery)
		if err == nil {
			err = answer.Get(&a.Earlier)
		}
		if err != nil {
			return receipt{}, w.explain(err)
		}
	}
	parcel, err := job.Create(ctx, a.Task, a.Shares)
	if err != nil {
		return receipt{}, err
	}
	defer parcel.Abort()
	earlier := exec.Spread{Shares: a.Shares, Failed: a.Earlier.Failed, Inbox: job.Inbox(a.Shares, a.Earlier.Parcels)}
	failed, err := w.runner.RunTask(ctx, order, earlier, a.Task, parcel, progress)
	if err != nil {
		return receipt{}, err
	}
	ref, err := parcel.Close()
	return receipt{ref, slices.DeleteFunc(slices.Clone(failed), func(job int) bool { return slices.Contains(earlier.Failed, job) })}, err
}

// heartbeats tells Temporal that the task lives, whether or not it makes progress.
func heartbeats(ctx context.Context) (progress func(done, total int64), stop func()) {
	var steps atomic.Int64
	var beating sync.WaitGroup
	ended := make(chan struct{})
	beating.Go(func() {
		for tick := time.Tick(time.Second); ; {
			select {
			case <-tick:
				activity.RecordHeartbeat(ctx, steps.Load())
			case <-ctx.Done():
				return
			case <-ended:
				return
			}
		}
	})
	progress = func(done, total int64) { steps.Store(min(done, total) * taskSteps / max(total, 1)) }
	return progress, func() { close(ended); beating.Wait() }
}
