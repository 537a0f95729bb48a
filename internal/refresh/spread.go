package refresh

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/mvd/mvd/internal/exec"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/plan"
	"github.com/mvd/mvd/internal/spread"
)

// batch is tasks with their jobs.
type batch struct {
	tasks []*task
	jobs  []*exec.Job
}

// where returns the part of b that keep accepts.
func (b batch) where(keep func(i int, t *task) bool) (part batch) {
	for i, t := range b.tasks {
		if keep(i, t) {
			part.tasks, part.jobs = append(part.tasks, t), append(part.jobs, b.jobs[i])
		}
	}
	return part
}

// byName sorts b, so that its order does not depend on how the views were asked for.
func (b batch) byName() batch {
	sorted := batch{tasks: slices.SortedFunc(slices.Values(b.tasks), func(x, y *task) int { return strings.Compare(x.def.Name, y.def.Name) })}
	jobs := make(map[*task]*exec.Job, len(b.tasks))
	for i, t := range b.tasks {
		jobs[t] = b.jobs[i]
	}
	for _, t := range sorted.tasks {
		sorted.jobs = append(sorted.jobs, jobs[t])
	}
	return sorted
}

// rows counts, without reading anything, the rows that b's jobs start from:
// those of the tables that are read whole, and of the changes to the others.
func (b batch) rows() (total int64) {
	most := map[string]int64{}
	for i, job := range b.jobs {
		rescanned := rescannedTables(job)
		for key, source := range job.Sources {
			if job.Full || rescanned[key] {
				most[key] = max(most[key], b.tasks[i].plan.tables[key].Rows)
			} else if source.Change != nil {
				most[key] = max(most[key], source.Change.Rows())
			}
		}
	}
	for _, n := range most {
		total += n
	}
	return total
}

// rescannedTables returns the tables that are joined to a dimension which has lost
// or changed rows. New rows alone do not count: their keys mostly rule out every file.
func rescannedTables(job *exec.Job) map[string]bool {
	rescanned := map[string]bool{}
	lostRows := func(key string) bool {
		var deleted int64
		if change := job.Sources[key].Change; change != nil {
			_, deleted = change.Weights()
		}
		return deleted > 0
	}
	plan.Walk(job.Root, func(n plan.Node) {
		if join, ok := n.(*plan.Join); ok && join.Strategy == plan.Dimension && slices.ContainsFunc(sourcesUnder(join.Right), lostRows) {
			for _, key := range sourcesUnder(join.Left) {
				rescanned[key] = true
			}
		}
	})
	return rescanned
}

func sourcesUnder(root plan.Node) (keys []string) {
	plan.Walk(root, func(n plan.Node) {
		if scan, ok := n.(*plan.Scan); ok {
			keys = append(keys, scan.Source)
		}
	})
	return keys
}

// staysLocal records why workers did not do b's jobs.
func (b batch) staysLocal(why string) {
	for _, t := range b.tasks {
		t.entry.RanOnDetail = why
	}
}

// runJobs puts the result of each of b's jobs in results. Workers do those that they
// can, if there are any and the work is large enough.
func (r *run) runJobs(ctx context.Context, b batch, results map[*task]exec.Result) {
	for _, t := range b.tasks {
		t.entry.OnWorkers, t.entry.RanOnDetail = false, "" // of an earlier attempt
	}
	if cluster := spread.ClusterOf(ctx, r.cluster); cluster != nil && cluster.Takes(b.rows()) {
		r.offer(ctx, cluster, b, results)
		b = b.where(func(_ int, t *task) bool {
			_, done := results[t]
			return !done
		})
	}
	if len(b.jobs) == 0 {
		return
	}
	done, release := r.engine.Run(ctx, b.jobs, r.progress)
	r.releases = append(r.releases, release)
	for i, t := range b.tasks {
		results[t] = done[i]
	}
}

// noteRecomputed records that DuckDB does t, if workers would have taken tables of that size.
func (r *run) noteRecomputed(ctx context.Context, t *task) {
	var rows int64
	for _, table := range t.def.Tables {
		rows += table.Rows
	}
	t.entry.OnWorkers, t.entry.RanOnDetail = false, ""
	if cluster := spread.ClusterOf(ctx, r.cluster); cluster != nil && cluster.Takes(rows) {
		t.entry.RanOnDetail = "DuckDB recomputes it, which workers cannot share."
	}
}

// offer has workers do what they can of b. The jobs that it leaves get no result.
func (r *run) offer(ctx context.Context, cluster spread.Cluster, b batch, results map[*task]exec.Result) {
	b = b.where(func(i int, t *task) bool {
		switch {
		case len(t.plan.views) > 0:
			t.entry.RanOnDetail = "It reads a view, and workers read only tables."
		case t.resumed && !b.jobs[i].Full:
			t.entry.RanOnDetail = "It starts from a saved file list, which workers do not have."
		}
		return t.entry.RanOnDetail == ""
	}).byName()
	b, division, err := r.divide(ctx, b)
	if err == nil && len(b.jobs) > 0 {
		if cluster.Takes(division.Rows) {
			err = r.handOver(ctx, cluster, b, division, results)
		} else {
			b.staysLocal("The part that workers can do is too small to hand over.")
		}
	}
	switch {
	case err == nil:
	case ctx.Err() != nil || cluster.Detached():
		for _, t := range b.tasks {
			results[t] = exec.Result{Err: cmp.Or(ctx.Err(), err)}
		}
	default:
		why := strings.TrimSuffix(err.Error(), ".") + "."
		if e, ok := errors.AsType[*fault.Error](err); ok && e.Hint != "" {
			why += " " + e.Hint
		}
		b.staysLocal("Workers could not do it: " + why)
		fault.Notify(ctx, r.notice, "The refresh runs locally, because workers could not do it: "+why)
	}
}

// divide returns the part of b that workers can do, and its division.
func (r *run) divide(ctx context.Context, b batch) (batch, exec.Division, error) {
	for len(b.jobs) > 0 {
		division, err := r.engine.Divide(ctx, b.jobs)
		if err != nil || !slices.Contains(division.Splits, false) {
			return b, division, err
		}
		b = b.where(func(i int, t *task) bool {
			if !division.Splits[i] {
				t.entry.RanOnDetail = "Its plan cannot be split among workers."
			}
			return division.Splits[i]
		})
	}
	return b, exec.Division{}, nil
}

// handOver has workers do b, and finishes their work. After an error no job has a result.
func (r *run) handOver(ctx context.Context, cluster spread.Cluster, b batch, division exec.Division, results map[*task]exec.Result) error {
	o, err := r.orderFor(b.tasks, b.jobs)
	if err != nil {
		return err
	}
	encoded, err := o.encode()
	if err != nil {
		return err
	}
	r.handingOver(ctx)
	outcome, err := cluster.Run(ctx, spread.Work{Order: encoded, Rounds: division.Rounds, Rows: division.Rows}, r.progress)
	if err != nil {
		return err
	}
	r.outcomes = append(r.outcomes, outcome)
	done, release, err := r.engine.Finish(ctx, b.jobs, outcome.Spread, r.progress)
	if err != nil {
		return err
	}
	r.releases = append(r.releases, release)
	for i, t := range b.tasks {
		results[t] = done[i]
		if t.entry.OnWorkers = !slices.Contains(outcome.Failed, i); t.entry.OnWorkers {
			t.entry.RanOnDetail = outcome.Name
		} else {
			t.entry.RanOnDetail = "A worker met a row that it could not evaluate."
		}
	}
	return nil
}
