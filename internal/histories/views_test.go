package histories

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/mvd/mvd"
)

const (
	viewsPerTrial = 60
	stepsPerTrial = 6
)

// TestRandomViews tries many views on each short history of small tables.
func TestRandomViews(t *testing.T) {
	seen, failures := newTally(), 0
	forSeeds(t, 2, func(seed uint64) bool {
		failures += tryViews(t, seed, viewsPerTrial, stepsPerTrial, seen)
		return failures < 10
	})
	t.Log(seen)
	require.GreaterOrEqual(t, seen.maintained*100, (seen.views+seen.refused.total())*maintainedPercent, "too few views are maintained")
	require.Greater(t, seen.changed*6, seen.compared, "too few commits change the views")
	if *firstSeed == 1 && seen.histories > 1 || seen.histories >= 20 { // a few other seeds may miss something
		require.NotZero(t, seen.provedPlain)
		require.NotZero(t, seen.provedJoins)
		for _, construct := range constructs {
			require.NotZero(t, seen.exercised[construct], "no maintained view with %s changed", construct)
		}
	}
}

// tryViews runs one trial, and reports its failures.
func tryViews(t *testing.T, seed uint64, views, steps int, seen *tally) (failures int) {
	var tapes []*tape
	var definitions []*definition
	for i := range uint64(views) {
		g, tape := seeded(seed, i+1)
		tapes, definitions = append(tapes, tape), append(definitions, drawDefinition(g))
	}
	for _, f := range runTrial(t, seed, definitions, steps, seen) {
		f = shrink(t, seed, tapes[f.index], f)
		t.Errorf("seed %d, after %d steps: %s\n%s;\nThe history:\n%s", seed, f.step, f.fault, f.view, strings.Join(f.script, "\n"))
		failures++
	}
	return failures
}

// constructs must each be in a maintained view whose rows change.
var constructs = []string{
	"JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN", "CROSS JOIN", "non-equi join", "USING",
	"EXISTS", "NOT EXISTS", "IN", "NOT IN", "ANY", "ALL", "scalar subquery", "correlated subquery",
	"subquery in WHERE", "subquery in HAVING", "subquery in the select list",
	"UNION", "UNION ALL", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL",
	"several aggregations", "ROLLUP", "CUBE", "GROUPING SETS", "FILTER", "MEDIAN", "PERCENTILE_CONT", "PERCENTILE_DISC", "MIN_BY", "MAX_BY", "BOOL_AND", "BOOL_OR",
	"ROW_NUMBER", "LAG", "LEAD", "FIRST_VALUE", "ROWS", "RANGE", "QUALIFY", "latest row per key", "LIMIT",
	"hosted function", "view on view", "moving window",
}

// maintainedPercent is the least share of the random views that must be maintained.
const maintainedPercent = 90

// failure is the first thing that went wrong with one of a trial's views.
type failure struct {
	view        *view
	index, step int
	// fault starts with its kind and a colon.
	fault  string
	script []string
}

func (f failure) kind() string { return f.fault[:strings.Index(f.fault, ":")] }

// trial is a history that depends on its seed alone, and so can be run again
// with other views. A view that fails leaves it, and the others go on.
type trial struct {
	*world
	log         *scriptLog
	seen        *tally
	joinsStored bool
	all, live   []*view
	step        int
	failures    []failure
}

// scriptLog keeps the statements of a history, for the report of a failure.
type scriptLog struct {
	*testing.T
	lines    []string
	cleanups []func()
}

func (l *scriptLog) Logf(format string, args ...any) {
	if line := fmt.Sprintf(format, args...); !strings.Contains(line, "MATERIALIZED VIEW") && !strings.Contains(line, "-- refresh") {
		l.lines = append(l.lines, strings.TrimPrefix(line, "SQL "))
	}
}

func (l *scriptLog) Cleanup(f func()) { l.cleanups = append(l.cleanups, f) }

func (l *scriptLog) close() {
	for _, f := range slices.Backward(l.cleanups) {
		f()
	}
}

func runTrial(t *testing.T, seed uint64, definitions []*definition, steps int, seen *tally) []failure {
	g, _ := seeded(seed, 0)
	log := &scriptLog{T: t}
	defer log.close()
	seen.histories++
	tr := &trial{joinsStored: setHooks(log, g, seed%4 == 1), world: newWorld(log), log: log, seen: seen}
	tr.hireWorkers(seed, seen)
	var tables []*table
	for _, name := range tableNames {
		table := &table{name: name}
		tables = append(tables, table)
		tr.createTable(name, tableDefinition, table.layout(g))
		for range pick(g, 2, 2, 3, 3, 1, 0) {
			tr.write(table, table.insert(g))
		}
	}
	files := tr.files(tableNames...)
	for i, d := range definitions {
		tr.all = append(tr.all, &view{definition: d, name: fmt.Sprint("v", i), files: files})
		tr.admit(tr.all[i])
	}
	for _, v := range slices.Clone(tr.live) {
		tr.inspect(v)
		seen.create(v)
		// A view that DuckDB recomputes has nothing more to show.
		if tr.fail(v, tr.fault(v, false, seen)); v.why != "" {
			tr.retire(v)
		}
	}
	for tr.step = 1; tr.step <= steps && len(tr.live) > 0; tr.step++ {
		tr.advance(g, tables)
	}
	return tr.failures
}

