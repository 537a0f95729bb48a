package cluster

import (
	"context"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/taskqueue/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/mvd/mvd/internal/exchange"
	"github.com/mvd/mvd/internal/spread"
)

// fakeTemporal has one worker. Its workflows complete when finish is closed.
type fakeTemporal struct {
	client.Client
	statuses sync.Map
	started  chan string
	finish   chan struct{}
}

func (f *fakeTemporal) Close() {}

func (f *fakeTemporal) DescribeTaskQueue(context.Context, string, enums.TaskQueueType) (*workflowservice.DescribeTaskQueueResponse, error) {
	return &workflowservice.DescribeTaskQueueResponse{Pollers: []*taskqueue.PollerInfo{{LastAccessTime: timestamppb.Now()}}}, nil
}

func (f *fakeTemporal) DescribeWorkflow(_ context.Context, id, _ string) (*client.WorkflowExecutionDescription, error) {
	status, ok := f.statuses.Load(id)
	if !ok {
		return nil, serviceerror.NewNotFound(id)
	}
	return &client.WorkflowExecutionDescription{RawResponse: &workflowservice.DescribeWorkflowExecutionResponse{
		WorkflowExecutionInfo: &workflowpb.WorkflowExecutionInfo{Status: status.(enums.WorkflowExecutionStatus)},
	}}, nil
}

func (f *fakeTemporal) QueryWorkflow(context.Context, string, string, string, ...any) (converter.EncodedValue, error) {
	return nil, nil
}

func (f *fakeTemporal) ExecuteWorkflow(_ context.Context, o client.StartWorkflowOptions, _ any, _ ...any) (client.WorkflowRun, error) {
	f.statuses.Store(o.ID, enums.WORKFLOW_EXECUTION_STATUS_RUNNING)
	f.started <- o.ID
	return fakeRun{temporal: f, id: o.ID}, nil
}

func (f *fakeTemporal) GetWorkflow(_ context.Context, id, _ string) client.WorkflowRun {
	return fakeRun{temporal: f, id: id}
}

func (f *fakeTemporal) CancelWorkflow(_ context.Context, id, _ string) error {
	f.statuses.Store(id, enums.WORKFLOW_EXECUTION_STATUS_CANCELED)
	return nil
}

type fakeRun struct {
	client.WorkflowRun
	temporal *fakeTemporal
	id       string
}

func (r fakeRun) GetID() string { return r.id }

func (r fakeRun) Get(ctx context.Context, result any) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-r.temporal.finish:
		r.temporal.statuses.Store(r.id, enums.WORKFLOW_EXECUTION_STATUS_COMPLETED)
		*result.(*tally) = tally{Parcels: [][]exchange.Ref{make([]exchange.Ref, 2)}}
		return nil
	}
}

func fakeLink(t *testing.T) (*link, *fakeTemporal) {
	l, fake := testLink(t), &fakeTemporal{started: make(chan string, 8), finish: make(chan struct{})}
	l.temporal = fake
	return l, fake
}

func folders(t *testing.T, l *link) int {
	entries, err := l.place.Jobs(t.Context())
	require.NoError(t, err)
	return len(entries)
}

var someWork = spread.Work{Order: []byte("order"), Rounds: 1}

func TestResultsLastUntilTheirLastUserReleasesThem(t *testing.T) {
	l, fake := fakeLink(t)
	close(fake.finish)
	run := func(c *Client) *spread.Outcome {
		outcome, err := c.Run(t.Context(), someWork, nil)
		require.NoError(t, err)
		return outcome
	}
	one, other := newClient(t.Context(), l, "mvd-a-"), newClient(t.Context(), l, "mvd-b-")
	first, second, foreign := run(one), run(one), run(other)
	require.Len(t, fake.started, 2)

	foreign.Release()
	first.Release()
	other.Close()
	require.NoError(t, one.sweep(t.Context(), 0))
	_, err := l.place.Job(second.Name).Order(t.Context())
	require.NoError(t, err)

	// The same work then starts afresh, although Temporal remembers it as completed.
	second.Release()
	run(one).Release()
	one.Close()
	require.Len(t, fake.started, 3)
	require.Zero(t, folders(t, l))
}

