package refresh

import (
	"context"
	"slices"

	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/plan"
)

const (
	// leastCostlyChange is the number of changed rows below which a change is always applied.
	leastCostlyChange = 1_000_000
	// leastCostlyShare is the share of a table that must be read before a rebuild is worth pricing.
	leastCostlyShare = 0.02
	// fullMargin makes a near tie go to the incremental refresh.
	fullMargin = 1.05
	// outgrownFactor is how many times its planned rows a table must have to call the plan into doubt.
	outgrownFactor = 4
)

// weigh turns those incremental refreshes into full ones that are estimated to be
// faster so. The tasks are weighed together, because they share their work.
func (w *world) weigh(ctx context.Context, tasks []*task) {
	tasks = slices.DeleteFunc(slices.Clone(tasks), func(t *task) bool {
		return t.err != nil || t.entry.Type == history.None || t.plan.Root == nil
	})
	if !slices.ContainsFunc(tasks, (*task).mayRebuild) {
		return
	}
	incremental := slices.DeleteFunc(slices.Clone(tasks), func(t *task) bool { return t.entry.Type != history.Incremental })
	w.forEach(incremental, func(t *task) error { return w.checkGrowth(ctx, t) })

	var options []option
	var priced []*task
	for _, t := range tasks {
		// An estimate is only advice. Whatever is wrong with a table, the refresh will report.
		if e, err := w.estimator(ctx, t); err == nil && t.err == nil {
			options, priced = append(options, t.option(e)), append(priced, t)
		}
	}
	for i, full := range cheapest(options) {
		if t := priced[i]; full {
			t.rebuild(history.Cheaper, "With %d changed rows, starting afresh was estimated to be faster than applying the change. Nothing needs doing.", t.changedRows())
		}
	}
	rebuilt := slices.DeleteFunc(incremental, func(t *task) bool { return t.entry.Type != history.Full })
	w.forEach(rebuilt, func(t *task) error { return w.prepareFull(ctx, t) })
}

// changedRows counts the rows that change in t's tables. A deleted and an inserted
// row count as one, since they may be an update.
func (t *task) changedRows() (n int64) {
	for _, s := range t.sources {
		if s.Change != nil {
			n += max(s.Change.Weights())
		}
	}
	return n
}

// mayRebuild reports whether t is incremental, and free to be full if that is cheaper.
func (t *task) mayRebuild() bool {
	return t.entry.Type == history.Incremental && mode(t.def) != modeIncremental && t.changedRows() >= leastCostlyChange &&
		slices.ContainsFunc(t.tables, func(table *table) bool {
			change, rows := t.sources[table.key].Change, table.current.ClaimedRows()
			return change != nil && (float64(change.Rows()) >= leastCostlyShare*float64(rows) || t.outgrown(table.key, rows))
		})
}

func (t *task) outgrown(table string, rows int64) bool {
	return rows >= leastCostlyChange && rows/outgrownFactor >= t.def.Tables[table].Rows
}

// checkGrowth asks for a rebuild if the join sides that t's plan holds in memory
// have grown so that a new plan would hold far less.
func (w *world) checkGrowth(ctx context.Context, t *task) error {
	if !t.mayRebuild() {
		return nil
	}
	held := inMemory(t.plan.Root)
	grown := slices.IndexFunc(t.tables, func(table *table) bool {
		if !held[table.key] {
			return false
		}
		size, err := w.size(ctx, table)
		return err == nil && t.outgrown(table.key, size.Stored)
	})
	if grown < 0 {
		return nil
	}
	known, err := w.withNewStatistics(ctx, t.def.Tables)
	if err != nil {
		return err
	}
	rowsOf := func(tables map[string]bool) (n int64) {
		for key := range tables {
			n += known[key].Rows
		}
		return n
	}
	if p, err := w.newCatalog(ctx, known, t.def.Views).plan(t.plan.query); err == nil && p.Root != nil && 2*rowsOf(inMemory(p.Root)) < rowsOf(held) {
		key := t.tables[grown].key
		t.rebuild(history.Cheaper, "%s has grown from %d to %d rows, so the view was planned again not to hold it in memory. Nothing needs doing.",
			key, t.def.Tables[key].Rows, known[key].Rows)
	}
	return nil
}

// inMemory returns the tables that feed the indexes which a plan holds in memory.
func inMemory(root plan.Node) map[string]bool {
	tables := map[string]bool{}
	plan.Walk(root, func(n plan.Node) {
		if join, ok := n.(*plan.Join); ok && join.Strategy == plan.Dimension {
			plan.Walk(join.Right, func(n plan.Node) {
				if scan, ok := n.(*plan.Scan); ok {
					tables[scan.Source] = true
				}
			})
		}
	})
	return tables
}

