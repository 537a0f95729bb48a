package cluster

import (
	"cmp"
	"errors"
	"fmt"

	"go.temporal.io/sdk/temporal"

	"github.com/mvd/mvd/internal/fault"
)

// The types of failure that are no SQLSTATE.
const (
	otherVersion  = "OtherVersion"
	otherExchange = "OtherExchange"
	interrupted   = "Interrupted"
)

// failure is an error for Temporal to keep, so its arguments must hold nothing of the user's.
func (w *worker) failure(kind, format string, args ...any) error {
	return temporal.NewApplicationErrorWithOptions("worker "+w.identity+" "+fmt.Sprintf(format, args...), kind,
		temporal.ApplicationErrorOptions{NonRetryable: !worthRetrying(kind)})
}

// worthRetrying reports whether another attempt, perhaps on another worker, could end differently.
func worthRetrying(kind string) bool {
	switch fault.Code(kind) {
	case interrupted, fault.IO, fault.Busy, fault.Canceled, fault.Shutdown:
		return true
	}
	return false
}

// noOrder marks the error of a worker that does not see what the server has put in the exchange.
type noOrder struct{ error }

func (n noOrder) Unwrap() error { return n.error }

// redact keeps only an error's code. Its message may quote rows, SQL or signed URLs.
func (w *worker) redact(err error) error {
	if is[noOrder](err) {
		return w.failure(otherExchange, "does not find the work in its --exchange")
	}
	code := cmp.Or(fault.CodeOf(err), fault.IO)
	what := "failed"
	switch code {
	case fault.IO:
		what = "could not read or write"
	case fault.MissingFile:
		what = "could not find a file"
	case fault.DamagedFile:
		what = "met a damaged file"
	case fault.WrongState:
		what = "sees other tables than the server"
	case fault.NotAllowed:
		what = "was denied access"
	}
	return w.failure(string(code), "%s (SQLSTATE %s; its log has the message)", what, code)
}

// explainFailure words the end of a workflow that did not complete.
func explainFailure(err error) error {
	if is[*temporal.TimeoutError](err) && is[*temporal.ActivityError](err) {
		return fault.New(fault.IO, "a task was given up after %d attempts, and the last worker to try it fell silent", maxAttempts).
			WithHint("If workers run out of memory, lower their --memory-limit or raise --shares.")
	}
	failure, ok := errors.AsType[*temporal.ApplicationError](err)
	if !ok {
		return fault.New(fault.IO, "the workflow was ended in Temporal: %w", cmp.Or(errors.Unwrap(err), err))
	}
	switch failure.Type() {
	case otherVersion:
		return fault.New(fault.WrongState, "%s", failure.Message()).WithHint("Run the same mvd on the server and the workers.")
	case otherExchange:
		return fault.New(fault.WrongState, "%s", failure.Message()).WithHint("Give all the same location, or another --task-queue to each cluster.")
	}
	return fault.New(fault.IO, "%s", failure.Message())
}
