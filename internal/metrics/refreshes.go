package metrics

import (
	"cmp"
	"context"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/store"
)

const historyPage = 1000

var reasons = []history.Reason{
	history.Initial, history.Requested, history.SnapshotExpired, history.TooManyDeletedPositions, history.Cheaper,
	history.TableReplaced, history.SchemaChanged, history.PlanChanged, history.NotIncremental, history.EvaluationError, history.StateDamaged,
}

// refreshes counts the history's entries, for the views that exist.
type refreshes struct {
	store                      *store.Store
	total, rowsRead, bytesRead *prometheus.CounterVec
	durations                  *prometheus.HistogramVec

	mu    sync.Mutex
	last  int64 // the id of the last entry counted, or -1 before the start is known
	views map[string]bool
}

func newRefreshes(ctx context.Context, s *store.Store) *refreshes {
	const shared = " A scan that served several views counts in full for each, so a sum over views overstates what storage delivered."
	r := &refreshes{
		store: s, last: -1, views: map[string]bool{},
		total:     counter("mvd_refreshes_total", "Refreshes that have ended. Only a full one that succeeded has a reason.", "view", "type", "reason", "status"),
		rowsRead:  counter("mvd_view_read_rows_total", "Rows read to refresh the view."+shared, "view"),
		bytesRead: counter("mvd_view_read_bytes_total", "Bytes of data files read to refresh the view."+shared, "view"),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "mvd_refresh_duration_seconds", Help: "How long successful refreshes took. Views refreshed together each take the whole time.",
			Buckets: []float64{.01, .05, .25, 1, 5, 15, 60, 300, 1800},
		}, []string{"view", "type"}),
	}
	_ = r.findStart(ctx) // a scrape tries again, and reports the failure
	return r
}

func (r *refreshes) findStart(ctx context.Context) error {
	if r.last >= 0 {
		return nil
	}
	entries, err := history.Latest(ctx, r.store, "", 0, 1)
	if err != nil {
		return err
	}
	if r.last = 0; len(entries) > 0 {
		r.last = entries[0].ID
	}
	return nil
}

// collect counts the new entries, and returns a snapshot that is no older than they are.
func (r *refreshes) collect(ctx context.Context, out chan<- prometheus.Metric) (*store.Snapshot, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.findStart(ctx); err != nil {
		return nil, err
	}
	for {
		entries, err := history.After(ctx, r.store, r.last, historyPage)
		if err != nil {
			return nil, err
		}
		at, err := r.store.Snapshot(ctx)
		if err != nil {
			return nil, err
		}
		r.follow(at)
		for _, e := range entries {
			if v := at.View(e.View); v != nil {
				r.count(label(v.Name), e)
			}
			r.last = e.ID
		}
		if len(entries) < historyPage {
			for _, family := range r.families() {
				family.Collect(out)
			}
			return at, nil
		}
	}
}

func (r *refreshes) families() []*prometheus.MetricVec {
	return []*prometheus.MetricVec{r.total.MetricVec, r.rowsRead.MetricVec, r.bytesRead.MetricVec, r.durations.MetricVec}
}

// follow removes the series of views that are gone, and starts those of new ones
// at 0, since increase() cannot see the first event of a series that begins at 1.
func (r *refreshes) follow(at *store.Snapshot) {
	live := map[string]bool{}
	for _, v := range at.Views() {
		view := label(v.Name)
		if v.Target != nil { // which a replacement may add
			r.total.WithLabelValues(view, "publish", "", "failed")
			r.total.WithLabelValues(view, "publish", "", "success")
			r.durations.WithLabelValues(view, "publish")
		}
		if live[view] = true; r.views[view] {
			continue
		}
		for _, kind := range []string{"none", "incremental", "full"} {
			r.total.WithLabelValues(view, kind, "", "failed")
			if kind != "full" {
				r.total.WithLabelValues(view, kind, "", "success")
			}
			if kind != "none" {
				r.durations.WithLabelValues(view, kind)
			}
		}
		for _, reason := range reasons {
			r.total.WithLabelValues(view, "full", string(reason), "success")
		}
		r.rowsRead.WithLabelValues(view)
		r.bytesRead.WithLabelValues(view)
	}
	for view := range r.views {
		if !live[view] {
			for _, family := range r.families() {
				family.DeletePartialMatch(prometheus.Labels{"view": view})
			}
		}
	}
	r.views = live
}

func (r *refreshes) count(view string, e history.Entry) {
	kind := strings.ToLower(string(cmp.Or(e.Type, history.None)))
	r.rowsRead.WithLabelValues(view).Add(float64(e.RowsRead))
	r.bytesRead.WithLabelValues(view).Add(float64(e.BytesRead))
	if e.Status == history.Failed {
		r.total.WithLabelValues(view, kind, "", "failed").Inc()
		return
	}
	r.total.WithLabelValues(view, kind, string(e.Reason), "success").Inc()
	if e.Type != history.None {
		r.durations.WithLabelValues(view, kind).Observe(e.End.Sub(e.Start).Seconds())
	}
}

// label makes a name fit to be a label's value.
func label(name string) string { return strings.ToValidUTF8(name, "\uFFFD") }