func (w *world) estimator(ctx context.Context, t *task) (*estimator, error) {
	e := &estimator{root: t.plan.Root, fingerprints: t.plan.fingerprints, tables: map[string]tableExtent{}, viewRows: float64(t.old.RowCount)}
	e.groups = func(n *plan.Aggregate) float64 {
		return float64(t.old.State["groups "+e.fingerprints.Of(n)].Len())
	}
	for _, table := range t.tables {
		size, err := w.size(ctx, table)
		if err != nil {
			return nil, err
		}
		live, dead := float64(size.Stored-size.Deleted), float64(size.Deleted)
		x := tableExtent{rows: extent{live, live, 0}, from: t.old.Positions[table.key].Snapshot}
		if change := t.sources[table.key].Change; change != nil {
			inserted, deleted := change.Weights()
			x.rows[before], x.rows[difference] = max(live+float64(deleted-inserted), 0), float64(inserted+deleted)
			x.unpacked[difference] = float64(change.RowsInPages())
		}
		// Deleted rows may fill pages of their own, or lie among the live ones.
		x.unpacked[before], x.unpacked[after] = x.rows[before], live+min(live, dead/2)
		e.tables[table.key] = x
	}
	for source, in := range w.scannedViews(t) {
		inserted, deleted := in.Change.Weights()
		rows := extent{float64(in.View.RowCount - inserted + deleted), float64(in.View.RowCount), float64(inserted + deleted)}
		e.tables[source] = tableExtent{rows: rows, unpacked: rows, from: in.Seen.Version}
	}
	return e, nil
}

// option is the ways in which a view may be refreshed. One that is ruled out has no bill.
type option struct {
	incremental, full bill
	// changed names the view's tables that have changed.
	changed []string
}

func (t *task) option(e *estimator) (o option) {
	if t.entry.Type == history.Incremental {
		o.incremental = e.price(difference)
	}
	if t.entry.Type == history.Full || t.mayRebuild() {
		o.full = e.price(after)
	}
	for _, table := range t.tables {
		if e.tables[table.key].rows[difference] > 0 {
			o.changed = append(o.changed, table.key)
		}
	}
	return o
}

// cheapest returns which views to refresh in full so that the total cost is low.
// A scan is saved only when all its readers do without it, so besides single views
// it tries moving all of them, and all those of one table.
func cheapest(options []option) (full []bool) {
	full = make([]bool, len(options))
	var free []int
	byTable := map[string][]int{}
	for i, o := range options {
		if full[i] = o.incremental == nil; o.incremental != nil && o.full != nil {
			free = append(free, i)
			for _, table := range o.changed {
				byTable[table] = append(byTable[table], i)
			}
		}
	}
	moves := [][]int{free}
	for _, table := range sortedKeys(byTable) {
		moves = append(moves, byTable[table])
	}
	moves = slices.AppendSeq(moves, slices.Chunk(free, 1))

	total := totaller(options)
	least := total(full)
	for improved := true; improved; {
		improved = false
		for _, move := range moves {
			for _, to := range []bool{true, false} {
				tried := slices.Clone(full)
				for _, i := range move {
					tried[i] = to
				}
				if cost := total(tried); cost < least {
					full, least, improved = tried, cost, true
				}
			}
		}
	}
	return full
}

// totaller returns a function that adds up a choice among options, counting shared work once.
func totaller(options []option) func(full []bool) float64 {
	type item struct {
		piece int
		cost  float64
	}
	pieces := map[string]int{}
	itemize := func(b bill, factor float64) (items []item) {
		for _, name := range sortedKeys(b) {
			if _, known := pieces[name]; !known {
				pieces[name] = len(pieces)
			}
			items = append(items, item{pieces[name], factor * b[name]})
		}
		return items
	}
	incremental, rebuilt := make([][]item, len(options)), make([][]item, len(options))
	for i, o := range options {
		incremental[i], rebuilt[i] = itemize(o.incremental, 1), itemize(o.full, fullMargin)
	}
	costs := make([]float64, len(pieces))
	return func(full []bool) (sum float64) {
		clear(costs)
		for i, items := range incremental {
			if full[i] {
				items = rebuilt[i]
			}
			for _, it := range items {
				costs[it.piece] = max(costs[it.piece], it.cost)
			}
		}
		for _, cost := range costs {
			sum += cost
		}
		return sum
	}
}
