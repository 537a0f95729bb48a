package histories

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/mvd/mvd"
)

const (
	resumes = "on_snapshot_expiry = 'resume'"
	pins    = "pin_snapshots = true"
)

type history struct {
	*world
	tables      []*table
	views       []*view
	created     int
	checks      int
	joinsStored bool
	lineage     bool
	tally       *tally
}

// TestRandomHistories tries a few views on each history of all that can happen to a table.
func TestRandomHistories(t *testing.T) {
	seen := newTally()
	forSeeds(t, 2, func(seed uint64) bool {
		must(flag.Set("rapid.seed", fmt.Sprint(seed)))
		return t.Run(fmt.Sprint("seed ", seed), rapid.MakeCheck(func(t *rapid.T) { runHistory(t, seen) }))
	})
	t.Log(seen)
	if !t.Failed() && seen.incremental > 1000 {
		require.NotZero(t, seen.provedPlain)
		require.NotZero(t, seen.provedJoins)
		require.NotZero(t, seen.provedCompactions)
	}
}

func runHistory(t *rapid.T, seen *tally) {
	g := fromRapid(t)
	seen.histories++
	h := &history{joinsStored: setHooks(t, g, false), world: newWorld(t), tally: seen}
	h.hireWorkers(uint64(seen.histories), seen)
	for _, name := range tableNames {
		table := &table{name: name}
		h.tables = append(h.tables, table)
		h.createTable(name, tableDefinition, table.layout(g))
		for range g.below(3) {
			h.change(table.insert(g))
		}
	}
	for _, v := range rapid.SliceOfN(rapid.Custom(drawView), 14, 28).Draw(t, "views") {
		h.createView(v)
	}
	if len(h.views) == 0 {
		return
	}
	if h.lineage = g.oneIn(2); h.lineage {
		h.exec("CREATE MATERIALIZED VIEW lineage AS " + lineageQuery)
	}
	t.Repeat(map[string]func(*rapid.T){"step": h.step})
	h.refresh(h.views, false)
}

func drawView(t *rapid.T) view {
	g := fromRapid(t)
	return view{definition: drawDefinition(g), strict: !g.oneIn(3),
		keeps: pick(g, "", "", "", "", resumes, resumes, pins), distrusting: g.oneIn(8)}
}

// GoString keeps rapid's log of draws short.
func (v view) GoString() string { return v.whole() }

func (h *history) createView(v view) {
	h.created++
	v.name, v.files = fmt.Sprint("v", h.created), h.files(tableNames...)
	if _, err := h.expect(&v); err != nil {
		h.tally.refuse(&v, err)
		return
	}
	for _, t := range h.tables {
		h.restoreNames(t)
	}
	options := []string{fmt.Sprint("trust_compaction = ", !v.distrusting)}
	if v.keeps != "" {
		options = append(options, v.keeps)
	}
	require.NoError(h.t, h.create(&v, " WITH ("+strings.Join(options, ", ")+")"), v.String())
	h.inspect(&v)
	h.tally.create(&v)
	if v.strict = v.strict && v.why == ""; v.strict {
		for _, name := range v.names() {
			h.exec("ALTER MATERIALIZED VIEW " + name + " SET (refresh_mode = 'incremental')")
		}
	}
	h.checkView(&v)
	h.views = append(h.views, &v)
}

func (h *history) checkView(v *view) {
	h.checks++
	require.Empty(h.t, h.fault(v, h.checks%5 == 0, h.tally), v.String())
}

// step commits to one table or to all, and then does one other thing.
func (h *history) step(t *rapid.T) {
	g := fromRapid(t)
	tables := h.tables
	if !g.oneIn(3) {
		tables = []*table{pick(g, h.tables...)}
	}
	for _, t := range tables {
		for range pick(g, 1, 1, 2) {
			h.commit(g, t)
		}
	}
	if g.oneIn(3) {
		h.moveClock(g)
	}
	switch pick(g, "wait", "all", "all", "all", "provable", "provable", "provable", "one", "each", "each", "restart", "restart", "full", "create", "drop", "vacuum", "vacuum", "compact", "rebuild") {
	case "all":
		h.refresh(h.views, false)
	case "provable":
		h.refresh(h.viewsThat(h.needsOnlyChanges), false)
	case "one":
		h.refresh([]*view{pick(g, h.views...)}, false)
	case "each":
		for _, v := range h.views {
			h.refresh([]*view{v}, false)
		}
	case "restart":
		h.restart(1 + g.below(4))
		h.refresh(h.views, false)
	case "full":
		h.refresh([]*view{pick(g, h.views...)}, true)
	case "create":
		h.createView(rapid.Custom(drawView).Draw(t, "view"))
	case "drop":
		if len(h.views) > 1 {
			h.exec("DROP MATERIALIZED VIEW " + h.views[0].names()[0] + " CASCADE")
			h.views = h.views[1:]
		}
	case "vacuum":
		h.vacuum(pick(g, tables...))
		if g.oneIn(2) {
			h.refresh(h.views, false)
		}
	case "compact":
		h.compactAlone(g, tables)
	case "rebuild":
		if t := pick(g, tables...); t.promoted || g.oneIn(2) {
			h.replace(g, t)
		} else {
			h.promote(g, t)
		}
	}
	if h.lineage && g.oneIn(2) {
		h.checkLineage()
	}
}

