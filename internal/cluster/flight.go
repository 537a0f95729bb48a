package cluster

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"sync"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/mvd/mvd/internal/exec"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/spread"
)

const (
	// shareRows is the most rows that a task should read, which bounds its memory and what a retry loses.
	shareRows = 128 << 20
	// A round ends with its slowest worker, so each gets several tasks, if they would still read leastShareRows.
	tasksPerWorker, leastShareRows = 4, 16 << 20
	// startingTime is how long a new server waits for a Temporal and workers that were started with it.
	startingTime = 5 * time.Second
	// A workflow is given up once it has stood still for as long as it had run, within these bounds.
	leastPatience, mostPatience = 15 * time.Second, 10 * time.Minute
)

var bothKinds = []enums.TaskQueueType{enums.TASK_QUEUE_TYPE_WORKFLOW, enums.TASK_QUEUE_TYPE_ACTIVITY}

// chooseShares returns few shares, since each costs a task in every round, but enough to
// keep the workers evenly busy.
func chooseShares(rows int64, workers int) int {
	even := min(tasksPerWorker*int64(workers), rows/leastShareRows)
	if bits.OnesCount(uint(workers)) > 1 {
		workers *= 2
	}
	least := min(max(2, int64(workers), even, (rows-1)/shareRows+1), exec.MaxShares)
	return 1 << bits.Len64(uint64(least-1))
}

// fly sees the work through. The end of ctx cancels it, unless its cause is errLeft.
func (c *Client) fly(ctx context.Context, name string, w spread.Work, progress func(done, total int64)) (result tally, err error) {
	c.Counts.Running.Add(1)
	defer c.Counts.Running.Add(-1)
	began := time.Now()
	run, err := c.joinOrStart(ctx, name, w)
	if err == nil {
		result, err = c.await(ctx, run, w.Rounds, progress)
	}
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	// A workflow that Temporal cannot be told to end fails at its next task, for want of its order.
	switch {
	case err == nil:
		c.Counts.Done.Add(1)
		c.Log.Info("workflow done", "workflow", name, "seconds", time.Since(began).Round(time.Millisecond).Seconds())
	case ctx.Err() == nil:
		c.Counts.Failed.Add(1)
		c.Log.Warn("workflow failed", "workflow", name, "error", fault.Render(err))
		if is[*stalled](err) {
			_ = c.temporal.TerminateWorkflow(ending, name, "", "no worker answered")
		}
	case errors.Is(context.Cause(ctx), errLeft):
		c.Log.Info("workflow left running", "workflow", name)
	default:
		c.Counts.Canceled.Add(1)
		_ = c.temporal.CancelWorkflow(ending, name, "")
		c.Log.Info("workflow canceled", "workflow", name)
	}
	return result, err
}

func (c *Client) joinOrStart(ctx context.Context, name string, w spread.Work) (client.WorkflowRun, error) {
	for {
		run, err := c.join(ctx, name)
		if run == nil && err == nil {
			run, err = c.start(ctx, name, w)
		}
		if err == nil || ctx.Err() != nil || time.Since(c.opened) > startingTime {
			return run, err
		}
		time.Sleep(250 * time.Millisecond)
	}
}

// describe returns nil if Temporal knows no such workflow.
func (c *Client) describe(ctx context.Context, name string) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	about, err := c.temporal.DescribeWorkflow(ctx, name, "")
	if is[*serviceerror.NotFound](err) {
		return nil, nil
	} else if err != nil {
		return nil, c.explain(err)
	}
	return about.RawResponse, nil
}

// join returns the workflow that an earlier process left, or nil if there is none of use.
func (c *Client) join(ctx context.Context, name string) (client.WorkflowRun, error) {
	about, err := c.describe(ctx, name)
	if about == nil {
		return nil, err
	}
	status := about.GetWorkflowExecutionInfo().GetStatus()
	if status != enums.WORKFLOW_EXECUTION_STATUS_RUNNING && status != enums.WORKFLOW_EXECUTION_STATUS_COMPLETED ||
		about.GetWorkflowExtendedInfo().GetCancelRequested() {
		return nil, nil
	}
	// The order is the first thing to be removed, so it vouches for the parcels.
	if _, err := c.place.Job(name).Order(ctx); err != nil {
		return nil, nil
	}
	c.Log.Info("workflow joined", "workflow", name, "status", status.String())
	return c.temporal.GetWorkflow(ctx, name, about.GetWorkflowExecutionInfo().GetExecution().GetRunId()), nil
}

