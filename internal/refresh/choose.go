package refresh

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/mvd/mvd/internal/ast"
	"github.com/mvd/mvd/internal/exec"
	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/history"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/store"
)

// The values of refresh_mode other than the default, auto.
const (
	modeIncremental = "incremental"
	modeFull        = "full"
)

const defaultMaxDeletedPositions = 4_000_000

func mode(def *store.Definition) string { return def.Options[ast.OptionRefreshMode] }

func maxDeletedPositions(def *store.Definition) int64 {
	if n, err := strconv.ParseInt(def.Options[ast.OptionMaxDeletedPositions], 10, 64); err == nil {
		return n
	}
	return defaultMaxDeletedPositions
}

// task is the refresh of one view.
type task struct {
	// old is the view as it stands. That of a new view has only a definition.
	old    *store.View
	def    *store.Definition
	plan   *viewPlan
	tables []*table
	// sources is set for an incremental refresh.
	sources map[string]exec.Source
	// resumed is set when a source starts from a saved file list, and direct when
	// the sources must not go through the snapshots in between.
	resumed, direct bool
	releases        []func() // of what fresh holds, which must last until the commit

	entry history.Entry
	// fresh is the view after the refresh.
	fresh *store.View
	err   error
	// firstErr is the failure that made an incremental refresh a full one.
	firstErr error
	// refusal is the failure of a full refresh that DuckDB was then asked to do.
	refusal error
}

func newTask(v *store.View) *task {
	return &task{old: v, def: v.Definition, entry: history.Entry{View: v.Name, Type: history.None}}
}

// rebuild makes the refresh a full one, unless it already is for another reason.
func (t *task) rebuild(reason history.Reason, format string, args ...any) {
	if t.entry.Type != history.Full {
		t.entry.Type, t.entry.Reason, t.entry.Detail = history.Full, reason, fmt.Sprintf(format, args...)
	}
}

func (t *task) rebuildDamaged(cause error) {
	t.rebuild(history.StateDamaged, "The view's stored state is damaged: %v. If this happens again, check the disk.", cause)
}

// missedDamage reports whether t has kept stored rows that a reader has since found damaged.
func (t *task) missedDamage() bool {
	return t.err == nil && t.entry.Type != history.Full && t.old.Check() != nil
}

// choose settles the type of t's refresh, and what it needs to run.
func (w *world) choose(ctx context.Context, t *task, requested bool) error {
	if requested {
		t.rebuild(history.Requested, "A full refresh was asked for.")
	}
	if err := w.compare(ctx, t); err != nil {
		// The entry says what the refresh would have been.
		if t.entry.Type == history.None {
			t.markChanged()
		}
		return err
	}
	return w.prepare(ctx, t)
}

// prepare gives t what its type of refresh needs. An incremental one may turn full.
func (w *world) prepare(ctx context.Context, t *task) error {
	if t.entry.Type == history.Incremental {
		if err := w.findChanges(ctx, t); err != nil {
			return err
		}
	}
	if t.entry.Type != history.Full {
		return nil
	}
	return w.prepareFull(ctx, t)
}

// markChanged chooses the view's usual way of catching up.
func (t *task) markChanged() {
	switch {
	case t.def.Fingerprint == "":
		t.rebuild(history.NotIncremental, "DuckDB recomputes this view because it uses %s. Without that, it may be maintained incrementally.", t.def.Why)
	case mode(t.def) == modeFull:
		t.rebuild(history.Requested, "The view has refresh_mode = 'full'. Set it to 'auto' for incremental refreshes.")
	case t.old.Stateless:
		t.rebuild(history.EvaluationError, "DuckDB did the last refresh, which left no state to apply a change to.")
	case t.entry.Type == history.None:
		t.entry.Type = history.Incremental
	}
}

// compare holds a view against its tables' metadata, the views it reads and the
// clock. It leaves the type None if the view is current. It reads no manifest.
func (w *world) compare(ctx context.Context, t *task) (err error) {
	if t.tables, err = w.tablesOf(ctx, t.def); err != nil {
		return err
	}
	changed := w.compareInputs(t) || t.def.Volatile
	for _, table := range t.tables {
		seen := t.old.Positions[table.key]
		t.entry.Snapshots = append(t.entry.Snapshots, history.Step{Table: table.key, From: seen.Snapshot, To: table.current.ID})
		changed = changed || seen.Snapshot != table.current.ID
	}
	if t.plan, err = w.planOf(ctx, t.def); err != nil {
		return err
	}
	if err := w.followColumns(ctx, t); err != nil {
		return err
	}
	if t.plan.fingerprint != t.def.Fingerprint {
		t.rebuild(history.PlanChanged, "This version of mvd plans the view in another way. Later refreshes are incremental again.")
	}
	for _, table := range t.tables {
		now, seen := t.position(table), t.old.Positions[table.key]
		if now.Binding != seen.Binding || now.Mapping != seen.Mapping && table.mayHaveDeletedByKey(seen.Snapshot) {
			t.rebuild(history.SchemaChanged, "The name mapping or a column default of %s changed, and with it what old files hold.", table.key)
		}
	}
	if err := t.old.Check(); err != nil {
		t.rebuildDamaged(err)
	}
	if changed || w.clockMoved(t) {
		t.markChanged()
	}
	return nil
}

