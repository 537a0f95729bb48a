package exec

import (
	"context"
	"io"
	"slices"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/store"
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
func (e *Engine) Divide(ctx context.Context, jobs []*Job) (d Division, err error) {
	defer fault.Recover(&err)
	d.Splits = make([]bool, len(jobs))
	for round := 0; round == 0 || round < d.Rounds; round++ {
		r := e.newTaskRun(Spread{Shares: 1}, Task{Round: round}, nil)
		rows, err := r.sharedRows(ctx, jobs)
		if err != nil {
			return d, err
		}
		d.Rows, d.Rounds = d.Rows+rows, r.spread.rounds
		for _, cut := range r.spread.cuts {
			for _, job := range cut.jobs {
				d.Splits[job] = true
			}
		}
	}
	return d, nil
}

// sharedRows returns the rows of the scans that the tasks of the run's round divide.
func (r *run) sharedRows(ctx context.Context, jobs []*Job) (rows int64, _ error) {
	compilers := r.begin(ctx, jobs)
	defer r.end()
	defer r.release()
	if err := r.spread.compileTask(compilers); err != nil {
		return 0, err
	}
	for _, s := range r.scans {
		switch {
		case s.whole == nil:
		case s.from != nil:
			rows += s.whole.change.Rows()
		default:
			size, err := s.to.Size(ctx)
			if err != nil {
				return 0, err
			}
			rows += size.Stored
		}
	}
	return rows, nil
}

// RunTask does one task of jobs, which need no State. It returns the jobs that it gives
// up because of what their rows hold. After an error the task may be tried again.
func (e *Engine) RunTask(ctx context.Context, jobs []*Job, s Spread, t Task, out Outbox, progress func(done, total int64)) (failed []int, err error) {
	defer fault.Recover(&err)
	if err := s.check(t); err != nil {
		return nil, err
	}
	r := e.newTaskRun(s, t, progress)
	compilers := r.begin(ctx, jobs)
	defer r.end()
	defer r.release()
	if err := r.spread.compileTask(compilers); err != nil {
		return nil, err
	}
	if err := r.spread.receive(ctx); err != nil {
		return nil, err
	}
	if err := r.schedule(ctx); err != nil {
		return nil, err
	}
	stages := make([][]*stage, len(jobs))
	for _, cut := range r.spread.cuts {
		if cut.stage == nil {
			continue
		}
		for _, job := range cut.jobs {
			stages[job] = append(stages[job], cut.stage)
		}
		if err := cut.stage.failure(); fault.IsEvaluation(err) || fault.CodeOf(err) == fault.LimitExceeded {
			failed = append(failed, cut.jobs...)
		} else if err != nil {
			return nil, err
		}
	}
	reads := make([]Reads, len(jobs))
	for job := range reads {
		reads[job] = readsOf(stages[job])
	}
	slices.Sort(failed)
	return slices.Compact(failed), r.spread.send(ctx, out, reads)
}

// Finish is [Engine.Run] for jobs whose tasks have all been done. It does the failed
// ones from their start. An error means that the tasks' results could not be fetched.
func (e *Engine) Finish(ctx context.Context, jobs []*Job, s Spread, progress func(done, total int64)) (results []Result, release func(), err error) {
	if err := s.check(Task{}); err != nil {
		return nil, nil, err
	}
	return e.complete(ctx, e.newTaskRun(s, Task{Round: atServer}, progress), jobs)
}

func (s Spread) check(t Task) error {
	if s.Shares < 1 || s.Shares > MaxShares || s.Shares&(s.Shares-1) != 0 || t.Share < 0 || t.Share >= s.Shares || t.Round < 0 || t.Round >= atServer {
		return fault.New(fault.Internal, "internal error: there is no share %d of %d in round %d", t.Share, s.Shares, t.Round)
	}
	return nil
}

func (e *Engine) newTaskRun(s Spread, t Task, progress func(done, total int64)) *run {
	r := e.newRun(progress)
	r.spread = &spreading{Spread: s, round: t.Round, share: store.Share{Index: t.Share, Of: s.Shares}}
	return r
}

// inTask reports whether the run is a worker's.
func (r *run) inTask() bool { return r.spread != nil && r.spread.round != atServer }
