package web

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/mvd/mvd/internal/engine"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/refresh"
)

const maxRunningJobs = 64

type jobStatus string

const (
	running     jobStatus = "Running"
	succeeded   jobStatus = "Success"
	failed      jobStatus = "Failed"
	interrupted jobStatus = "Interrupted"
)

type jobRequest struct {
	Views   []string `json:"views"`
	All     bool     `json:"all"`
	Full    bool     `json:"full"`
	Cascade bool     `json:"cascade"`
}

func (r jobRequest) equal(other jobRequest) bool {
	return slices.Equal(slices.Sorted(slices.Values(r.Views)), slices.Sorted(slices.Values(other.Views))) &&
		r.All == other.All && r.Full == other.Full && r.Cascade == other.Cascade
}

// job is a refresh that was asked for over HTTP, as it is both shown and stored.
type job struct {
	ID     string    `json:"id"`
	Status jobStatus `json:"status"`
	User   *string   `json:"user"`
	jobRequest
	Start   time.Time   `json:"start_time"`
	End     *time.Time  `json:"end_time"`
	Results []entryBody `json:"results"`
	Error   *errorBody  `json:"error"`
}

func (j *job) interrupt() {
	j.Status, j.Error = interrupted, describe(fault.New(fault.Shutdown, "the server stopped before the end of the refresh was recorded").
		WithHint("Each view is either refreshed or as it was. Send the request again, with the same Idempotency-Key if it had one."), "")
}

// jobs runs refreshes in the background. A job's id is a digest of its user and
// idempotency key, so the files of the jobs are also the index of the keys.
type jobs struct {
	engine *engine.Engine
	log    *slog.Logger
	life   context.Context
	end    context.CancelFunc
	work   sync.WaitGroup

	mu    sync.Mutex
	files jobFiles
	// live holds the jobs that are running, and those whose end could not be stored.
	live map[string]*liveJob
}

type liveJob struct {
	job
	done chan struct{}
}

func newJobs(e *engine.Engine, dir string, log *slog.Logger) *jobs {
	js := &jobs{engine: e, log: log, files: jobFiles{dir: dir, most: maxStoredJobs}, live: map[string]*liveJob{}}
	js.life, js.end = context.WithCancel(context.Background())
	return js
}

func (js *jobs) close() {
	js.mu.Lock()
	js.end()
	js.mu.Unlock()
	js.work.Wait()
}

func jobID(user, key string) string {
	if key == "" {
		key = rand.Text()
	}
	sum := sha256.Sum256([]byte(user + "\x00" + key))
	return hex.EncodeToString(sum[:jobIDBytes])
}

// start returns the job of a key or, if there is none and check passes, starts it.
func (js *jobs) start(user, key string, request jobRequest, check func() error) (job, error) {
	js.mu.Lock()
	defer js.mu.Unlock()
	id := jobID(user, key)
	switch earlier, err := js.find(id); {
	case err != nil:
		return job{}, err
	case earlier != nil && !earlier.equal(request):
		return job{}, refuse(http.StatusUnprocessableEntity, fault.Duplicate, "Use a new key for each refresh.", "the Idempotency-Key %q was used with another body", key)
	case earlier != nil && earlier.Status != interrupted:
		return earlier.job, nil
	case js.life.Err() != nil:
		return job{}, engine.ErrClosed
	}
	if err := check(); err != nil {
		return job{}, err
	}
	for id, j := range js.live {
		if j.Status != running && js.files.write(j.job) == nil {
			delete(js.live, id)
		}
	}
	if len(js.live) >= maxRunningJobs {
		return job{}, refuse(http.StatusTooManyRequests, tooBusy, "Wait for one to end. One request can name many views.",
			"%d refreshes are under way, which is the limit", len(js.live))
	}
	j := &liveJob{job{ID: id, Status: running, User: orNull(user), jobRequest: request, Start: time.Now().UTC(), Results: []entryBody{}}, make(chan struct{})}
	if err := js.files.write(j.job); err != nil {
		return job{}, err
	}
	js.live[id] = j
	js.work.Go(func() { js.run(j) })
	return j.job, nil
}

func (js *jobs) run(j *liveJob) {
	entries, err := engine.Call(js.life, js.engine, func(ctx context.Context) ([]history.Entry, error) {
		return js.engine.Views.Refresh(ctx, refresh.Request{Views: j.Views, All: j.All, Full: j.Full, Cascade: j.Cascade})
	})
	js.mu.Lock()
	defer js.mu.Unlock()
	defer close(j.done)
	j.Status, j.End, j.Results = succeeded, new(time.Now().UTC()), describeEntries(entries)
	if err != nil && (js.life.Err() != nil || engine.SQLState(err) == fault.Shutdown) {
		j.interrupt()
	} else if err != nil {
		j.Status, j.Error = failed, describe(err, "")
	}
	js.log.Info("a requested refresh ended", "id", j.ID, "status", j.Status)
	if err := js.files.write(j.job); err != nil {
		js.log.Warn("the end of a requested refresh is known only in memory", "id", j.ID, "error", err)
		return
	}
	delete(js.live, j.ID)
	js.files.prune(time.Now())
}

// get returns a job and, if it is running, a channel that its end closes.
func (js *jobs) get(id string) (job, <-chan struct{}, error) {
	js.mu.Lock()
	defer js.mu.Unlock()
	j, err := js.find(id)
	if err != nil {
		return job{}, nil, err
	}
	if j == nil {
		return job{}, nil, refuse(http.StatusNotFound, fault.UndefinedObject, "A refresh is kept for 24 hours. GET /api/v1/history goes further back.", "there is no refresh %q", id)
	}
	return j.job, j.done, nil
}

// find returns nil if there is no such job.
func (js *jobs) find(id string) (*liveJob, error) {
	if j := js.live[id]; j != nil {
		return j, nil
	}
	j, err := js.files.read(id)
	if j == nil {
		return nil, err
	}
	if j.Status == running {
		j.interrupt() // by the end of an earlier process
	}
	return &liveJob{job: *j}, nil
}
