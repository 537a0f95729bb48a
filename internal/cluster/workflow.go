package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/mvd/mvd/internal/exchange"
	"github.com/mvd/mvd/internal/exec"
)

// The names that Temporal knows.
const (
	workflowName = "mvd-refresh"
	activityName = "mvd-task"
	// tallyQuery returns the tally of the finished rounds, and aliveQuery anything.
	tallyQuery = "tally"
	aliveQuery = "alive"
	// taskID is an activity's ID, from which the server reads the progress.
	taskID = "round-%d-share-%d-of-%d"
)

const (
	heartbeatTimeout = 10 * time.Second
	maxAttempts      = 8
	// longestRun ends a workflow that both its server and its workers have left.
	longestRun = 7 * 24 * time.Hour
	// inlineEntries bounds the entries of tallies in the inputs of one round. Each task needs
	// every earlier task's parcel, which at 256 shares is more than a Temporal message holds.
	inlineEntries = 4096
)

// request is a workflow's input. Every version must be able to read its Version.
type request struct {
	Version        string
	Rounds, Shares int
}

// tally is what finished rounds have left, and a workflow's result.
type tally struct {
	// Parcels is by round and share.
	Parcels [][]exchange.Ref
	Failed  []int
}

// assignment is an activity's input.
type assignment struct {
	exec.Task
	Shares int
	// Earlier is nil if the worker must ask the workflow for it.
	Earlier *tally
}

// receipt is an activity's result.
type receipt struct {
	Parcel exchange.Ref
	// Failed holds the jobs that the task gave up, less those of earlier rounds.
	Failed []int `json:",omitempty"`
}

// runRounds is the workflow.
func runRounds(ctx workflow.Context, r request) (tally, error) {
	var sofar tally
	if err := workflow.SetQueryHandler(ctx, tallyQuery, func() (tally, error) { return sofar, nil }); err != nil {
		return tally{}, err
	}
	if err := workflow.SetQueryHandler(ctx, aliveQuery, func() (bool, error) { return true, nil }); err != nil {
		return tally{}, err
	}
	ctx, cancel := workflow.WithCancel(ctx)
	defer cancel()
	for round := range r.Rounds {
		a := assignment{Shares: r.Shares}
		if (round*r.Shares+len(sofar.Failed))*r.Shares <= inlineEntries {
			a.Earlier = &sofar
		}
		parcels, failed := make([]exchange.Ref, r.Shares), slices.Clone(sofar.Failed)
		var err error
		tasks := workflow.NewSelector(ctx)
		for share := range r.Shares {
			a.Task = exec.Task{Round: round, Share: share}
			tasks.AddFuture(schedule(ctx, a), func(f workflow.Future) {
				var got receipt
				err = cmp.Or(err, f.Get(ctx, &got))
				parcels[share], failed = got.Parcel, append(failed, got.Failed...)
			})
		}
		// Every task is waited for: Temporal does not let a workflow close while their results keep arriving.
		for range r.Shares {
			if tasks.Select(ctx); err != nil {
				cancel()
			}
		}
		if err != nil {
			return tally{}, err
		}
		slices.Sort(failed)
		sofar = tally{append(sofar.Parcels, parcels), slices.Compact(failed)}
	}
	return sofar, nil
}

func schedule(ctx workflow.Context, a assignment) workflow.Future {
	return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		ActivityID: fmt.Sprintf(taskID, a.Round, a.Share, a.Shares), StartToCloseTimeout: longestRun, HeartbeatTimeout: heartbeatTimeout,
		WaitForCancellation: true,
		RetryPolicy:         &temporal.RetryPolicy{InitialInterval: 250 * time.Millisecond, MaximumInterval: 10 * time.Second, MaximumAttempts: maxAttempts},
	}), activityName, a)
}

// admit is the workflow of the queue that all versions poll. It ends within its first
// workflow task, so no other version has to replay it.
func (w *worker) admit(ctx workflow.Context, r request) (tally, error) {
	if r.Version == w.version {
		return tally{}, workflow.NewContinueAsNewError(workflow.WithWorkflowTaskQueue(ctx, w.ownQueue()), workflowName, r)
	}
	w.Log.Warn("work refused", "workflow", workflow.GetInfo(ctx).WorkflowExecution.ID, "its_version", r.Version, "version", w.version)
	return tally{}, w.failure(otherVersion, "refused the work: it is of another version, %s, than the server's %s", w.version, r.Version)
}
