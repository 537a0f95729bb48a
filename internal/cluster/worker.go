package cluster

import (
	"context"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"
	sdk "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/mvd/mvd/internal/spread"
)

// heartbeatInterval is also how long the SDK waits for a heartbeat's answer before it cancels the task.
const heartbeatInterval = 4 * time.Second

type worker struct {
	*link
	runner spread.Runner
}

// Serve does tasks, one at a time, until ctx ends. A task then under way goes back to its queue.
func Serve(ctx context.Context, s Settings, runner spread.Runner) error {
	if err := serve(ctx, s, runner); ctx.Err() == nil {
		return err
	}
	return nil // also if it was told to stop while it started
}

func serve(ctx context.Context, s Settings, runner spread.Runner) error {
	l, err := connect(ctx, s)
	if err != nil {
		return err
	}
	defer l.temporal.Close()
	if _, err := l.pollers(ctx, l.Queue, enums.TASK_QUEUE_TYPE_WORKFLOW); err != nil {
		return err
	}
	sdk.SetBinaryChecksum(l.version) // or else the SDK hashes the executable
	w := &worker{l, runner}
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	options := sdk.Options{
		// The SDK polls only while it has a free slot, so a busy worker holds no task back.
		MaxConcurrentActivityExecutionSize: 1, MaxConcurrentActivityTaskPollers: 1, DisableEagerActivities: true,
		MaxHeartbeatThrottleInterval: heartbeatInterval, StickyScheduleToStartTimeout: 2 * time.Second,
		// A task may keep every core busy while the workflow runs.
		DeadlockDetectionTimeout:  time.Minute,
		BackgroundActivityContext: running, WorkerStopTimeout: 10 * time.Second,
		DisableRegistrationAliasing: true, OnFatalError: stop,
	}
	own := sdk.New(l.temporal, l.ownQueue(), options)
	own.RegisterWorkflowWithOptions(runRounds, workflow.RegisterOptions{Name: workflowName})
	own.RegisterActivityWithOptions(w.runTask, activity.RegisterOptions{Name: activityName})
	options.LocalActivityWorkerOnly = true
	common := sdk.New(l.temporal, l.Queue, options)
	common.RegisterWorkflowWithOptions(w.admit, workflow.RegisterOptions{Name: workflowName})
	for _, polling := range []sdk.Worker{common, own} {
		if err := polling.Start(); err != nil {
			return l.explain(err)
		}
		defer polling.Stop()
	}
	w.awaitListing(running)
	l.Log.Info("worker ready", "identity", l.identity, "version", l.version, "temporal", l.Address, "queue", l.Queue, "exchange", l.place.String())
	if <-running.Done(); ctx.Err() == nil {
		return l.explain(context.Cause(running))
	}
	l.Log.Info("stopping")
	return nil
}

// awaitListing gives Temporal a moment to list the worker, so that the next refresh counts it.
func (w *worker) awaitListing(ctx context.Context) {
	for range 40 {
		if found, err := w.pollers(ctx, w.ownQueue(), bothKinds...); err != nil || found[w.identity] {
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
}