func (c *Client) start(ctx context.Context, name string, w spread.Work) (client.WorkflowRun, error) {
	queue := c.ownQueue()
	workers, err := c.pollers(ctx, queue, bothKinds...)
	if err == nil && len(workers) == 0 {
		queue = c.Queue
		workers, err = c.pollers(ctx, queue, enums.TASK_QUEUE_TYPE_WORKFLOW)
	}
	if err != nil {
		return nil, err
	}
	if len(workers) == 0 {
		return nil, fault.New(fault.WrongState, "no worker is polling task queue %q", c.Queue).WithHint("Start one with `mvd worker`.")
	}
	r := request{Version: c.version, Rounds: w.Rounds, Shares: c.Shares}
	if r.Shares == 0 {
		r.Shares = chooseShares(w.Rows, len(workers))
	}
	if err := c.place.Job(name).PutOrder(ctx, w.Order); err != nil {
		return nil, err
	}
	// The call is not cut short, so that a cancellation cannot overtake it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	run, err := c.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: name, TaskQueue: queue, WorkflowExecutionTimeout: longestRun,
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING,
	}, workflowName, r)
	if err != nil {
		return nil, c.explain(err)
	}
	c.Log.Info("workflow started", "workflow", name, "shares", r.Shares, "rounds", r.Rounds, "workers", len(workers))
	return run, nil
}

// await returns the workflow's result, or an error once it has stalled.
func (c *Client) await(ctx context.Context, run client.WorkflowRun, rounds int, progress func(done, total int64)) (result tally, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait() // so that no progress is reported after the result
	defer cancel(nil)
	watching.Go(func() { cancel(c.watch(ctx, run.GetID(), rounds, progress)) })
	for {
		if err = run.Get(ctx, &result); err == nil {
			return result, nil
		} else if is[*temporal.WorkflowExecutionError](err) {
			return result, explainFailure(err)
		} else if is[*serviceerror.NotFound](err) {
			return result, fault.New(fault.IO, "Temporal at %s has lost the workflow", c.Address)
		}
		select {
		case <-ctx.Done():
			return result, context.Cause(ctx)
		case <-time.After(time.Second):
		}
	}
}

// stalled says why a workflow was given up.
type stalled struct{ error }

func (s *stalled) Unwrap() error { return s.error }

// watch reports progress until ctx ends or the workflow stalls. One that waits for
// busy workers has not stalled: they still answer its queries.
func (c *Client) watch(ctx context.Context, name string, rounds int, progress func(done, total int64)) error {
	var most int64
	began := time.Now()
	for alive, tick := began, time.Tick(500*time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-tick:
		}
		about, err := c.describe(ctx, name)
		if about != nil {
			began = about.GetWorkflowExecutionInfo().GetStartTime().AsTime()
		}
		done, working := measure(about)
		most = max(most, done)
		progress(most, int64(rounds)*taskSteps)
		if working || err == nil && time.Since(alive) > callTimeout && c.answers(ctx, name) {
			alive = time.Now()
		} else if waited := time.Since(alive); waited > min(max(alive.Sub(began), leastPatience), mostPatience) {
			if err == nil {
				err = fault.New(fault.WrongState, "no worker of this version has answered for %s", waited.Round(time.Second)).
					WithHint("Check that `mvd worker` runs, and reaches Temporal.")
			}
			return &stalled{err}
		}
	}
}

func (c *Client) answers(ctx context.Context, name string) bool {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := c.temporal.QueryWorkflow(ctx, name, "", aliveQuery)
	return err == nil
}

// measure returns how far a workflow is, at taskSteps a round, and whether a worker is at it.
func measure(about *workflowservice.DescribeWorkflowExecutionResponse) (done int64, working bool) {
	var round, shares int
	var left int64
	for _, task := range about.GetPendingActivities() {
		var steps int64
		if task.GetState() == enums.PENDING_ACTIVITY_STATE_STARTED {
			working = true
			_ = converter.GetDefaultDataConverter().FromPayloads(task.GetHeartbeatDetails(), &steps) // or else it counts as 0
		}
		if _, err := fmt.Sscanf(task.GetActivityId(), taskID, &round, new(int), &shares); err == nil {
			left += taskSteps - steps
		}
	}
	if shares == 0 {
		return 0, working
	}
	return int64(round+1)*taskSteps - left/int64(shares), working
}
