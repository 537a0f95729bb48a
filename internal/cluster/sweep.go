package cluster

import (
	"context"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"

	"github.com/mvd/mvd/internal/fault"
)

const (
	// sweepSoon follows a workflow that did not complete: a canceled task can still write until its next heartbeat.
	sweepInterval, sweepSoon = 10 * time.Minute, heartbeatTimeout
	// resumeTime is how long a restarted server has to join what it left.
	resumeTime = time.Hour
	// absenceTime is how long results wait for a server that is away.
	absenceTime = 24 * time.Hour
)

// remove deletes a workflow's folder. What is left is for a sweep.
func (c *Client) remove(name string) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(c.life))
	defer cancel()
	defer context.AfterFunc(c.life, func() { time.AfterFunc(callTimeout, cancel) })()
	if err := c.place.Job(name).Remove(ctx); err != nil {
		c.Log.Warn("cannot remove exchange files", "workflow", name, "error", fault.Render(err))
	}
}

func (c *Client) keepSweeping() {
	for next, untidy := time.After(0), c.untidy; ; {
		select {
		case <-c.life.Done():
			return
		case <-untidy:
			next, untidy = time.After(sweepSoon), nil
		case <-next:
			if err := c.sweep(c.life, time.Since(c.opened)); err != nil && !c.Detached() {
				c.Log.Warn("cannot sweep the exchange", "error", fault.Render(err))
			}
			next, untidy = time.After(sweepInterval), c.untidy
		}
	}
}

// sweep removes the folders that nobody will read: late results, and what dead servers left.
func (c *Client) sweep(ctx context.Context, uptime time.Duration) error {
	entries, err := c.place.Jobs(ctx)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		f := folder{own: strings.HasPrefix(entry.Name, c.prefix), idle: time.Since(entry.LastWritten)}
		if err := c.sweepFolder(ctx, entry.Name, f, uptime); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) sweepFolder(ctx context.Context, name string, f folder, uptime time.Duration) error {
	// A flight without users keeps Run off the name meanwhile.
	hold := &flight{name: name, gone: make(chan struct{})}
	c.mu.Lock()
	if c.busy[name] != nil {
		c.mu.Unlock()
		return nil
	}
	c.busy[name] = hold
	c.mu.Unlock()
	defer c.free(hold)

	about, err := c.describe(ctx, name)
	if err != nil {
		return err
	}
	f.status = about.GetWorkflowExecutionInfo().GetStatus()
	_, err = c.place.Job(name).Order(ctx)
	if f.ordered = fault.CodeOf(err) != fault.MissingFile; f.abandoned(uptime) {
		c.remove(name)
	}
	return nil
}

// folder is what is known of one that this process does not use.
type folder struct {
	own, ordered bool
	idle         time.Duration
	// status is unspecified if the namespace has no such workflow.
	status enums.WorkflowExecutionStatus
}

func (f folder) abandoned(uptime time.Duration) bool {
	switch {
	case f.status == enums.WORKFLOW_EXECUTION_STATUS_RUNNING:
		return false
	case !f.own:
		// Its server may be using it, even by way of another Temporal.
		return f.idle > absenceTime
	case f.status == enums.WORKFLOW_EXECUTION_STATUS_COMPLETED && f.ordered:
		return min(uptime, f.idle) > resumeTime
	case f.status == enums.WORKFLOW_EXECUTION_STATUS_UNSPECIFIED:
		// Another process on the same directory may be about to start the workflow.
		return f.idle > time.Minute
	}
	return true
}
