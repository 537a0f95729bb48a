package lake

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mvd/mvd/internal/fault"
	"github.com/mvd/mvd/internal/vector"
)

// Table is one version of a table's metadata.
type Table struct {
	// UUID tells a table from a later one of the same name. A v1 table that has
	// none is known by its location.
	UUID             string
	MetadataLocation string
	FormatVersion    int

	lake *Lake
	// location is where the metadata says the table is, and root, if set, where
	// it was found. listRoot is where its manifest lists say it is, if elsewhere.
	location, root, listRoot string

	fields    []vector.Field
	schemas   []*schemaJSON           // every version
	defaults  map[int]json.RawMessage // initial-default, by field id at any depth
	mapping   []mappedField
	specs     map[int]*partitionSpec
	snapshots []*Snapshot
	current   *Snapshot
	empty     *Snapshot

	refs map[string]refJSON
	log  []logEntry
	// records holds what the metadata says of each snapshot, by id.
	records map[int64]*snapshotJSON

	// shown, if set, is what Fields returns, and saved what stands in for
	// manifests that may be gone. Only copies of a table have them.
	shown []vector.Field
	saved SavedFiles
}

type metadataJSON struct {
	FormatVersion   int              `json:"format-version"`
	UUID            string           `json:"table-uuid"`
	Location        string           `json:"location"`
	Schema          *schemaJSON      `json:"schema"`
	Schemas         []*schemaJSON    `json:"schemas"`
	CurrentSchemaID int              `json:"current-schema-id"`
	Spec            []partitionField `json:"partition-spec"`
	Specs           []struct {
		ID     int              `json:"spec-id"`
		Fields []partitionField `json:"fields"`
	} `json:"partition-specs"`
	Properties struct {
		NameMapping  string `json:"schema.name-mapping.default"`
		MetadataPath string `json:"write.metadata.path"`
	} `json:"properties"`
	CurrentSnapshotID *int64             `json:"current-snapshot-id"`
	Refs              map[string]refJSON `json:"refs"`
	SnapshotLog       []logEntry         `json:"snapshot-log"`
	Snapshots         []snapshotJSON     `json:"snapshots"`
}

type snapshotJSON struct {
	ID        int64    `json:"snapshot-id"`
	ParentID  int64    `json:"parent-snapshot-id"`
	Millis    int64    `json:"timestamp-ms"`
	List      string   `json:"manifest-list"`
	Manifests []string `json:"manifests"`
	KeyID     string   `json:"key-id"`
	SchemaID  int      `json:"schema-id"`
	Summary   struct {
		Operation   string          `json:"operation"`
		DataFiles   json.RawMessage `json:"total-data-files"`
		Records     json.RawMessage `json:"total-records,omitempty"`
		DeleteFiles json.RawMessage `json:"total-delete-files,omitempty"`
		ByKey       json.RawMessage `json:"total-equality-deletes,omitempty"`
	} `json:"summary"`
}

type partitionSpec struct {
	id     int
	fields []partitionField
}

type partitionField struct {
	SourceID  int    `json:"source-id"`
	FieldID   int    `json:"field-id"`
	Transform string `json:"transform"`
}

func (l *Lake) loadMetadata(ctx context.Context, at metadataAt) (*Table, error) {
	blob, err := l.open(ctx, metadataFile, at.location)
	if err != nil {
		return nil, err
	}
	defer release(blob)
	// A name such as v1.metadata.json comes back when a table is made again.
	key := cacheKey{metadataFile, at.root, at.location, blob.Size, blob.version}
	return cached(ctx, l.cache, key, func() (*Table, int, error) {
		text, err := blob.read(metadataFile, at.location, 0, blob.Size)
		if err != nil {
			return nil, 0, err
		}
		t := &Table{MetadataLocation: at.location, lake: l, root: at.root}
		if err := t.parse(text); err != nil {
			return nil, 0, damaged(metadataFile, at.location, err)
		}
		t.findListRoot(ctx)
		return t, 512 * (len(t.snapshots) + len(t.fields)), nil
	})
}

