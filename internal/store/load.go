package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
)

// contentsRecord is the stored form of a view, but for its definition.
type contentsRecord struct {
	Progress
	Revision int64                       `json:"revision"`
	Rows     collectionRecord            `json:"rows"`
	State    map[string]collectionRecord `json:"state,omitempty"`
	Log      []collectionRecord          `json:"log,omitempty"`
}

type collectionRecord struct {
	Mode     Mode            `json:"mode,omitempty"`
	Segments []segmentRecord `json:"segments,omitempty"`
}

type segmentRecord struct {
	Pack   string `json:"pack"`
	Offset int64  `json:"offset,omitempty"`
	Size   int64  `json:"size"`
	tally
}

func (v *View) record() contentsRecord {
	r := contentsRecord{Progress: v.Progress, Revision: v.revision, Rows: v.Rows.record(), State: map[string]collectionRecord{}}
	for name, c := range v.State {
		r.State[name] = c.record()
	}
	for _, c := range v.log {
		r.Log = append(r.Log, c.record())
	}
	return r
}

func (c *Collection) record() (r collectionRecord) {
	for _, s := range c.list() {
		r.Mode, r.Segments = c.mode, append(r.Segments, segmentRecord{s.pack.name, s.offset, s.size, s.tally})
	}
	return r
}

// Snapshot returns the latest committed version. It never waits for a writer,
// and costs one small query when nothing has changed.
func (s *Store) Snapshot(ctx context.Context) (*Snapshot, error) {
	var loaded *Snapshot
	for {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		known := s.latest.Load()
		var version int64
		if err := s.db.QueryRow("SELECT version FROM head").Scan(&version); err != nil {
			return nil, s.databaseError(err)
		}
		if version == known.Version {
			return known, nil
		}
		// A writer removes a file only after committing a version without it.
		// So one that is missing while its version stands is truly lost.
		if loaded == nil || loaded.Version != version {
			var complete bool
			var err error
			if loaded, complete, err = s.load(ctx, known); err != nil {
				return nil, s.databaseError(err)
			} else if !complete {
				continue
			}
		}
		s.latest.CompareAndSwap(known, loaded)
		return loaded, nil
	}
}

// loader reads one version, reusing the packs of an earlier one.
type loader struct {
	store    *Store
	tx       *sql.Tx
	known    *Snapshot
	snapshot *Snapshot
	complete bool // no pack is missing
	err      error
}

func (s *Store) load(ctx context.Context, known *Snapshot) (_ *Snapshot, complete bool, err error) {
	tx, err := s.db.Begin()
	if err != nil {
		return nil, false, err
	}
	defer func() { _ = tx.Rollback() }() // it only reads
	if _, err := s.format(tx); err != nil {
		return nil, false, err
	}
	snapshot := &Snapshot{schemas: map[string]*Schema{}, views: map[string]*View{}, packs: map[string]*pack{}}
	if err := tx.QueryRow("SELECT version, last_view_id FROM head").Scan(&snapshot.Version, &snapshot.lastID); err != nil {
		return nil, false, err
	}
	schemas, schemasErr := readRecords[string, Schema](ctx, s, tx, "SELECT name, record FROM schemas")
	definitions, definitionsErr := readRecords[int64, Definition](ctx, s, tx, "SELECT view_id, record FROM definitions")
	contents, contentsErr := readRecords[int64, contentsRecord](ctx, s, tx, "SELECT view_id, record FROM contents")
	settings, settingsErr := readSettings(ctx, tx)
	if err := cmp.Or(settingsErr, schemasErr, definitionsErr, contentsErr); err != nil {
		return nil, false, err
	}
	snapshot.schemas, snapshot.settings = schemas, settings
	l := loader{store: s, tx: tx, known: known, snapshot: snapshot, complete: true}
	for id, definition := range definitions {
		if contents[id] == nil {
			return nil, false, s.damagedDatabase(fmt.Errorf("view %q has no contents", definition.Name))
		}
		snapshot.views[fold(definition.Name)] = l.view(definition, contents[id])
	}
	return snapshot, l.complete, l.err
}

func readRecords[Key comparable, Record any](ctx context.Context, s *Store, tx *sql.Tx, query string) (map[Key]*Record, error) {
	records := map[Key]*Record{}
	return records, eachRecord(ctx, tx, query, func(key Key, encoded []byte) error {
		records[key] = new(Record)
		if err := json.Unmarshal(encoded, records[key]); err != nil {
			return s.damagedDatabase(err)
		}
		return nil
	})
}

func (l *loader) view(definition *Definition, r *contentsRecord) *View {
	// What callers have worked out from a definition outlasts commits to other views.
	if known := l.known.View(definition.Name); known != nil && known.ID == r.ID && known.revision == r.Revision {
		definition = known.Definition
	}
	v := &View{Definition: definition, Progress: r.Progress, revision: r.Revision, Rows: l.collection(r.Rows), State: map[string]*Collection{}}
	for name, c := range r.State {
		v.State[name] = l.collection(c)
	}
	for _, c := range r.Log {
		v.log = append(v.log, l.collection(c))
	}
	return v
}

func (l *loader) collection(r collectionRecord) *Collection {
	segments := make([]*segment, len(r.Segments))
	for i, s := range r.Segments {
		p, err := l.pack(s.Pack)
		if err != nil {
			l.err = err
			return nil
		}
		l.snapshot.packs[p.name], l.complete = p, l.complete && p.data != nil
		segments[i] = p.segment(s.Offset, s.Size, s.tally)
	}
	return newCollection(r.Mode, segments...)
}

func (l *loader) pack(name string) (*pack, error) {
	if p := l.snapshot.packs[name]; p != nil {
		return p, nil
	}
	if p := l.known.packs[name]; p != nil && p.data != nil {
		return p, nil
	}
	p := &pack{name: name}
	if !p.inline() {
		return l.store.files.open(name)
	}
	if err := l.tx.QueryRow("SELECT data FROM packs WHERE name = ?", name).Scan(&p.data); !errors.Is(err, sql.ErrNoRows) {
		return p, err
	}
	return p, nil
}
