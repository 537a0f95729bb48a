package refresh

import (
	"encoding/json"
	"time"

	"github.com/mvd/mvd/internal/delta"
	"github.com/mvd/mvd/internal/exec"
	"github.com/mvd/mvd/internal/lake"
	"github.com/mvd/mvd/internal/store"
)

// order is all that a worker needs to make some jobs for itself. Its JSON form is
// the same for the same SELECTs, plans, snapshots and clock, and has no credentials.
type order struct {
	// Tables is keyed by [ast.TableName.Key].
	Tables map[string]pinnedTable `json:"tables"`
	Jobs   []orderedJob           `json:"jobs"`
}

// pinnedTable is a table at one snapshot. It names no metadata file: each commit to
// the table makes a new one, and may remove old ones.
type pinnedTable struct {
	// Location has passed [lake.Location.RefuseSecrets], as all stored ones have.
	Location lake.Location `json:"location"`
	Name     string        `json:"name"`
	pinnedSnapshot
}

type pinnedSnapshot struct {
	Snapshot int64 `json:"snapshot"`
	// Rows is the snapshot's [lake.Snapshot.Key].
	Rows string `json:"rows"`
}

func pinOf(s *lake.Snapshot) pinnedSnapshot { return pinnedSnapshot{Snapshot: s.ID, Rows: s.Key()} }

// in returns the pinned snapshot, if a version of the table still gives the same rows for it.
func (p pinnedSnapshot) in(t *lake.Table) (*lake.Snapshot, bool) {
	s, kept := t.Snapshot(p.Snapshot)
	return s, kept && s.Key() == p.Rows
}

type orderedJob struct {
	SQL string `json:"sql"`
	// Tables is what the planner is to be told, and Fingerprint what it must come to.
	Tables      map[string]store.Table `json:"tables"`
	Fingerprint string                 `json:"fingerprint"`
	// Changes has each table in an incremental refresh, and none in a full one.
	Changes map[string]orderedChange `json:"changes,omitempty"`
	Full    bool                     `json:"full,omitempty"`
	// Before and Now are set if the SELECT reads the clock.
	Before time.Time `json:"before,omitzero"`
	Now    time.Time `json:"now,omitzero"`
}

// orderedChange leads from a snapshot to the pinned one.
type orderedChange struct {
	From    int64         `json:"from"`
	Options delta.Options `json:"options"`
	// Digest is empty if the two are the same.
	Digest string `json:"digest,omitempty"`
}

// orderFor returns the order for the jobs of tasks.
func (w *world) orderFor(tasks []*task, jobs []*exec.Job) (*order, error) {
	o := &order{Tables: map[string]pinnedTable{}}
	for i, t := range tasks {
		job := jobs[i]
		ordered := orderedJob{SQL: t.def.SQL, Tables: t.plan.tables, Fingerprint: t.plan.fingerprint, Full: job.Full, Changes: map[string]orderedChange{}}
		if readsClock(t.plan.query) {
			ordered.Before, ordered.Now = job.Clock.Old.UTC(), job.Clock.New.UTC()
		}
		for _, table := range t.tables {
			name := nameOf(t.def.Tables[table.key])
			at, err := w.locate(name)
			if err != nil {
				return nil, err
			}
			if _, pinned := o.Tables[table.key]; !pinned {
				o.Tables[table.key] = pinnedTable{Location: w.lake.Portable(at), Name: name.Name, pinnedSnapshot: pinOf(table.current)}
			}
			if source := job.Sources[table.key]; !job.Full {
				change := orderedChange{From: source.Old.ID, Options: source.Options}
				if source.Change != nil {
					change.Digest = source.Change.Digest()
				}
				ordered.Changes[table.key] = change
			}
		}
		o.Jobs = append(o.Jobs, ordered)
	}
	return o, nil
}

func (o *order) encode() ([]byte, error) { return json.Marshal(o) }