func (t *Table) parse(content []byte) error {
	text, err := metadataText(content)
	if err != nil {
		return err
	}
	m, err := t.lake.decodeMetadata(t.MetadataLocation, text)
	switch {
	case m.FormatVersion > 3:
		return fault.New(fault.Unsupported, "%s has Iceberg format version %d", t.MetadataLocation, m.FormatVersion).
			WithHint("mvd reads versions 1 to 3.")
	case err != nil:
		return err
	case m.FormatVersion < 1:
		return errors.New("it has no format-version")
	}
	t.FormatVersion, t.UUID, t.location = m.FormatVersion, cmp.Or(m.UUID, m.Location), strings.TrimRight(m.Location, "/")
	if custom := m.Properties.MetadataPath; custom != "" && barePath(custom) != barePath(t.location+"/metadata") {
		t.root = "" // the metadata file's place says nothing of the table's
	}
	if err := t.parseSchema(&m); err != nil {
		return err
	}
	t.schemas, t.specs = m.Schemas, map[int]*partitionSpec{}
	if len(m.Specs) == 0 {
		t.specs[0] = &partitionSpec{0, m.Spec}
	}
	for _, spec := range m.Specs {
		t.specs[spec.ID] = &partitionSpec{spec.ID, spec.Fields}
	}
	for _, spec := range t.specs {
		for i, f := range spec.fields {
			spec.fields[i].FieldID = cmp.Or(f.FieldID, 1000+i) // v1 need not record them
		}
	}
	return t.parseSnapshots(&m)
}

func (t *Table) parseSnapshots(m *metadataJSON) error {
	t.empty = &Snapshot{Table: t}
	t.refs, t.log, t.records = m.Refs, m.SnapshotLog, make(map[int64]*snapshotJSON, len(m.Snapshots))
	for i := range m.Snapshots {
		s := &m.Snapshots[i]
		if s.List == "" && s.Manifests == nil {
			return fmt.Errorf("snapshot %d has no manifest list", s.ID)
		}
		t.snapshots, t.records[s.ID] = append(t.snapshots, t.newSnapshot(s)), s
	}
	t.current = t.empty
	if id := cmp.Or(m.CurrentSnapshotID, m.Refs[mainBranch].SnapshotID); id != nil && *id != -1 {
		var ok bool
		if t.current, ok = t.Snapshot(*id); !ok {
			return fmt.Errorf("its current snapshot, %d, is not among its snapshots", *id)
		}
	}
	return nil
}

func (t *Table) newSnapshot(s *snapshotJSON) *Snapshot {
	dataFiles := string(bytes.Trim(s.Summary.DataFiles, `"`))
	return &Snapshot{
		Table: t, ID: s.ID, ParentID: max(s.ParentID, 0), Operation: s.Summary.Operation, Time: time.UnixMilli(s.Millis).UTC(),
		list: s.List, inline: s.Manifests, encrypted: s.KeyID != "", hasFiles: dataFiles != "" && dataFiles != "0",
		schemaID: s.SchemaID, records: summaryCount(s.Summary.Records), deleteFiles: summaryCount(s.Summary.DeleteFiles),
		equalityDeletes: summaryCount(s.Summary.ByKey),
	}
}

// Fields returns the columns of the current schema, or those given to
// [Snapshot.WithFields]. The caller must not change them.
func (t *Table) Fields() []vector.Field {
	if t.shown != nil {
		return slices.Clip(t.shown)
	}
	return slices.Clip(t.fields)
}

// WithFields returns s in a table whose Fields are the given ones. This lets a
// view go on calling columns by the names that they had.
func (s *Snapshot) WithFields(fields []vector.Field) *Snapshot {
	table, snapshot := *s.Table, *s
	table.shown, snapshot.Table = fields, &table
	return &snapshot
}

// Current returns the snapshot of the main branch. For a table that has none it
// is the empty snapshot, whose ID is 0.
func (t *Table) Current() *Snapshot { return t.current }

// Snapshot returns the snapshot with an id, unless it has expired. The empty
// snapshot never does.
func (t *Table) Snapshot(id int64) (*Snapshot, bool) {
	for _, s := range slices.Backward(t.snapshots) {
		if s.ID == id {
			return s, true
		}
	}
	if id == 0 {
		return t.empty, true
	}
	return nil, false
}

// Snapshots returns the snapshots of all branches, in the metadata's order.
func (t *Table) Snapshots() []*Snapshot { return slices.Clone(t.snapshots) }

// Binding returns a digest of what gives fields their values besides the files:
// the name mapping and defaults. These can change without a snapshot, and rows
// read under one binding cannot be retracted under another.
func (t *Table) Binding(fields []vector.Field) string {
	h := sha256.New()
	walkFields(fields, func(f vector.Field) {
		var names []string
		if m := findMapped(t.mapping, f.ID); m != nil {
			names = slices.Sorted(slices.Values(m.Names))
		}
		h.Write(fmt.Appendf(nil, "%d %q %q\n", f.ID, names, t.defaults[f.ID]))
	})
	return fmt.Sprintf("%x", h.Sum(nil)[:12])
}