func (h *history) viewsThat(keep func(*view) bool) []*view {
	return slices.DeleteFunc(slices.Clone(h.views), func(v *view) bool { return !keep(v) })
}

func (h *history) commit(g gen, t *table) {
	action := pick(g, "insert", "insert", "insert", "insert", "delete", "delete", "delete", "update", "update", "update", "bulk", "optimize", "alter",
		"merge", "manifests", "evolve", "evolve", "mark", "rollback")
	switch action {
	case "insert":
		h.write(t, t.insert(g))
	case "bulk":
		h.write(t, t.insertBulk(g))
	case "delete":
		h.write(t, t.delete(g))
	case "update":
		h.write(t, t.update(g))
	case "merge":
		h.write(t, t.merge(g))
	case "manifests":
		h.maintain("OPTIMIZE db." + t.name + " REWRITE MANIFESTS")
	case "evolve":
		h.evolve(g, t)
	case "mark":
		h.mark(t, pick(g, "one", "two"))
	case "rollback":
		h.rollback(g, t)
	case "optimize":
		h.maintain("OPTIMIZE db." + t.name)
	case "alter":
		if t.version < 3 && g.oneIn(2) {
			t.version = 3
			h.alter(t, "SET TBLPROPERTIES ('format-version' = '3')")
		} else {
			h.alter(t, "SET TBLPROPERTIES ("+t.deleteMode(g)+")")
		}
	}
	if slices.Contains([]string{"delete", "update", "merge", "optimize", "rollback"}, action) {
		for _, v := range h.views {
			// Keys are sought in every file whose statistics allow them.
			v.deletes, v.blind = true, v.blind || t.equality
		}
	}
}

func (h *history) needsOnlyChanges(v *view) bool {
	return v.strict && v.needsOnlyChanges(h.joinsStored)
}

func (h *history) refresh(views []*view, full bool) {
	if len(views) == 0 {
		return
	}
	now := h.files(tableNames...)
	hidden := now
	for _, v := range views {
		if hidden = common(hidden, v.files); full || !h.needsOnlyChanges(v) {
			hidden = nil
		}
	}
	h.refreshHiding(views, full, now, hidden)
}

// refreshHiding refreshes views without some of the files, and checks them.
func (h *history) refreshHiding(views []*view, full bool, now, hidden []fileState) {
	options := mvd.RefreshOptions{Full: full, Cascade: true}
	for _, v := range views {
		options.Views = append(options.Views, v.tops()...)
	}
	outcomes, err := h.refreshWithout(hidden, options)
	require.NoError(h.t, err, "%#v", slices.DeleteFunc(slices.Clone(outcomes), func(o mvd.Refresh) bool { return !o.Failed }))
	for _, v := range views {
		for _, name := range v.names() {
			at := slices.IndexFunc(outcomes, func(o mvd.Refresh) bool { return o.View == name })
			require.GreaterOrEqual(h.t, at, 0, "%s was not refreshed", name)
			switch outcome := outcomes[at]; {
			case v.why != "":
			case full:
				require.Equal(h.t, "requested", outcome.Reason)
			case outcome.Type == "Full":
				excused := !v.strict && outcome.Reason == "cheaper" || slices.Contains(v.excuses, outcome.Reason) ||
					// A new table may give a lower view columns of other types.
					v.stacked && outcome.Reason == "schema_changed" && slices.Contains(v.excuses, "table_replaced")
				require.True(h.t, excused, "%s: %s\n%s", outcome, outcome.Detail, v)
			case outcome.Type == "Incremental":
				h.tally.refresh(v, len(hidden) > 0)
			}
		}
		if v.why == "" && len(v.excuses) > 0 {
			h.inspectAgain(v)
		}
		h.checkView(v)
		v.files, v.deletes, v.blind, v.excuses = now, false, false, nil
	}
}

// inspectAgain notes that a change of types has left v to DuckDB, as it does a
// chain of FULL JOIN and USING whose columns now differ.
func (h *history) inspectAgain(v *view) {
	if h.inspect(v); v.why == "" {
		return
	}
	require.Contains(h.t, v.why, "FULL JOIN and USING", v.String())
	v.strict = false
	for _, name := range v.names() {
		h.exec("ALTER MATERIALIZED VIEW " + name + " SET (refresh_mode = 'auto')")
	}
}
