package store

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/mvd/mvd/internal/vector"
)

// Snapshot is one committed version of everything in a state directory.
// Nothing reachable from it changes, and it stays readable whatever is
// committed later, by any process. It needs no release.
type Snapshot struct {
	// Version grows with every commit.
	Version int64

	schemas  map[string]*Schema // by folded name
	views    map[string]*View   // by folded name
	packs    map[string]*pack   // by name
	settings map[string]string  // replaced, never changed
	lastID   int64              // the greatest view ID ever given
}

// Schema returns the external schema of that name, in any letter case, or nil.
func (s *Snapshot) Schema(name string) *Schema { return s.schemas[fold(name)] }

// View returns the view of that name, in any letter case, or nil.
func (s *Snapshot) View(name string) *View { return s.views[fold(name)] }

// Schemas returns the external schemas in order of name.
func (s *Snapshot) Schemas() []*Schema { return byName(s.schemas) }

// Views returns the views in order of name.
func (s *Snapshot) Views() []*View { return byName(s.views) }

func fold(name string) string { return strings.ToLower(name) }

func byName[T any](m map[string]T) []T {
	values := make([]T, 0, len(m))
	for _, name := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[name])
	}
	return values
}

// Location says where tables are found. It converts to and from lake.Location.
type Location struct {
	Catalog    string            `json:"catalog,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
	Namespace  string            `json:"namespace,omitempty"`
	Path       string            `json:"path,omitempty"`
}

// Schema is an external schema: a namespace of a catalog, tables attached by
// their paths, or both.
type Schema struct {
	Name string `json:"name"`
	// Catalog is nil in a schema that only CREATE EXTERNAL TABLE made.
	Catalog *Location `json:"catalog,omitempty"`
	// Tables holds the tables attached by path, by lower-case name.
	Tables map[string]Location `json:"tables,omitempty"`
}

// Locate returns where to look for a table of the schema.
func (s *Schema) Locate(table string) (Location, bool) {
	if at, ok := s.Tables[fold(table)]; ok || s.Catalog == nil {
		return at, ok
	}
	return *s.Catalog, true
}

// Definition is the part of a view that an incremental refresh leaves alone.
// It is written only when a view gets a new one, so change a copy.
type Definition struct {
	Name string `json:"name"`
	// SQL is the SELECT as the user wrote it.
	SQL     string         `json:"sql"`
	Columns []vector.Field `json:"columns"`

	Backup    bool     `json:"backup,omitempty"`
	DistStyle string   `json:"dist_style,omitempty"`
	DistKey   string   `json:"dist_key,omitempty"`
	SortKey   []string `json:"sort_key,omitempty"`

	AutoRefresh bool `json:"auto_refresh,omitempty"`
	// Paused is set when AUTO REFRESH NO holds back a schedule or a target lag.
	Paused bool `json:"paused,omitempty"`
	// Interval is the time between automatic refreshes, or 0.
	Interval time.Duration `json:"interval,omitempty"`
	// Options holds what WITH and SET gave, by lower-case name.
	Options map[string]string `json:"options,omitempty"`
	// Target is nil unless the view is published.
	Target *Target `json:"target,omitempty"`

	// Fingerprint identifies the plan that built the view's state. It is empty
	// for a view that is recomputed, and Why then names the construct responsible.
	Fingerprint string `json:"fingerprint,omitempty"`
	Why         string `json:"why,omitempty"`
	// Volatile is set when the SELECT can give other rows from the same tables at
	// the same time, as with a random number.
	Volatile bool `json:"volatile,omitempty"`
	// Tables holds what the planner was told of each base table, by lower-case
	// "schema.table" and the clause that names a branch or tag, if any.
	Tables map[string]Table `json:"tables,omitempty"`
	// Views holds the same of each view that this one reads, by lower-case name.
	Views map[string]Input `json:"views,omitempty"`
}

// Target is the Iceberg table that a published view keeps. It has the view's
// name, and stays the same for as long as a view of that name exists.
type Target struct {
	// Schema names the external schema, which has a catalog.
	Schema string `json:"schema"`
	// Location is the table's folder, or empty to leave it to the catalog.
	Location     string            `json:"location,omitempty"`
	Partitioning []PartitionField  `json:"partitioning,omitempty"`
	Properties   map[string]string `json:"properties,omitempty"`
	// Owner is random text by which the view knows the table for its own. Unlike
	// the view's ID, it outlasts a replacement and differs between state directories.
	Owner string `json:"owner"`
}

// PartitionField is a partition field of a [Target]. It converts to write.Partition.
type PartitionField struct {
	Column string `json:"column"`
	// Transform is in the specification's spelling: "identity", "day", "bucket[16]".
	Transform string `json:"transform"`
}

// Input is a view as it was when another, which reads it, was planned.
type Input struct {
	// Source is what the plan calls the view. It outlasts a rename, as the
	// fingerprints of the reader's state rest on it.
	Source  string         `json:"source"`
	Columns []vector.Field `json:"columns"`
	Rows    int64          `json:"rows"`
}

// Table is a base table as it was when a view was planned.
type Table struct {
	// Schema and Name are spelled as in the view's SELECT.
	Schema string `json:"schema"`
	Name   string `json:"name"`
	// Ref is the branch or tag that the view follows, or empty.
	Ref string `json:"ref,omitempty"`
	// Fields binds the names that the SELECT may use to field ids. They keep
	// the names that they had when the view was created.
	Fields []vector.Field `json:"fields"`
	Rows   int64          `json:"rows"`
	// Bounds holds the least and greatest value of integer columns, by field id.
	Bounds map[int][2]int64 `json:"bounds,omitempty"`
}

// Position is the state of a base table that a view reflects.
type Position struct {
	UUID string `json:"uuid"`
	// Snapshot is 0 for a table that had none.
	Snapshot int64 `json:"snapshot"`
	// Binding digests the name mapping and defaults of the columns that the
	// view reads. When it changes, old files mean something else.
	Binding string `json:"binding,omitempty"`
	// Mapping digests the name mapping of all columns, any of which may be the
	// key of an equality delete.
	Mapping string `json:"mapping,omitempty"`
}

// Stamp identifies the rows of a view: equal stamps mean equal rows.
type Stamp struct {
	// ID is never reused. It survives a rename but not a replacement.
	ID int64 `json:"id"`
	// Version grows whenever the rows change.
	Version int64 `json:"version"`
	// Nonce tells a version from an earlier attempt at it that was read but
	// never committed.
	Nonce int64 `json:"nonce"`
}

// Progress is the part of a view that every refresh writes.
type Progress struct {
	Stamp
	// Earlier holds a published view's last nonces before this one, oldest first.
	Earlier []int64 `json:"earlier,omitempty"`
	// Positions has the keys of [Definition.Tables].
	Positions map[string]Position `json:"positions,omitempty"`
	// Inputs holds the views that this one read, by lower-case name.
	Inputs      map[string]Stamp `json:"inputs,omitempty"`
	RowCount    int64            `json:"row_count"`
	LastRefresh time.Time        `json:"last_refresh"`
	// Started is when that refresh began, or the earliest of those of its inputs.
	Started time.Time `json:"started,omitzero"`
	// Upstream holds the origins of each of Inputs when it was read, by its ID.
	Upstream map[int64][]Origin `json:"upstream,omitempty"`
	// Clock is the time that the rows reflect, if the SELECT reads the clock.
	Clock time.Time `json:"clock,omitzero"`
	// Error is why the latest refresh failed, or empty.
	Error string `json:"error,omitempty"`
	// Damage is what a read has found wrong with Rows or State, until they are rebuilt.
	Damage string `json:"damage,omitempty"`
	// Stateless is set when DuckDB made the rows of a view that is otherwise
	// maintained, so that no change can be applied to them.
	Stateless bool `json:"stateless,omitempty"`
	// Pin is the random text from which the view's tags in the lake are named,
	// or empty if it keeps none.
	Pin string `json:"pin,omitempty"`
}

// View is a materialized view. To change one, copy it and give the copy to
// [Tx.PutView].
type View struct {
	*Definition
	Progress
	// Rows is a [Sum] collection whose keys are whole rows in the row encoding.
	Rows *Collection
	// State is what the view's operators keep, and its saved file lists, by name.
	State map[string]*Collection

	// log holds the changes that led to the latest versions, oldest first.
	log []*Collection
	// revision is the [Snapshot.Version] that last wrote any part of the view.
	revision int64
}

// The change log keeps maxLogVersions, and no more bytes than the rows themselves
// take, beyond a small allowance. For a reader it keeps up to maxAwaitedVersions,
// as long as their packs, which hold other segments too, are within maxAwaitedBytes.
const (
	maxLogVersions     = 16
	logAllowance       = 1 << 20
	maxAwaitedVersions = 512
	maxAwaitedBytes    = 256 << 20
)

// Advance makes rows the view's next version. change is their difference from
// the present rows, or nil if that is not known; rows that have not changed
// need no new version. awaited holds versions from which readers will catch up.
func (v *View) Advance(rows, change *Collection, awaited ...int64) {
	if v.Definition != nil && v.Target != nil {
		v.Earlier = append(slices.Clone(v.Earlier[max(0, len(v.Earlier)+1-maxLogVersions):]), v.Nonce)
	}
	v.Version, v.Nonce, v.Rows = v.Version+1, rand.Int64(), rows
	if change == nil {
		v.log = nil
		return
	}
	log := append(slices.Clone(v.log), change)
	keep := maxLogVersions
	for _, version := range awaited {
		behind := int(v.Version - version)
		if behind > keep && behind <= min(len(log), maxAwaitedVersions) && packBytes(log[len(log)-behind:]) <= maxAwaitedBytes {
			keep = behind
		}
	}
	first, room := len(log), rows.Size()+logAllowance
	for first > 0 && len(log)-first < keep && log[first-1].Size() <= room {
		first--
		room -= log[first].Size()
	}
	v.log = log[first:]
}

// packBytes returns the size of the packs that changes keep from being removed.
func packBytes(changes []*Collection) (size int64) {
	for _, c := range changes {
		for _, s := range c.list() {
			if s.pack != nil {
				size += int64(len(s.pack.data))
			}
		}
	}
	return size
}

// Since returns the net change to the rows after a version, or false if the
// log does not reach back that far.
func (v *View) Since(version int64) (*Collection, bool) {
	behind := v.Version - version
	if behind < 0 || behind > int64(len(v.log)) {
		return nil, false
	}
	var net *Collection
	for _, change := range v.log[len(v.log)-int(behind):] {
		net = net.With(change)
	}
	return net, true
}

// SinceStamp is [View.Since] for a stamp of a published view that was kept outside
// the store. After a backup is restored, its number may stand for other rows.
func (v *View) SinceStamp(stamp Stamp) (*Collection, bool) {
	nonces := append(slices.Clone(v.Earlier), v.Nonce)
	behind := v.Version - stamp.Version
	if stamp.ID != v.ID || behind < 0 || behind >= int64(len(nonces)) || nonces[len(nonces)-1-int(behind)] != stamp.Nonce {
		return nil, false
	}
	return v.Since(stamp.Version)
}
