package main

import (
	"context"
	"io"
	"sync"
	"syscall"
	"time"

	"github.com/mvd/mvd/internal/exec"
	spreading "github.com/mvd/mvd/internal/spread"
)

// handover is what a server saw of its workflows, summed over them.
type handover struct {
	Workflows, Shares int
	// PlanSeconds is the time before the first workflow. FetchSeconds runs from the
	// end of a workflow until the last of its results has been read.
	PlanSeconds, WorkflowSeconds, FetchSeconds float64
	FetchedBytes                               int64
}

// meteredCluster notes where the server's time goes.
type meteredCluster struct {
	spreading.Cluster
	mu sync.Mutex
	// mark is when the time that seen accounts for ends.
	mark time.Time
	seen handover
	// failure is why a workflow was left to the server, if one was.
	failure error
}

// restart returns what has been seen, and begins again.
func (c *meteredCluster) restart() handover {
	c.mu.Lock()
	defer c.mu.Unlock()
	seen := c.seen
	c.mark, c.seen = time.Now(), handover{}
	return seen
}

func (c *meteredCluster) Run(ctx context.Context, w spreading.Work, progress func(done, total int64)) (*spreading.Outcome, error) {
	start := time.Now()
	o, err := c.Cluster.Run(ctx, w, progress)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.failure = err
		return nil, err
	}
	if c.seen.Workflows++; c.seen.Workflows == 1 {
		c.seen.PlanSeconds = start.Sub(c.mark).Seconds()
	}
	c.mark, c.seen.Shares = time.Now(), max(c.seen.Shares, o.Shares)
	c.seen.WorkflowSeconds += c.mark.Sub(start).Seconds()
	o.Inbox = meteredInbox{o.Inbox, c}
	return o, nil
}

type meteredInbox struct {
	inbox   exec.Inbox
	cluster *meteredCluster
}

func (in meteredInbox) Receive(ctx context.Context, from exec.Task, share int, wanted func(string) bool, read func(string, io.Reader) error) error {
	var bytes int64
	err := in.inbox.Receive(ctx, from, share, wanted, func(name string, r io.Reader) error { return read(name, countedReader{r, &bytes}) })
	c := in.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	c.seen.FetchSeconds += now.Sub(c.mark).Seconds()
	c.seen.FetchedBytes += bytes
	c.mark = now
	return err
}

// taskCost is what one task cost a worker.
type taskCost struct {
	exec.Task
	Seconds, CPUSeconds float64
	SentBytes           int64
}

// meteredRunner notes the cost of each task. A task's CPU time is that of the whole
// process, which must do one at a time.
type meteredRunner struct {
	runner spreading.Runner
	mu     sync.Mutex
	costs  []taskCost
}

func (r *meteredRunner) RunTask(ctx context.Context, order []byte, s exec.Spread, t exec.Task, out exec.Outbox, progress func(done, total int64)) ([]int, error) {
	cost, start, before := taskCost{Task: t}, time.Now(), ownCPUSeconds()
	failed, err := r.runner.RunTask(ctx, order, s, t, meteredOutbox{out, &cost.SentBytes}, progress)
	cost.Seconds, cost.CPUSeconds = time.Since(start).Seconds(), ownCPUSeconds()-before
	r.mu.Lock()
	defer r.mu.Unlock()
	r.costs = append(r.costs, cost)
	return failed, err
}

type meteredOutbox struct {
	outbox exec.Outbox
	bytes  *int64
}

func (out meteredOutbox) Send(ctx context.Context, share int, name string, write func(io.Writer) error) error {
	return out.outbox.Send(ctx, share, name, func(w io.Writer) error { return write(countedWriter{w, out.bytes}) })
}

type countedReader struct {
	r     io.Reader
	bytes *int64
}

func (c countedReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	*c.bytes += int64(n)
	return n, err
}

type countedWriter struct {
	w     io.Writer
	bytes *int64
}

func (c countedWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	*c.bytes += int64(n)
	return n, err
}

func ownCPUSeconds() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}