// mayHaveDeletedByKey reports whether a snapshot may hold equality deletes.
func (t *table) mayHaveDeletedByKey(snapshot int64) bool {
	s, kept := t.Snapshot(snapshot)
	return !kept || s.MayDeleteByKey()
}

// position returns the state of a table that t brings its view to.
func (t *task) position(table *table) store.Position {
	read := t.def.Tables[table.key].Fields
	if t.plan.Root != nil {
		read = t.plan.scanned[table.key]
	}
	return store.Position{UUID: table.UUID, Snapshot: table.current.ID, Binding: table.Binding(read), Mapping: table.Mapping()}
}

// findChanges sets t's sources, or asks for a rebuild if a table's change
// cannot or should not be applied.
func (w *world) findChanges(ctx context.Context, t *task) error {
	t.sources = make(map[string]exec.Source, len(t.tables))
	for _, table := range t.tables {
		source := exec.Source{Old: table.current, New: table.current}
		// Even for an unchanged table, this keeps the view from sharing the state of one that trusts.
		source.Options.DistrustCompaction = t.direct || t.def.Options[ast.OptionTrustCompaction] == "false"
		if from := t.old.Positions[table.key].Snapshot; from != table.current.ID {
			source.Options.Lineage = slices.ContainsFunc(t.plan.scanned[table.key], lake.IsLineage)
			var kept bool
			if source.Old, kept = table.Snapshot(from); !kept {
				var err error
				if source.Old, err = t.restore(table, from); err != nil {
					return t.recoverFrom(err)
				}
				t.resumed = true
			}
			if source.Old == nil {
				t.rebuild(history.SnapshotExpired, "Snapshot %d of %s, which the view reflected, has expired. %s", from, table.key, expiryAdvice)
				return nil
			}
			change, err := w.change(ctx, table, source.Old, source.Options)
			if err != nil {
				return t.recoverFrom(err)
			}
			if deleted, path := change.MostDeleted(); deleted > maxDeletedPositions(t.def) {
				t.rebuild(history.TooManyDeletedPositions, "%d rows were deleted by position from %s, a data file of %s, and max_deleted_positions is %d. "+
					"Refresh more often, or raise that option.", deleted, path, table.key, maxDeletedPositions(t.def))
				return nil
			}
			source.Change = change
		}
		t.sources[table.key] = source
	}
	return nil
}

const expiryAdvice = "Keep the table's snapshots for longer than the time between refreshes, or set pin_snapshots = true."

// recoverFrom turns an incremental refresh that failed with err into a full
// one, if that might succeed. It returns the error that remains.
func (t *task) recoverFrom(err error) error {
	switch code := fault.CodeOf(err); {
	case t.entry.Type != history.Incremental:
		return err
	case code == fault.DamagedState:
		t.rebuildDamaged(err)
	case code == fault.MissingFile, t.resumed && code == fault.DamagedFile:
		// Expiry also removes the old schemas and partition specs that a saved list may need.
		// If the file is one of the present snapshot, the full refresh fails too.
		t.rebuild(history.SnapshotExpired, "A file of the snapshot that the view reflected is gone: %v. %s", err, expiryAdvice)
	case fault.IsEvaluation(err):
		// A change can join rows that never existed at the same time.
		t.rebuild(history.EvaluationError, "Applying the change failed (%v), but the tables as they now are hold no such rows. Nothing needs doing.", err)
	default:
		return err
	}
	t.firstErr = err
	return nil
}

// prepareFull plans the view again, with the tables' present statistics.
func (w *world) prepareFull(ctx context.Context, t *task) error {
	if mode(t.def) == modeIncremental && t.entry.Reason != history.Requested {
		if t.firstErr != nil && t.entry.Reason != history.StateDamaged {
			return t.firstErr
		}
		return fault.New(fault.WrongState, "a full refresh is needed (%s), and refresh_mode is 'incremental'", t.entry.Reason).
			WithHint("%s Run REFRESH MATERIALIZED VIEW %s FULL, or set refresh_mode = 'auto'.", t.entry.Detail, ast.FormatName(t.def.Name))
	}
	known, err := w.withNewStatistics(ctx, t.def.Tables)
	if err != nil {
		return err
	}
	// A plan that DuckDB has already agreed with needs no second opinion.
	def := *t.def
	if t.plan.Root != nil && t.plan.fingerprint == def.Fingerprint && len(w.unalteredViews(&def)) == len(def.Views) {
		p, err := w.newCatalog(ctx, known, nil).plan(t.plan.query)
		if err == nil && p.Root != nil && disagreement(p.Columns, t.def.Columns) == "" {
			def.Tables, def.Views, def.Fingerprint = p.tables, p.views, p.fingerprint
			t.def, t.plan = &def, p
			return nil
		}
	}
	def.Views = nil
	bound, p, err := w.bind(ctx, def, t.plan.query, known)
	if err == nil {
		t.def, t.plan = bound, p
	}
	return err
}
