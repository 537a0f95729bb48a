package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"github.com/mvd/mvd/internal/exchange"
	"github.com/mvd/mvd/internal/exec"
	"github.com/mvd/mvd/internal/fault"
)

type runnerFunc func(ctx context.Context, s exec.Spread, t exec.Task, out exec.Outbox) ([]int, error)

func (f runnerFunc) RunTask(ctx context.Context, _ []byte, s exec.Spread, t exec.Task, out exec.Outbox, _ func(done, total int64)) ([]int, error) {
	return f(ctx, s, t, out)
}

func testLink(t *testing.T) *link {
	place, err := exchange.Open(t.Context(), t.TempDir())
	require.NoError(t, err)
	l := &link{Settings: DefaultSettings(), place: place, version: "v1", identity: "7@host"}
	l.Log = slog.New(slog.DiscardHandler)
	return l
}

func testEnvironment() *testsuite.TestWorkflowEnvironment {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(sdkLog{slog.New(slog.DiscardHandler)})
	return suite.NewTestWorkflowEnvironment()
}

// runOn runs a workflow of two rounds of two shares. The exchange has an order for "ordered".
func runOn(t *testing.T, name string, runner runnerFunc) (*exchange.Job, tally, error) {
	w := &worker{testLink(t), runner}
	require.NoError(t, w.place.Job("ordered").PutOrder(t.Context(), []byte("order")))
	env := testEnvironment()
	env.SetStartWorkflowOptions(client.StartWorkflowOptions{ID: name})
	env.RegisterActivityWithOptions(w.runTask, activity.RegisterOptions{Name: activityName})
	env.ExecuteWorkflow(runRounds, request{Rounds: 2, Shares: 2})
	var result tally
	err := env.GetWorkflowResult(&result)
	return w.place.Job(name), result, err
}

func receive(ctx context.Context, in exec.Inbox, round, share int) (string, error) {
	var all strings.Builder
	for from := range 2 {
		err := in.Receive(ctx, exec.Task{Round: round, Share: from}, share, func(string) bool { return true }, func(_ string, r io.Reader) error {
			_, err := io.Copy(&all, r)
			return err
		})
		if err != nil {
			return "", err
		}
	}
	return all.String(), nil
}

func TestOnlyAcceptedAttemptsAreRead(t *testing.T) {
	job, result, err := runOn(t, "ordered", func(ctx context.Context, s exec.Spread, task exec.Task, out exec.Outbox) (_ []int, err error) {
		attempt := activity.GetInfo(ctx).Attempt
		text := fmt.Sprintf("(share %d, attempt %d)", task.Share, attempt)
		if task.Round == 1 {
			if text, err = receive(ctx, s.Inbox, 0, task.Share); err != nil {
				return nil, err
			}
			text += fmt.Sprint(s.Failed)
		}
		err = out.Send(ctx, 0, "item", func(w io.Writer) error { _, err := io.WriteString(w, text); return err })
		if task == (exec.Task{Share: 1}) && attempt < 3 {
			return []int{9}, errors.New("connection reset")
		}
		return []int{5 - task.Round, task.Share}, err
	})
	require.NoError(t, err)
	require.Equal(t, []int{0, 1, 4, 5}, result.Failed)
	text, err := receive(t.Context(), job.Inbox(2, result.Parcels), 1, 0)
	require.NoError(t, err)
	require.Equal(t, "(share 0, attempt 1)(share 1, attempt 3)[0 1 5][0 1 5]", text)
}

func TestFailuresKeepTheirMessagesFromTemporal(t *testing.T) {
	for _, c := range []struct {
		name, want string
		fail       func() error
		attempts   int32
	}{
		{"ordered", "could not read or write", func() error { return errors.New("secret") }, maxAttempts},
		{"ordered", "was denied access", func() error { return fault.New(fault.NotAllowed, "secret") }, 1},
		{"ordered", "XX000", func() error { panic("secret") }, 1},
		{"elsewhere", "--exchange", nil, 0},
	} {
		var attempts int32
		_, _, err := runOn(t, c.name, func(ctx context.Context, _ exec.Spread, task exec.Task, _ exec.Outbox) ([]int, error) {
			if task.Share == 0 {
				return nil, nil
			}
			attempts = activity.GetInfo(ctx).Attempt
			return nil, c.fail()
		})
		require.ErrorContains(t, explainFailure(err), c.want)
		require.ErrorContains(t, explainFailure(err), "worker 7@host")
		require.NotContains(t, temporal.GetDefaultFailureConverter().ErrorToFailure(err).String(), "secret")
		require.Equal(t, c.attempts, attempts, c.want)
	}
}

func TestARoundFitsInAMessage(t *testing.T) {
	for _, shares := range []int{32, exec.MaxShares} {
		var mu sync.Mutex
		bytes := map[int]int{}
		env := testEnvironment()
		env.RegisterActivityWithOptions(func(a assignment) (receipt, error) {
			input, err := json.Marshal(a)
			mu.Lock()
			defer mu.Unlock()
			bytes[a.Round] += len(input)
			return receipt{Parcel: exchange.Ref{Token: strings.Repeat("a", 16), Size: 1 << 40}}, err
		}, activity.RegisterOptions{Name: activityName})
		env.ExecuteWorkflow(runRounds, request{Rounds: 3, Shares: shares})
		require.NoError(t, env.GetWorkflowError())
		require.Len(t, bytes, 3)
		for _, n := range bytes {
			require.Less(t, n, 256<<10)
		}
		answer, err := env.QueryWorkflow(tallyQuery)
		require.NoError(t, err)
		var got tally
		require.NoError(t, answer.Get(&got))
		require.Len(t, got.Parcels[2], shares)
	}
}

func TestWorkOfAnotherVersionIsRefused(t *testing.T) {
	offer := func(version string) error {
		env := testEnvironment()
		env.ExecuteWorkflow((&worker{link: testLink(t)}).admit, request{Version: version})
		return env.GetWorkflowError()
	}
	require.EqualError(t, explainFailure(offer("v2")), "worker 7@host refused the work: it is of another version, v1, than the server's v2")
	var passed *workflow.ContinueAsNewError
	require.ErrorAs(t, offer("v1"), &passed)
	require.Equal(t, "mvd@v1", passed.TaskQueueName)
}