func TestShutdownLeavesWorkAndCancellationEndsIt(t *testing.T) {
	for _, shutdown := range []bool{true, false} {
		l, fake := fakeLink(t)
		server, stop := context.WithCancel(t.Context())
		statement, cancel := context.WithCancel(server)
		c := newClient(server, l, "mvd-a-")
		go func() {
			if <-fake.started; shutdown {
				stop()
			}
			cancel()
		}()
		_, err := c.Run(statement, someWork, nil)
		require.ErrorIs(t, err, context.Canceled)
		// Even a shutdown straight after a cancellation leaves nothing.
		c.Close()
		stop()
		require.Equal(t, shutdown, folders(t, l) == 1)

		close(fake.finish)
		next := newClient(t.Context(), l, "mvd-a-")
		outcome, err := next.Run(t.Context(), someWork, nil)
		require.NoError(t, err)
		require.Equal(t, shutdown, len(fake.started) == 0, "joined")
		outcome.Release()
		next.Close()
		require.Zero(t, folders(t, l))
	}
}

func TestSweepSparesWhatMayBeRead(t *testing.T) {
	l, fake := fakeLink(t)
	for name, status := range map[string]enums.WorkflowExecutionStatus{
		"mvd-a-running": enums.WORKFLOW_EXECUTION_STATUS_RUNNING, "mvd-a-completed": enums.WORKFLOW_EXECUTION_STATUS_COMPLETED,
		"mvd-a-canceled": enums.WORKFLOW_EXECUTION_STATUS_CANCELED, "mvd-b-canceled": enums.WORKFLOW_EXECUTION_STATUS_CANCELED,
	} {
		fake.statuses.Store(name, status)
		require.NoError(t, l.place.Job(name).PutOrder(t.Context(), nil))
	}
	c := newClient(t.Context(), l, "mvd-a-")
	require.NoError(t, c.sweep(t.Context(), 0))
	require.Equal(t, 3, folders(t, l))
	_, err := l.place.Job("mvd-a-canceled").Order(t.Context())
	require.ErrorIs(t, err, os.ErrNotExist)

	const long = 25 * time.Hour
	done := folder{own: true, ordered: true, idle: long, status: enums.WORKFLOW_EXECUTION_STATUS_COMPLETED}
	require.False(t, done.abandoned(time.Minute), "a restarted server may yet join it")
	require.True(t, done.abandoned(long))
	require.True(t, folder{own: true, status: done.status}.abandoned(0), "a late result")
	require.True(t, folder{idle: long}.abandoned(0), "a dead server's")
	require.False(t, folder{idle: long, status: enums.WORKFLOW_EXECUTION_STATUS_RUNNING}.abandoned(long))
}

func TestServerPrefixFollowsTheDirectory(t *testing.T) {
	prefix := func(dir string) string {
		p, err := serverPrefix(dir)
		require.NoError(t, err)
		return p
	}
	dir, copied := t.TempDir(), t.TempDir()
	first := prefix(dir)
	require.NoError(t, os.CopyFS(copied, os.DirFS(dir)))
	require.Equal(t, first, prefix(dir))
	require.NotEqual(t, first, prefix(copied))
}

func TestChooseShares(t *testing.T) {
	for _, c := range []struct {
		rows            int64
		workers, shares int
	}{{0, 1, 2}, {1e6, 2, 2}, {1e6, 3, 8}, {1e6, 64, 64}, {1e8, 8, 8}, {2e8, 1, 4}, {2e8, 2, 8}, {2e9, 2, 16}, {1e12, 2, 256}, {1e6, 1000, 256}} {
		require.Equal(t, c.shares, chooseShares(c.rows, c.workers), "%+v", c)
	}
}