func (tr *trial) fail(v *view, fault string) {
	if fault != "" && slices.Contains(tr.live, v) {
		tr.failures = append(tr.failures, failure{v, slices.Index(tr.all, v), tr.step, fault, slices.Clone(tr.log.lines)})
		tr.retire(v)
	}
}

func (tr *trial) retire(v *view) {
	tr.live = slices.DeleteFunc(tr.live, func(other *view) bool { return other == v })
}

// admit creates a view, unless DuckDB cannot answer its SELECT.
func (tr *trial) admit(v *view) {
	if _, err := tr.expect(v); err != nil {
		tr.seen.refuse(v, err)
		return
	}
	tr.live = append(tr.live, v)
	if err := tr.create(v, ""); err != nil {
		tr.fail(v, "cannot create: "+err.Error())
	}
}

// advance changes the tables or the time, and refreshes the views.
func (tr *trial) advance(g gen, tables []*table) {
	for _, t := range shuffled(g, tables)[:pick(g, 3, 3, 3, 2, 1, 0)] {
		for range pick(g, 1, 1, 2) {
			action := pick(g, "insert", "insert", "insert", "delete", "delete", "update", "update", "merge")
			tr.write(t, map[string]func(gen) string{"insert": t.insert, "delete": t.delete, "update": t.update, "merge": t.merge}[action](g))
			for _, v := range tr.live {
				v.deletes, v.blind = v.deletes || action != "insert", v.blind || action != "insert" && t.equality
			}
		}
		if g.oneIn(4) {
			tr.refreshLowest()
		}
	}
	if g.oneIn(2) {
		tr.moveClock(g)
	}
	if g.oneIn(4) {
		tr.restart(1 + g.below(3))
	}
	tr.log.Logf("-- step %d ends with a refresh", tr.step)
	var provable, others []*view
	for _, v := range tr.live {
		if v.needsOnlyChanges(tr.joinsStored) {
			provable = append(provable, v)
		} else {
			others = append(others, v)
		}
	}
	now := tr.files(tableNames...)
	if provable != nil {
		tr.refresh(provable, now, common(now, provable[0].files))
	}
	if others != nil {
		tr.refresh(others, now, nil)
	}
}

// refreshLowest refreshes the lowest view of each stack, so that those above it fall behind.
func (tr *trial) refreshLowest() {
	tr.log.Logf("-- the lowest view of each stack is refreshed")
	owners := map[string]*view{}
	for _, v := range tr.live {
		if v.stacked {
			owners[v.names()[0]] = v
		}
	}
	tr.refreshNamed(owners, nil)
}

func (tr *trial) refresh(views []*view, now, hidden []fileState) {
	owners := map[string]*view{}
	for _, v := range views {
		for _, name := range v.names() {
			owners[name] = v
		}
	}
	tr.refreshNamed(owners, hidden)
	for _, v := range views {
		if slices.Contains(tr.live, v) {
			tr.fail(v, tr.fault(v, false, tr.seen))
		}
		v.files, v.deletes, v.blind = now, false, false
	}
}

// refreshNamed refreshes views, of which none may be recomputed.
func (tr *trial) refreshNamed(owners map[string]*view, hidden []fileState) {
	if len(owners) == 0 {
		return
	}
	outcomes, err := tr.refreshWithout(hidden, mvd.RefreshOptions{Views: slices.Sorted(maps.Keys(owners))})
	require.Len(tr.t, outcomes, len(owners), "%v", err)
	for _, outcome := range outcomes {
		switch v := owners[outcome.View]; {
		case outcome.Failed:
			tr.fail(v, fmt.Sprintf("failed with %d files moved away: %s", len(hidden), outcome.Detail))
		case outcome.Type == "Full":
			tr.fail(v, fmt.Sprintf("recomputed for %s: %s", outcome.Reason, outcome.Detail))
		case outcome.Type == "Incremental":
			tr.seen.refresh(v, len(hidden) > 0)
		}
	}
}

// shrink returns the failure of the shortest view that it can derive from a
// failed one. It tries many on each run of the history.
func shrink(t *testing.T, seed uint64, from *tape, f failure) failure {
	const atOnce = 40
	type candidate struct {
		*definition
		tape *tape
	}
	tried := map[string]bool{}
	for deadline := time.Now().Add(*shrinkTime); time.Now().Before(deadline); {
		var candidates []candidate
		for _, simpler := range from.simpler() {
			g, tape := replaying(simpler)
			if d := drawDefinition(g); len(d.whole()) < len(f.view.whole()) && !tried[d.whole()] {
				candidates = append(candidates, candidate{d, tape})
			}
		}
		slices.SortFunc(candidates, func(a, b candidate) int {
			return cmp.Or(len(a.whole())-len(b.whole()), strings.Compare(a.whole(), b.whole()))
		})
		candidates = slices.CompactFunc(candidates, func(a, b candidate) bool { return a.whole() == b.whole() })
		if len(candidates) == 0 {
			break
		}
		stride := len(candidates)/atOnce + 1
		var definitions []*definition
		for i := 0; i < len(candidates); i += stride {
			definitions, tried[candidates[i].whole()] = append(definitions, candidates[i].definition), true
		}
		for _, other := range runTrial(t, seed, definitions, f.step, newTally()) {
			if other.kind() == f.kind() && len(other.view.whole()) < len(f.view.whole()) {
				f, from = other, candidates[other.index*stride].tape
			}
		}
	}
	return f
}
